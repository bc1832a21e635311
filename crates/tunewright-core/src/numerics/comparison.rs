//! One pass over two arrays that finds how they differ, and what the first one holds.

use super::Element;

/// A float passes if it is within `atol + rtol * |expected|` of the expected one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// The part that grows with the expected value.
    pub rtol: f64,
    /// The part that does not.
    pub atol: f64,
}

/// The tolerances that a user set. What is left out follows from the type and the data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerances {
    /// Overrides the type's relative tolerance.
    pub rtol: Option<f64>,
    /// Overrides the absolute tolerance.
    pub atol: Option<f64>,
}

impl Tolerances {
    /// The tolerance for an output whose type asks for `rtol` and whose values are about `scale`.
    /// A sum that cancels has the error of its terms, so the scale sets the absolute part.
    pub fn for_output(&self, rtol: f64, scale: f64) -> Tolerance {
        let rtol = self.rtol.unwrap_or(rtol);
        let atol = self.atol.unwrap_or(rtol * scale);
        Tolerance { rtol, atol }
    }
}

/// What a pass found. A device fills it in too, so the layout is fixed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Comparison {
    /// Elements whose bits differ.
    pub differing: u64,
    /// Those of them that are beyond the tolerance.
    pub beyond: u64,
    /// The index of the first that differs.
    pub first: u64,
    /// The largest difference; infinity where only one side is finite.
    pub largest: f64,
    /// A checksum of the actual array that depends on every element and its place.
    pub digest: u64,
    /// Actual elements that still hold the poison.
    pub poisoned: u64,
    /// Other actual elements that are NaN.
    pub nans: u64,
    /// Actual floats that are neither zero nor as large as a sentinel.
    pub ordinary: u64,
    /// The sum of their squares.
    pub squares: f64,
}

impl Comparison {
    /// The result for two empty arrays.
    pub const EMPTY: Self = Self {
        differing: 0,
        beyond: 0,
        first: u64::MAX,
        largest: 0.0,
        digest: 0,
        poisoned: 0,
        nans: 0,
        ordinary: 0,
        squares: 0.0,
    };

    /// The root mean square of the ordinary values.
    pub fn scale(&self) -> f64 {
        (self.squares / self.ordinary.max(1) as f64).sqrt()
    }

    /// Adds the pair at `index`, each given as its bits.
    pub fn add(
        &mut self,
        index: u64,
        [actual, expected]: [u64; 2],
        element: &Element,
        tolerance: Tolerance,
    ) {
        let value = element.value(actual);
        self.digest = self.digest.wrapping_add(mix(actual, index));
        self.poisoned += u64::from(actual == element.poison());
        self.nans += u64::from(actual != element.poison() && value.is_nan());
        if value != 0.0 && value.abs() < element.sentinel_size() {
            self.ordinary += 1;
            self.squares += value * value;
        }
        if actual == expected {
            return;
        }
        self.differing += 1;
        self.first = self.first.min(index);
        let wanted = element.value(expected);
        if value.is_nan() && wanted.is_nan() {
            return;
        }
        let finite = value.is_finite() && wanted.is_finite();
        let error = if finite {
            (value - wanted).abs()
        } else {
            f64::INFINITY
        };
        self.largest = self.largest.max(error);
        let allowed = tolerance.atol + tolerance.rtol * wanted.abs();
        self.beyond += u64::from(element.float.is_none() || !finite || error > allowed);
    }

    /// The error in words, for an array of `count` elements. With `exact`, every differing
    /// element counts.
    pub fn describe(&self, count: u64, exact: bool) -> String {
        let wrong = if exact { self.differing } else { self.beyond };
        let size = if self.largest.is_finite() {
            format!("by up to {:.3e}", self.largest)
        } else {
            "with NaN, infinity or an unwritten value on one side only".to_owned()
        };
        // Otherwise the first to differ may be one that passes.
        let first = (wrong == self.differing).then(|| format!(" (the first is {})", self.first));
        format!(
            "in {wrong} of {count} elements, {size}{}",
            first.unwrap_or_default()
        )
    }
}

/// Scrambles `bits` with `index`, so that sums of the results collide only by chance. The
/// constants are SplitMix64's.
pub fn mix(bits: u64, index: u64) -> u64 {
    let word = bits.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// Compares two little-endian arrays of `element`, as far as the shorter one goes.
pub fn compare(
    actual: &[u8],
    expected: &[u8],
    element: &Element,
    tolerance: Tolerance,
) -> Comparison {
    let bits = |bytes: &[u8]| {
        bytes
            .iter()
            .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    };
    let pairs = actual
        .chunks_exact(element.bytes)
        .zip(expected.chunks_exact(element.bytes));
    let mut comparison = Comparison::EMPTY;
    for (index, (actual, expected)) in (0..).zip(pairs) {
        comparison.add(index, [bits(actual), bits(expected)], element, tolerance);
    }
    comparison
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(actual: &[f32], expected: &[f32]) -> Comparison {
        let bytes = |values: &[f32]| {
            values
                .iter()
                .flat_map(|v| v.to_le_bytes())
                .collect::<Vec<_>>()
        };
        let tolerance = Tolerance {
            rtol: 0.01,
            atol: 0.1,
        };
        compare(
            &bytes(actual),
            &bytes(expected),
            &Element::named("float32").unwrap(),
            tolerance,
        )
    }

    #[test]
    fn floats_pass_within_the_tolerance() {
        let found = floats(&[1.0, 101.0, 0.0625, 3.0], &[1.0, 100.0, 0.0, 1.0]);
        assert_eq!(
            (found.differing, found.beyond, found.first, found.largest),
            (3, 1, 1, 2.0)
        );
    }

    #[test]
    fn nan_and_infinity_must_fall_in_the_same_places() {
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        assert_eq!(
            floats(&[nan, -nan, infinity], &[nan, nan, infinity]).beyond,
            0
        );
        assert_eq!(
            floats(&[nan, 1.0, infinity, 1.0], &[1.0, nan, -infinity, infinity]).beyond,
            4
        );
    }

    #[test]
    fn integers_must_be_equal_even_where_a_double_cannot_tell_them_apart() {
        let (actual, expected) = (i64::MAX.to_le_bytes(), (i64::MAX - 1).to_le_bytes());
        let tolerance = Tolerance {
            rtol: 1.0,
            atol: 1.0,
        };
        let found = compare(
            &actual,
            &expected,
            &Element::named("int64").unwrap(),
            tolerance,
        );
        assert_eq!(found.beyond, 1);
    }

    #[test]
    fn masks_and_zeros_do_not_set_the_scale_and_order_changes_the_digest() {
        let values = [2.0, -2.0, 0.0, -1e30, f32::NAN];
        assert_eq!(floats(&values, &values).scale(), 2.0);
        assert_ne!(
            floats(&[1.0, 2.0], &values).digest,
            floats(&[2.0, 1.0], &values).digest
        );
    }
}
