//! How much a program uses a key that waits for its search.

use std::time::{Duration, Instant};

/// A key that has not been called for this many of its longest gaps is taken to be out of use.
const MAX_GAPS: u32 = 2;

/// The gaps of a quick loop vary by far more than that.
const LEEWAY: Duration = Duration::from_millis(250);

/// A search would never end at longer gaps, and must not keep others waiting for them.
const MAX_GAP: Duration = Duration::from_secs(30);

/// A gap counts for at least this many calls, which is more than a step has, and at most twice so
/// many. Those of the first step include its compiles.
const MEMORY: u32 = 256;

/// The calls of one key so far.
#[derive(Clone, Debug)]
pub struct Demand {
    calls: u32,
    last: Instant,
    /// Of the latest calls, and of those before.
    longest_gaps: [Duration; 2],
    /// The device's time for one call, once that has been timed.
    pub milliseconds: Option<f64>,
}

impl Demand {
    /// For a key whose first call is about to be counted.
    pub fn new(now: Instant) -> Self {
        Self {
            calls: 0,
            last: now,
            longest_gaps: [Duration::ZERO; 2],
            milliseconds: None,
        }
    }

    /// Counts a call.
    pub fn add_call(&mut self, now: Instant) {
        if self.calls.is_multiple_of(MEMORY) {
            self.longest_gaps = [Duration::ZERO, self.longest_gaps[0]];
        }
        self.longest_gaps[0] = self.longest_gaps[0].max(now - self.last).min(MAX_GAP);
        (self.calls, self.last) = (self.calls.saturating_add(1), now);
    }

    /// Whether it has been called more than once.
    pub fn is_repeated(&self) -> bool {
        self.calls > 1
    }

    /// By how long its next call is overdue.
    pub fn overdue(&self, now: Instant) -> Duration {
        let [latest, earlier] = self.longest_gaps;
        (now - self.last).saturating_sub(latest.max(earlier) * MAX_GAPS + LEEWAY)
    }

    /// Whether its search goes before that of `other`. One that is in use and has not been timed
    /// yet soon will be, and is waited for.
    pub fn goes_before(&self, other: &Self, now: Instant) -> bool {
        let total = |it: &Self| it.milliseconds.unwrap_or(f64::INFINITY) * f64::from(it.calls);
        self.is_repeated() && self.overdue(now).is_zero() && total(self) > total(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_with_the_most_device_time_goes_first_while_it_is_in_use() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs_f64(seconds);
        let called = |calls: u32, milliseconds| {
            let mut demand = Demand::new(start);
            (1..=calls).for_each(|n| demand.add_call(at(f64::from(n) / f64::from(calls))));
            demand.milliseconds = milliseconds;
            demand
        };
        let (often, long) = (called(100, Some(0.1)), called(2, Some(3.0)));
        assert!(often.goes_before(&long, at(1.0)) && !long.goes_before(&often, at(1.0)));
        assert!(!often.goes_before(&long, at(2.0)));
        assert!(called(2, None).goes_before(&often, at(1.0)));
        assert!(!called(1, None).goes_before(&often, at(1.0)));
    }

    #[test]
    fn a_long_gap_is_capped_and_later_forgotten() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut demand = Demand::new(start);
        demand.add_call(at(3600));
        assert!(demand.overdue(at(3650)).is_zero() && !demand.overdue(at(3670)).is_zero());
        (0..2 * MEMORY).for_each(|_| demand.add_call(at(3600)));
        assert!(!demand.overdue(at(3601)).is_zero());
    }
}
