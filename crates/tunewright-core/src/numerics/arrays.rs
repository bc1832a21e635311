//! The arrays of one comparison, in host memory.

/// Two little-endian arrays of one type and length, and what else is known of each element.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrays<'a> {
    /// What the candidate left.
    pub actual: &'a [u8],
    /// What the baseline left.
    pub expected: &'a [u8],
    /// The bytes before the run. In a poisoned array, those that the poison replaced.
    pub start: Option<&'a [u8]>,
    /// As [`Moves::add`](super::Moves::add) leaves them.
    pub moves: Option<&'a [u8]>,
}
