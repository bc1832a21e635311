//! How far each element of an output moves when the inputs move by a rounding.

use super::{Arrays, Element};

/// A move is kept as the top 16 bits of its double, rounded up: close enough, and a quarter the size.
const DROPPED_BITS: u32 = 48;

/// A summary of an array of moves. A device fills it in too, so the layout is fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Moves {
    /// Elements that have moved.
    pub count: u64,
    /// The sum of their moves.
    pub total: f64,
    /// The sum of their kept bits, which grow as the logarithm.
    pub logarithms: u64,
    /// The largest of their moves.
    pub largest: f64,
    /// The largest move of the last run, before it was scaled.
    pub largest_unscaled: f64,
}

impl Moves {
    /// The bytes that one element's move takes.
    pub const BYTES: usize = 2;

    /// The move at `index`.
    pub fn read(moves: &[u8], index: usize) -> f64 {
        let code = u16::from_le_bytes([moves[Self::BYTES * index], moves[Self::BYTES * index + 1]]);
        f64::from_bits(u64::from(code) << DROPPED_BITS)
    }

    /// Raises each of `moves` to `scale` times the difference between `arrays`, and sums them up.
    ///
    /// `moved_start` is what the run that left `arrays.actual` began with. An array that is updated
    /// in place carries that move through, so there only the move of the change counts.
    pub fn add(
        moves: &mut [u8],
        (arrays, moved_start): (Arrays, Option<&[u8]>),
        element: &Element,
        scale: f64,
    ) -> Self {
        let mut summary = Self::default();
        for index in 0..arrays.actual.len() / element.bytes {
            let value = |array: &[u8]| element.value(element.read(array, index));
            let shift = value(arrays.actual) - value(arrays.expected);
            let starts = moved_start.zip(arrays.start);
            let carried = starts.map_or(0.0, |(moved, start)| value(moved) - value(start));
            if shift.is_finite() {
                let distance = shift.abs().min((shift - carried).abs());
                summary.largest_unscaled = summary.largest_unscaled.max(distance);
                let bits = (distance * scale).max(Self::read(moves, index)).to_bits();
                let code = bits.div_ceil(1 << DROPPED_BITS) as u16;
                moves[Self::BYTES * index..][..Self::BYTES].copy_from_slice(&code.to_le_bytes());
            }
            let kept = Self::read(moves, index);
            summary.count += u64::from(kept > 0.0);
            summary.total += kept;
            summary.logarithms += kept.to_bits() >> DROPPED_BITS;
            summary.largest = summary.largest.max(kept);
        }
        summary
    }

    /// The usual move among `elements`. The mean suits moves that are a few whole flips, and the
    /// geometric mean those that a few large values would swamp.
    pub fn typical(&self, elements: u64) -> f64 {
        let geometric = f64::from_bits((self.logarithms / self.count.max(1)) << DROPPED_BITS);
        (self.total / elements.max(1) as f64).min(2.0 * geometric)
    }
}
