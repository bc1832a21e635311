//! The arrays of one comparison, in device memory.

use tunewright_core::numerics::{Element, Moves};

use crate::Span;

/// The addresses of what [`tunewright_core::numerics::Arrays`] holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceArrays {
    /// What the candidate left. It gives the length of them all.
    pub actual: Span,
    /// What the baseline left.
    pub expected: u64,
    /// What was there before the run.
    pub start: Option<u64>,
    /// How far rounding can move each element.
    pub moves: Option<u64>,
}

impl DeviceArrays {
    /// An array against the bytes that start at `expected`.
    pub fn of(actual: Span, expected: u64) -> Self {
        Self {
            actual,
            expected,
            ..Self::default()
        }
    }

    /// Where the moves of `element`s lie.
    pub fn moves_span(&self, element: &Element) -> Option<Span> {
        let length = self.actual.length / element.bytes as u64 * Moves::BYTES as u64;
        self.moves.map(|address| Span { address, length })
    }
}
