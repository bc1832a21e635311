//! Python's `range`, which answers `in` and `len` without listing its numbers.

use super::EvalError;

#[derive(Clone, Copy, Debug)]
pub struct Range {
    start: i64,
    stop: i64,
    step: i64,
}

impl Range {
    pub fn new(start: i64, stop: i64, step: i64) -> Result<Self, EvalError> {
        if step == 0 {
            return Err(EvalError::arithmetic(
                "the step of a range must not be zero",
            ));
        }
        Ok(Self { start, stop, step })
    }

    pub fn length(self) -> u64 {
        if self.spans(self.start) {
            self.start
                .abs_diff(self.stop)
                .div_ceil(self.step.unsigned_abs())
        } else {
            0
        }
    }

    pub fn contains(self, number: i64) -> bool {
        self.spans(number)
            && number
                .abs_diff(self.start)
                .is_multiple_of(self.step.unsigned_abs())
    }

    pub fn numbers(self) -> impl Iterator<Item = i64> {
        std::iter::successors(Some(self.start), move |number| {
            number.checked_add(self.step)
        })
        .take_while(move |&number| self.spans(number))
    }

    fn spans(self, number: i64) -> bool {
        if self.step > 0 {
            self.start <= number && number < self.stop
        } else {
            self.stop < number && number <= self.start
        }
    }
}

/// Ranges are equal when their numbers are, and the first two fix the rest.
impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        self.length() == other.length() && self.numbers().take(2).eq(other.numbers().take(2))
    }
}
