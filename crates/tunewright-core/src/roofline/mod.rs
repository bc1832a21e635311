//! Chooses among plans with no compile and no measurement, from what each would ask of the device.
//!
//! The rule drops the plans that do not fit on the chip. Of the rest it keeps those with the least
//! spill, then those within 1% of the least compute time, then those within 1% of the least memory
//! time. What is left is decided by the binding resource, which is the longer of a plan's two
//! times, then by the shorter, and last by the order of the plans.
//!
//! ```
//! use tunewright_core::roofline::{self, Attributes};
//!
//! let plan = |on_chip_bytes, compute_time, memory_time| Attributes {
//!     on_chip_bytes,
//!     spill_bytes: 0,
//!     compute_time,
//!     memory_time,
//! };
//! let plans = [plan(16, 100.0, 80.0), plan(32, 100.5, 40.0), plan(128, 50.0, 20.0)];
//! assert_eq!(roofline::pick(&plans, 64), Ok(1));
//! assert_eq!(roofline::order(&plans, 64), [1, 0, 2]);
//! ```

pub mod gemm;

use serde::{Deserialize, Serialize};

/// Times that exceed the least by no more than this factor count as equal to it.
const TOLERANCE: f64 = 1.01;

/// What a plan would ask of the device. Times are in any one unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    /// The on-chip memory without which it cannot run.
    pub on_chip_bytes: u64,
    /// What it would keep in slower memory for lack of room.
    pub spill_bytes: u64,
    /// How long its arithmetic would take alone.
    pub compute_time: f64,
    /// How long its traffic would take alone.
    pub memory_time: f64,
}

impl Attributes {
    fn has_times(&self) -> bool {
        let is_time = |time: f64| time.is_finite() && time >= 0.0;
        is_time(self.compute_time) && is_time(self.memory_time)
    }
}

/// Why the rule has no answer. The caller's own default is then the plan to take.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoPick {
    /// The list is empty.
    #[error("there are no plans to pick from")]
    NoPlans,
    /// Every plan needs more on-chip memory than there is.
    #[error("no plan fits: the smallest needs {least} bytes on the chip, which has {capacity}")]
    NothingFits {
        /// The least that a plan needs.
        least: u64,
        /// What the device has.
        capacity: u64,
    },
    /// Every plan that fits has a time that cannot be compared.
    #[error("every plan that fits has a time that is negative, infinite or not a number")]
    NoTimes,
}

/// The position of the best plan for a device with `capacity` bytes on the chip. A plan with a time
/// that is negative or not finite is never picked.
pub fn pick(plans: &[Attributes], capacity: u64) -> Result<usize, NoPick> {
    let best = *order(plans, capacity).first().ok_or(NoPick::NoPlans)?;
    match plans[best].on_chip_bytes {
        least if least > capacity => Err(NoPick::NothingFits { least, capacity }),
        _ if !plans[best].has_times() => Err(NoPick::NoTimes),
        _ => Ok(best),
    }
}

/// The position of every plan, best first, as a search should try them. Plans whose times cannot be
/// compared follow the others, and those that do not fit come last, the smallest first.
pub fn order(plans: &[Attributes], capacity: u64) -> Vec<usize> {
    let (fitting, mut too_large): (Vec<usize>, Vec<usize>) =
        (0..plans.len()).partition(|&plan| plans[plan].on_chip_bytes <= capacity);
    let (mut ranked, untimed): (Vec<usize>, Vec<usize>) =
        (fitting.into_iter()).partition(|&plan| plans[plan].has_times());
    let binding = |plan: usize| {
        let (compute, memory) = (plans[plan].compute_time, plans[plan].memory_time);
        (compute.max(memory), compute.min(memory), plan)
    };
    ranked.sort_by_key(|&plan| plans[plan].spill_bytes);
    for alike in ranked.chunk_by_mut(|&a, &b| plans[a].spill_bytes == plans[b].spill_bytes) {
        for alike in bands(alike, |plan| plans[plan].compute_time) {
            for alike in bands(alike, |plan| plans[plan].memory_time) {
                alike.sort_by(|&a, &b| {
                    (binding(a).partial_cmp(&binding(b))).unwrap_or(std::cmp::Ordering::Equal)
                });
            }
        }
    }
    too_large.sort_by_key(|&plan| plans[plan].on_chip_bytes);
    [ranked, untimed, too_large].concat()
}

/// Sorts `plans` by time, and cuts them into runs that lie within the tolerance of their first.
fn bands(
    mut plans: &mut [usize],
    time: impl Fn(usize) -> f64,
) -> impl Iterator<Item = &mut [usize]> {
    plans.sort_by(|&a, &b| time(a).total_cmp(&time(b)));
    std::iter::from_fn(move || {
        let most = time(*plans.first()?) * TOLERANCE;
        let length = plans.partition_point(|&plan| time(plan) <= most);
        plans.split_off_mut(..length)
    })
}
