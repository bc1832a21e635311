//! The floats that inputs are filled with. Each depends only on the seed, its place and what it
//! replaces, so that every candidate gets the same.

use super::{Element, mix};

/// How an array of floats is filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Both signs and every mantissa, between 1/16 and 1 in size.
    Random,
    /// Each value keeps its sign and exponent, and zeros become small positive values.
    Perturbed,
    /// Both signs, from 1/16 up, and ever rarer as they grow: a third of a doubling for each
    /// halving of their share. So however long a row is, its largest values seldom tie.
    Peaked,
    /// Each value moves a little, up or down.
    Nudged(Nudge),
}

/// How far [`Pattern::Nudged`] moves values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nudge {
    /// The most units in the last place, at least 1.
    pub units: u64,
    /// Zeros move too, so that they tie no more.
    pub moves_zeros: bool,
    /// Whole numbers stay, since they may be indices.
    pub keeps_whole: bool,
}

impl Pattern {
    /// Fills a little-endian array. Integers are left alone.
    pub fn fill(self, array: &mut [u8], element: &Element, seed: u64) {
        for index in 0..array.len() / element.bytes {
            let bits = self.replace(element.read(array, index), element, mix(seed, index as u64));
            element.write(array, index, bits);
        }
    }

    fn replace(self, old: u64, element: &Element, random: u64) -> u64 {
        let Some(float) = element.float else {
            return old;
        };
        let (places, bias) = (float.mantissa_bits, float.bias as u64);
        let mask = (1 << places) - 1;
        let (mantissa, size) = (random & mask, old & !element.sign_bit());
        let sign = element.sign_bit() * (random >> 61 & 1);
        let small = (bias - 1 - (random >> 62)) << places | mantissa;
        // Infinities and sentinels at the top of the range stay as they are.
        let top = float.largest & !mask;
        match self {
            Self::Random => sign | small,
            Self::Peaked => {
                let halvings = u64::from((mix(random, 0) | 1 << 32).leading_zeros());
                sign | (((bias - 4) << places) + (halvings << places | mantissa) / 3)
            }
            _ if size >= top => old,
            Self::Perturbed if size == 0 => small,
            Self::Perturbed => old & !mask | mantissa,
            Self::Nudged(nudge) if nudge.keeps_whole && element.value(old).fract() == 0.0 => old,
            Self::Nudged(nudge) if size == 0 => match nudge.moves_zeros {
                true => sign | (bias - 6) << places | mantissa,
                false => old,
            },
            Self::Nudged(nudge) => {
                let units = 1 + (random << 3 >> 3) % nudge.units;
                match sign {
                    0 if size + units < top => old + units,
                    1.. if size > units => old - units,
                    _ => old,
                }
            }
        }
    }
}
