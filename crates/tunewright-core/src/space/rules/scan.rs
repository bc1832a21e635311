//! An order in which to try a parameter's values that finds out early when the rest are all dead.

use std::ops::Range;

/// Values are mostly sorted and constraints mostly monotone, so the live values tend to be one run
/// at either end. A scan looks for that run, and says when it seems to have passed it.
pub(in crate::space) struct Scan<'a> {
    /// In ascending order.
    plans: &'a [usize],
    left: Range<usize>,
    is_backwards: bool,
    has_lived: bool,
    has_passed: bool,
}

impl<'a> Scan<'a> {
    pub fn new(plans: &'a [usize]) -> Self {
        Self {
            plans,
            left: 0..plans.len(),
            is_backwards: false,
            has_lived: false,
            has_passed: false,
        }
    }

    /// Notes whether the last plan lives. Once in a scan, spans the plans that are left, if it is
    /// worth asking whether they can all be skipped.
    pub fn note(&mut self, lives: bool) -> Option<Range<usize>> {
        self.has_lived |= lives;
        self.is_backwards |= !self.has_lived;
        let passes = self.has_lived && !lives && !self.has_passed;
        self.has_passed |= passes;
        match self.plans[self.left.clone()] {
            [first, .., last] if passes => Some(first..last + 1),
            _ => None,
        }
    }
}

impl Iterator for Scan<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let place = if self.is_backwards {
            self.left.next_back()
        } else {
            self.left.next()
        };
        Some(self.plans[place?])
    }
}
