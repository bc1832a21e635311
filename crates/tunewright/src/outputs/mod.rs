//! Checking a kernel's output against the baseline's, without leaving a trace in the caller's
//! memory. Candidates run on copies between guard bands; what cannot be copied is saved and put
//! back. It all happens on the device, through [`Device`].

mod checker;
mod layout;
mod margins;
mod reference;
mod workspace;

use tunewright_core::numerics::{Comparison, Element, Tolerance};
pub use tunewright_cuda::Span;

use crate::engine::Fault;
pub use checker::{Checker, Match, Standard};
pub use layout::Room;
pub use workspace::Workspace;

/// A device's memory. Operations take effect in order, and before any later launch.
pub trait Device {
    /// Memory that lasts as long as this device object.
    fn allocate(&mut self, length: u64) -> Result<Span, Fault>;

    /// Copies `from` to the bytes that start at `to`.
    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault>;

    /// Sets every byte.
    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault>;

    /// Fills `span` with random floats, as `tunewright_cuda::Kernels::generate` describes.
    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        seed: u64,
        keep_size: bool,
    ) -> Result<(), Fault>;

    /// Compares `actual` with the bytes that start at `expected`.
    fn compare(
        &mut self,
        actual: Span,
        expected: u64,
        element: &Element,
        tolerance: Tolerance,
    ) -> Result<Comparison, Fault>;
}

/// A tensor that a kernel is given.
#[derive(Clone, Debug)]
pub struct Argument {
    /// What messages call it.
    pub name: String,
    /// From its first element to the end of its last.
    pub span: Span,
    /// The allocation that it is a view of. Kernels do reach outside their views.
    pub storage: Span,
    /// The type of its elements.
    pub element: Element,
    /// Whether the kernel can be given a copy in its place.
    pub movable: bool,
    /// Its contents are not compared.
    pub ignored: bool,
    /// The kernel relies on the caller's zeros in it.
    pub zeroed: bool,
}

/// What one compiled kernel does with one argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// It may load from it.
    pub read: bool,
    /// It may store to it.
    pub written: bool,
    /// Its values may decide an address or a loop's bound.
    pub steers: bool,
}

impl Usage {
    /// What must be assumed when the kernel's code cannot be read.
    pub const UNKNOWN: Self = Self {
        read: true,
        written: true,
        steers: true,
    };

    /// Both uses together.
    pub fn and(self, other: Self) -> Self {
        Self {
            read: self.read || other.read,
            written: self.written || other.written,
            steers: self.steers || other.steers,
        }
    }
}
