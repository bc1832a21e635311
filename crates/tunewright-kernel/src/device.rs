//! A device that candidates are checked and timed on.

use std::sync::Arc;

use tunewright_core::numerics::{Comparison, Element, Limits, Moves, Pattern};
use tunewright_cuda::{Buffer, CudaStream};
use tunewright_engine::Fault;

use crate::{DeviceArrays, Span};

/// How a timed launch finds the device's L2 cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// Flushed.
    Cold,
    /// As the launch before left it.
    Warm,
}

/// A device's memory and clock. Operations take effect in order, and before any later launch.
pub trait KernelDevice {
    /// The bytes that [`KernelDevice::allocate`] could give.
    fn free_memory(&mut self) -> Result<u64, Fault>;

    /// Memory that lasts as long as this object.
    fn allocate(&mut self, length: u64) -> Result<Span, Fault>;

    /// Copies `from` to the bytes that start at `to`.
    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault>;

    /// Sets every byte.
    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault>;

    /// Brings the bytes to the host.
    fn read(&mut self, span: Span) -> Result<Vec<u8>, Fault>;

    /// Does what [`Pattern::fill`] does, with this pattern and seed.
    fn generate(&mut self, span: Span, element: &Element, how: (Pattern, u64))
    -> Result<(), Fault>;

    /// Does what [`tunewright_core::numerics::Arrays::compare`] does.
    fn compare(
        &mut self,
        arrays: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, Fault>;

    /// Does what [`Moves::add`] does.
    fn add_moves(
        &mut self,
        arrays: (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, Fault>;

    /// Waits for all that is queued. A kernel's fault shows here.
    fn synchronize(&mut self) -> Result<(), Fault>;

    /// The size of its L2 cache, or zero if that is not known.
    fn cache_bytes(&mut self) -> Result<u64, Fault>;

    /// Begins a timed sample.
    fn start(&mut self, cache: Cache) -> Result<(), Fault>;

    /// Ends it, and says whether the host took so long that the device may have waited.
    fn stop(&mut self) -> Result<bool, Fault>;

    /// Waits for the sample, and gives its milliseconds.
    fn elapsed(&mut self) -> Result<f64, Fault>;

    /// Waits for the program's other streams too.
    fn synchronize_all(&mut self) -> Result<(), Fault>;

    /// Its stream, if it is reached through the CUDA driver.
    fn stream(&self) -> Option<CudaStream> {
        None
    }

    /// The CUDA buffer that holds `span`, if one does.
    fn buffer(&self, _span: Span) -> Option<Arc<Buffer>> {
        None
    }
}

impl dyn KernelDevice + '_ {
    /// A copy of what `span` holds now.
    pub(crate) fn keep(&mut self, span: Span) -> Result<Span, Fault> {
        let copy = self.allocate(span.length)?;
        self.copy(copy.address, span).map(|()| copy)
    }

    /// The bits of all the elements of an array that is not empty, if those are the same.
    pub(crate) fn only_value(
        &mut self,
        span: Span,
        element: &Element,
    ) -> Result<Option<u64>, Fault> {
        let length = element.bytes as u64;
        let first = element.read(&self.read(Span { length, ..span })?, 0);
        let found = self.survey(span, element, Some(first))?;
        Ok((found.poisoned == span.length / length).then_some(first))
    }

    /// Whether an array holds nothing but zeros, of either sign.
    pub(crate) fn is_zeros(&mut self, span: Span, element: &Element) -> Result<bool, Fault> {
        let mut zeros = self.survey(span, element, Some(0))?.poisoned;
        let count = span.length / element.bytes as u64;
        if zeros < count && element.float.is_some() {
            let sign = 1 << (8 * element.bytes - 1);
            zeros += self.survey(span, element, Some(sign))?.poisoned;
        }
        Ok(zeros == count)
    }

    /// What `span` holds, as a comparison with itself says it.
    pub(crate) fn survey(
        &mut self,
        span: Span,
        element: &Element,
        poison: Option<u64>,
    ) -> Result<Comparison, Fault> {
        let limits = Limits {
            poison,
            ..Limits::default()
        };
        self.compare(DeviceArrays::of(span, span.address), element, &limits)
    }
}
