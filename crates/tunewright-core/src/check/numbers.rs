//! What each number in a program's output may differ by. The inputs of a program cannot be moved,
//! so a number is held to its own size, its own noise and the digits that were printed.

use super::checker::SPREAD_FACTOR;
use crate::numerics::{Element, Tolerances};

/// About how many consecutive numbers [`NumberRule::rejected`] should be given at once.
pub const NEIGHBOURS: usize = 256;

/// Within this many units in the last place of its neighbours, a value is zero but for rounding.
const FLOOR_UNITS: f64 = 4.0;

/// Neighbours that are few, or that no rounding has changed, may be other quantities altogether.
/// They count as no larger than this.
const MAX_UNRELATED_SCALE: f64 = 1024.0;

/// Fewer numbers than this say nothing about each other's errors.
const MIN_SAMPLE: usize = 32;

/// With one number in this many of each sign, the small ones are taken for sums that cancel.
const SIGN_RARITY: usize = 8;

/// Such a sum has the error of the others, and the largest of many is this far above their median.
const CANCELLATION_FACTOR: f64 = 32.0;

/// Rounding seldom changes a number's only digit, so the last is free from two digits on.
const MIN_UNITS: f64 = 9.5;

/// Among many noisy numbers, a few repeats underrate the noise of some. Each is raised to this
/// many times the median, but by no more than [`MAX_RAISE`].
const MEDIAN_NOISE_FACTOR: f64 = 2.0;
const MAX_RAISE: f64 = 100.0;

/// One number of an output, beside the baseline's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number {
    /// The candidate's.
    pub actual: f64,
    /// The baseline's.
    pub expected: f64,
    /// They are integers that differ, though a double may not tell them apart.
    pub is_other_integer: bool,
    /// Both are integers, which do not round.
    pub is_integer: bool,
    /// One unit of the last digit that was printed, or zero.
    pub last_digit: f64,
    /// The most that the baseline has changed it by between runs.
    pub noise: f64,
}

impl Number {
    /// How far the two are apart. Infinite if NaN or infinity is on one side only.
    pub fn error(&self) -> f64 {
        let (actual, expected) = (self.actual, self.expected);
        if actual.is_finite() && expected.is_finite() {
            (actual - expected).abs().max(self.is_other_integer.into())
        } else if actual == expected || (actual.is_nan() && expected.is_nan()) {
            0.0
        } else {
            f64::INFINITY
        }
    }
}

/// Says which numbers of an output are off by more than rounding and noise explain.
#[derive(Clone, Copy, Debug)]
pub struct NumberRule {
    /// The type that the program computes them in.
    pub element: Element,
    /// What the user set. An `atol` takes the place of the floor and of the last digit.
    pub tolerances: Tolerances,
}

/// What consecutive numbers show about each other.
struct Neighbourhood {
    /// Their typical size.
    scale: f64,
    /// What rounding can make of a zero.
    floor: f64,
    /// The error of a sum that cancels, if there seem to be such sums.
    cancellation: Option<f64>,
    /// The noise that a noisy one is likely to have.
    noise: f64,
}

impl NumberRule {
    /// The positions of those that are wrong among `numbers`, which follow each other in an output.
    pub fn rejected<'a>(&'a self, numbers: &'a [Number]) -> impl Iterator<Item = usize> + 'a {
        let mut around = None;
        (0..numbers.len()).filter(move |&index| {
            let (number, error) = (&numbers[index], numbers[index].error());
            if error == 0.0 || error.is_infinite() {
                return error > 0.0;
            }
            let around = around.get_or_insert_with(|| self.neighbourhood(numbers));
            let noise = (around.noise.min(MAX_RAISE * number.noise)).max(number.noise);
            error > self.rounding(number, around) + SPREAD_FACTOR * noise
        })
    }

    fn rtol(&self) -> f64 {
        let of_type = self.element.float.map_or(0.0, |float| float.rtol);
        self.tolerances.rtol.unwrap_or(of_type)
    }

    fn rounding(&self, number: &Number, around: &Neighbourhood) -> f64 {
        if number.is_integer {
            return 0.0;
        }
        let size = number.expected.abs();
        let floor = match around.cancellation {
            Some(error) => error.max(around.floor),
            None if size <= around.floor => around.floor,
            None => 0.0,
        };
        let has_digits = size >= MIN_UNITS * number.last_digit || around.cancellation.is_some();
        let digit = match self.tolerances.rtol {
            _ if !has_digits => 0.0,
            Some(rtol) => number.last_digit.min(rtol * around.scale),
            None => number.last_digit,
        };
        self.rtol() * size + self.tolerances.atol.unwrap_or(floor + digit)
    }

    fn neighbourhood(&self, numbers: &[Number]) -> Neighbourhood {
        let is_float = |number: &&Number| !number.is_integer && number.expected.is_normal();
        let size = |number: &Number| number.expected.abs();
        let floats = || numbers.iter().filter(is_float);
        let largest = floats().map(size).fold(0.0, f64::max);
        let is_mask =
            |number: &Number| size(number) == largest && largest >= self.element.sentinel_size();
        let values = || floats().filter(|number| !is_mask(number));
        // One large total must not excuse errors in the rest, so the median sets the scale.
        let scale = median(values().map(size), 1);
        // Where most are zero but for rounding, as in an identity matrix, so is the median.
        let mut unit = scale.max(largest.min(1.0));
        let epsilon = self.element.float.map_or(0.0, |float| float.epsilon());

        let (count, negative) = (
            values().count(),
            values().filter(|n| n.expected < 0.0).count(),
        );
        if count < MIN_SAMPLE || values().all(|n| size(n) < scale || n.error() == 0.0) {
            unit = unit.min(MAX_UNRELATED_SCALE);
        }
        let cancels = count >= MIN_SAMPLE && negative.min(count - negative) * SIGN_RARITY >= count;
        let cancellation = cancels.then(|| {
            let usual = median(values().map(Number::error), 1);
            (CANCELLATION_FACTOR * usual).min(self.rtol() * scale)
        });
        let noises = numbers.iter().map(|n| n.noise).filter(|noise| *noise > 0.0);
        Neighbourhood {
            scale,
            floor: (FLOOR_UNITS * epsilon).min(self.rtol()) * unit,
            cancellation,
            noise: MEDIAN_NOISE_FACTOR * median(noises, MIN_SAMPLE),
        }
    }
}

/// The lower median, or zero for fewer than `min_count` values.
fn median(values: impl Iterator<Item = f64>, min_count: usize) -> f64 {
    let mut values: Vec<f64> = values.collect();
    if values.len() < min_count {
        return 0.0;
    }
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn pair(actual: f64, expected: f64) -> Number {
        Number {
            actual,
            expected,
            ..Number::default()
        }
    }

    fn rejected(numbers: &[Number]) -> Vec<usize> {
        let rule = NumberRule {
            element: Element::named("float32").unwrap(),
            tolerances: Tolerances::default(),
        };
        rule.rejected(numbers).collect()
    }

    /// Whether `number` passes after 100 others that are `neighbour`.
    fn passes(number: Number, neighbour: Number) -> bool {
        rejected(&[vec![neighbour; 100], vec![number]].concat()).is_empty()
    }

    #[test]
    fn a_small_value_is_held_to_its_own_size_and_a_zero_to_the_last_place_of_its_neighbours() {
        for large in [pair(1000.0, 1000.0), pair(1000.01, 1000.0)] {
            assert!(!passes(pair(0.002, 0.001), large));
            assert!(!passes(pair(0.00101, 0.001), large));
            assert!(!passes(pair(0.001, 0.0), large));
            assert!(passes(pair(0.00100001, 0.001), large));
            assert!(passes(pair(-6e-5, 6e-5), large));
        }
        assert!(passes(pair(1.0, 1.0), pair(3e-8, -1e-8)));
        assert!(!passes(pair(1e8, 1e8), pair(0.6, 0.5)));
        assert!(!passes(pair(0.6, 0.5), pair(-1e30, -1e30)));
        assert!(!passes(pair(0.002, 0.001), pair(1e6, 1e6)));
        assert!(passes(pair(0.06, -0.06), pair(1e6 + 0.06, 1e6)));
    }

    #[test]
    fn noise_widens_only_the_number_that_has_it() {
        let timing = Number {
            noise: 2.0,
            ..pair(26.0, 20.0)
        };
        assert!(passes(timing, pair(1.0, 1.0)));
        assert!(!passes(pair(4.7, 3.1), timing));
        let jittering = Number {
            noise: 1e-6,
            ..pair(3.2, 3.1)
        };
        assert!(!passes(jittering, timing));
    }

    #[test]
    fn many_noisy_numbers_pass_though_two_repeats_underrate_some() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut number = || {
            let [first, second, third, actual] = [(); 4].map(|()| rng.random_range(1.0..1.1_f64));
            Number {
                noise: (second - first).abs().max((third - first).abs()),
                ..pair(actual, first)
            }
        };
        let numbers: Vec<Number> = (0..NEIGHBOURS).map(|_| number()).collect();
        assert!(numbers.iter().any(|n| n.error() > SPREAD_FACTOR * n.noise));
        assert_eq!(rejected(&numbers), [0; 0]);
    }

    #[test]
    fn sums_that_cancel_may_be_added_in_another_order_but_may_not_lose_a_term() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut sums = |dropped: usize| -> Vec<Number> {
            let sum = |_| {
                let terms: Vec<f32> = (0..1024).map(|_| rng.random_range(-1.0..1.0)).collect();
                let backward: f32 = terms[dropped..].iter().rev().sum();
                pair(backward.into(), terms.iter().sum::<f32>().into())
            };
            (0..NEIGHBOURS).map(sum).collect()
        };
        assert!((0..4).all(|_| rejected(&sums(0)).is_empty()));
        assert!(rejected(&sums(1)).len() > NEIGHBOURS * 9 / 10);
    }

    #[test]
    fn the_last_printed_digit_may_be_off_by_one_unless_it_is_the_only_one() {
        let printed = |actual, expected| Number {
            last_digit: 0.001,
            ..pair(actual, expected)
        };
        let numbers = [(0.124, 0.123), (0.125, 0.123), (0.002, 0.001)];
        assert_eq!(rejected(&numbers.map(|(a, b)| printed(a, b))), [1, 2]);
    }
}
