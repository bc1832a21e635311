//! Deciding from noisy samples. Each stage says what to sample next and is told the values, so
//! the same code serves a GPU, a child process and a simulation. Lower is better throughout.
//!
//! Every comparison is between samples of the same round, taken in shuffled order, which is what
//! keeps a drifting machine from favouring anyone.

mod confirm;
mod parity;
mod race;
mod rounds;
pub mod screen;
mod stats;

pub use confirm::{Confirmation, Confirmed};
pub use parity::{OnPar, Parity};
pub use race::Race;
pub use stats::{quantile, typical};

/// A difference smaller than this fraction is never a reason to prefer a candidate.
const MIN_GAIN: f64 = 0.005;

/// Candidates known to be within this fraction of each other are not worth more samples.
const TIE: f64 = 0.01;

/// Samples are taken in rounds, one for each entrant, until the stage has its answer.
pub trait Contest {
    /// The entrants to sample next, in order; empty when the answer is known.
    fn next_round(&mut self) -> Vec<usize>;

    /// The values for the round just handed out, in its order. `None` is an entrant that failed
    /// and is out.
    fn record(&mut self, values: &[Option<f64>]);

    /// Whether enough is known for an answer, though more rounds would sharpen it.
    fn may_stop(&self) -> bool;

    /// Whether stopping now could throw a large gain away.
    fn has_much_at_stake(&self) -> bool {
        false
    }
}
