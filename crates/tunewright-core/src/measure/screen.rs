//! A first look at each candidate: enough for a strategy to learn from, and to tell who has no
//! chance. These samples are taken at different times, so the margins are wide.

use super::Race;
use super::stats::{excess, typical};

/// One sample this many times the leader's is not bad luck.
const HOPELESS_RATIO: f64 = 5.0;

/// Drift and noise together rarely make a candidate look this many times slower than it is.
const CONTENDER_RATIO: f64 = 1.5;

/// Samples that a contender gets before the race: the fewest with a median.
const CONTENDER_SAMPLES: usize = 3;

/// The most candidates that enter the race, which bounds its cost and the builds kept for it.
const MAX_CONTENDERS: usize = 64;

fn is_within(samples: &[f64], leader: f64, ratio: f64) -> bool {
    let best = samples.iter().copied().fold(f64::INFINITY, f64::min);
    best <= leader || excess(best, leader) <= excess(ratio, 1.0)
}

/// Whether a candidate could still turn out to be the best, given the best score so far and how
/// many contenders rank above it.
pub fn is_contender(samples: &[f64], leader: f64, rank: usize) -> bool {
    // A burst of noise can spoil a whole first look, so places to spare go to the next best.
    let ratio = if rank < Race::FINALISTS {
        HOPELESS_RATIO
    } else {
        CONTENDER_RATIO
    };
    rank < MAX_CONTENDERS && !samples.is_empty() && is_within(samples, leader, ratio)
}

/// Whether a candidate's first look needs another sample.
pub fn needs_sample(samples: &[f64], leader: f64) -> bool {
    let leader = leader.min(typical(samples));
    match samples.len() {
        0 => true,
        1 => is_within(samples, leader, HOPELESS_RATIO),
        taken => taken < CONTENDER_SAMPLES && is_within(samples, leader, CONTENDER_RATIO),
    }
}
