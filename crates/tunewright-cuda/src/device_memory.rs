//! The memory that a tuning may touch, behind methods that cannot reach any other.

use std::sync::Arc;

use tunewright_core::numerics::{Comparison, Element, Limits, Moves, Pattern};

use crate::arrays::DeviceArrays;
use crate::kernels::Kernels;
use crate::{Buffer, CudaError, CudaStream, Span};

/// The driver packs smaller allocations together, and sharing one would share its neighbours.
const WHOLE_BLOCK: u64 = 2 << 20;

/// Buffers of its own, and memory that it was lent. Work on them is queued on one stream.
#[derive(Debug)]
pub struct DeviceMemory {
    stream: CudaStream,
    kernels: Kernels,
    buffers: Vec<Arc<Buffer>>,
    lent: Vec<Span>,
}

impl DeviceMemory {
    /// # Safety
    ///
    /// `lent` must be memory that the stream's device can read and write, for as long as the
    /// result lives.
    pub unsafe fn new(stream: &CudaStream, lent: Vec<Span>) -> Result<Self, CudaError> {
        Ok(Self {
            stream: *stream,
            kernels: Kernels::new(stream)?,
            buffers: Vec::new(),
            lent,
        })
    }

    /// The stream that its work is queued on.
    pub fn stream(&self) -> &CudaStream {
        &self.stream
    }

    /// A new buffer. The first can be shared with a helper process.
    pub fn allocate(&mut self, length: u64) -> Result<Span, CudaError> {
        let rounded = match self.buffers.is_empty() {
            true => length.next_multiple_of(WHOLE_BLOCK),
            false => length,
        };
        let buffer = Buffer::new(rounded, &self.stream)?;
        let address = buffer.span().address;
        self.buffers.push(Arc::new(buffer));
        Ok(Span { address, length })
    }

    /// The buffer that holds `span`.
    pub fn buffer(&self, span: Span) -> Option<&Arc<Buffer>> {
        self.buffers.iter().find(|buffer| buffer.span().holds(span))
    }

    fn check(&self, span: Span, alignment: usize) -> Result<(), CudaError> {
        let is_known = self.buffer(span).is_some() || self.lent.iter().any(|lent| lent.holds(span));
        match span.length == 0 || (is_known && span.address.is_multiple_of(alignment as u64)) {
            true => Ok(()),
            false => Err(CudaError::new(format!("{span:x?} is not an array of ours"))),
        }
    }

    fn check_all(&self, arrays: DeviceArrays, element: &Element) -> Result<(), CudaError> {
        let others = [arrays.expected].into_iter().chain(arrays.start);
        let mut spans = others.map(|at| arrays.actual.at(at)).chain([arrays.actual]);
        spans.try_for_each(|span| self.check(span, element.bytes))?;
        let moves = arrays.moves_span(element);
        moves.map_or(Ok(()), |moves| self.check(moves, Moves::BYTES))
    }

    /// Copies `from` to the bytes that start at `to`.
    pub fn copy(&mut self, to: u64, from: Span) -> Result<(), CudaError> {
        self.check(from, 1).and(self.check(from.at(to), 1))?;
        // SAFETY: both were checked.
        unsafe { from.at(to).copy_from(from, &self.stream) }
    }

    /// Sets every byte.
    pub fn fill(&mut self, span: Span, byte: u8) -> Result<(), CudaError> {
        self.check(span, 1)?;
        // SAFETY: it was checked.
        unsafe { span.fill(byte, &self.stream) }
    }

    /// Waits for the stream, and gives the bytes in `span`.
    pub fn read(&mut self, span: Span) -> Result<Vec<u8>, CudaError> {
        self.check(span, 1)?;
        let mut bytes = vec![0_u8; span.length as usize];
        let host = span.at(bytes.as_mut_ptr() as u64);
        // SAFETY: the source was checked, and the vector is as long and outlives the wait.
        let copied = unsafe { host.copy_from(span, &self.stream) };
        copied.and(self.stream.synchronize()).map(|()| bytes)
    }

    /// Does what [`Pattern::fill`] does.
    pub fn generate(
        &mut self,
        span: Span,
        element: &Element,
        how: (Pattern, u64),
    ) -> Result<(), CudaError> {
        self.check(span, element.bytes)?;
        // SAFETY: it was checked.
        unsafe { self.kernels.generate(span, element, how) }
    }

    /// Does what [`tunewright_core::numerics::Arrays::compare`] does, and waits for the answer.
    pub fn compare(
        &mut self,
        arrays: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, CudaError> {
        self.check_all(arrays, element)?;
        // SAFETY: they were checked.
        unsafe { self.kernels.compare(arrays, element, limits) }
    }

    /// Does what [`Moves::add`] does, and waits for the answer.
    pub fn add_moves(
        &mut self,
        (arrays, moved_start): (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, CudaError> {
        (arrays.moves).ok_or_else(|| CudaError::new("there is no array for the moves"))?;
        self.check_all(arrays, element)?;
        moved_start.map_or(Ok(()), |at| self.check(arrays.actual.at(at), element.bytes))?;
        // SAFETY: they were checked.
        unsafe { (self.kernels).add_moves((arrays, moved_start), element, scale) }
    }
}
