//! Shares a process's time for exploring among its kernels, by the device time that each could save.

use std::time::Duration;

/// Kernels come one by one. Those that are still to come are taken to have this many milliseconds
/// to save, so that the first does not get everything.
const STILL_TO_COME: f64 = 0.15;

/// No kernel gets more than this share of what is left.
const MAX_SHARE: f64 = 0.4;

/// Less than this would end before the first compiles do.
const MIN_TIME: Duration = Duration::from_secs(3);

/// A kernel with less than this share of all that there is to save gets only a brief look,
/// and that only while half of the time is left.
const NEGLIGIBLE: f64 = 0.015;

/// The time that is left for exploring.
#[derive(Clone, Debug)]
pub struct Allowance {
    total: Duration,
    spent: Duration,
    /// The milliseconds that the kernels so far could save.
    seen: f64,
}

impl Allowance {
    /// None of `total` is spent yet.
    pub const fn new(total: Duration) -> Self {
        Self {
            total,
            spent: Duration::ZERO,
            seen: 0.0,
        }
    }

    /// What has been spent counts toward the new `total` too.
    pub fn set_total(&mut self, total: Duration) {
        self.total = total;
    }

    fn left(&self) -> Duration {
        self.total.saturating_sub(self.spent)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left() < MIN_TIME / 2
    }

    /// For a kernel that could save so many milliseconds. `None` if others need the time more.
    pub(crate) fn grant(&mut self, saving: f64) -> Option<Duration> {
        self.seen += saving;
        // The shares add up to more than the whole, but most searches end before their time does.
        let share = saving / (self.seen + STILL_TO_COME);
        let time = (self.total.mul_f64(share)).min(self.left().mul_f64(MAX_SHARE));
        match saving > NEGLIGIBLE * self.seen {
            true => Some(time.max(MIN_TIME).min(self.left())),
            false => (self.left() > self.total / 2).then_some(MIN_TIME / 2),
        }
    }

    /// Takes `time` from what is left.
    pub fn spend(&mut self, time: Duration) {
        self.spent += time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_follows_what_a_kernel_could_save_and_never_passes_the_total() {
        for savings in [[0.008, 0.4, 0.004], [0.4, 0.02, 0.004]] {
            let mut allowance = Allowance::new(Duration::from_secs(60));
            let [a, b, least] = savings.map(|saving| allowance.grant(saving));
            assert!(a.max(b).unwrap() > 5 * a.min(b).unwrap());
            assert_eq!(least, Some(MIN_TIME / 2));
            allowance.spend(Duration::from_secs(30));
            assert_eq!(allowance.grant(0.004), None);
        }
        let (mut allowance, mut spent) = (Allowance::new(Duration::from_secs(60)), Duration::ZERO);
        for step in 1..100 {
            let time = allowance.grant(f64::from(step * step)).unwrap_or_default();
            allowance.spend(time);
            spent += time;
        }
        assert!(allowance.is_spent() && spent <= Duration::from_secs(60));
    }
}
