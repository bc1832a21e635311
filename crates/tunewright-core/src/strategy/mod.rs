//! Search strategies: ask/tell state machines with no I/O, clock or thread.

mod auto;
mod exhaustive;
mod greedy;
mod hinted;
mod kind;
mod listed;
mod mcts;
mod model;
mod prior;
mod random;
mod sequential;
mod setup;
mod start;
mod stragglers;
mod swept;
mod unfolded;
mod unseen;

pub use kind::{StrategyKind, UnknownStrategy};
pub use prior::Prior;
pub use setup::{CheapTrials, NodeValue, Settings, Setup};
pub use stragglers::CompileTimes;

use serde::{Deserialize, Serialize};

use crate::{Path, Space};

/// A strategy's answer to "what next?".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proposal {
    /// Try this design. It is partial if it ends where the space is unexplored.
    Try(Path),
    /// Nothing until a trial that is out has been told.
    Wait,
    /// Still looking: ask again, unless time is up.
    Looking,
    /// Nothing, ever again.
    Done,
}

/// What building a design took and showed, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Demands {
    /// How long it compiled, unless a failure cut that short. For a build from a cache, that is
    /// the time of the compile that put it there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_seconds: Option<f64>,
    /// Its shared memory, as a share of the most that a block may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_memory: Option<f64>,
    /// Its registers, the spilled ones included, as a share of the most that a thread may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registers: Option<f64>,
}

impl Demands {
    /// Whether the build showed nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Decides what to try. Several proposals may be out at once and be told in any order. The loop
/// that asks keeps the budgets, so no call should take long.
pub trait Strategy {
    /// A design that keeps the constraints and has been neither proposed nor told.
    fn ask(&mut self, space: &Space) -> Proposal;

    /// The score of a complete design: lower is better, and infinity is a failure. The baseline
    /// and the trials of an interrupted run are told without having been proposed.
    fn tell(&mut self, space: &Space, path: &[usize], score: f64);

    /// What a design's build showed. It comes just after the design's score, if at all.
    fn reveal(&mut self, _space: &Space, _path: &[usize], _demands: Demands) {}
}

/// The score, with everything that is not a finite number counted as a failure.
fn or_failure(score: f64) -> f64 {
    if score.is_finite() {
        score
    } else {
        f64::INFINITY
    }
}

/// The next proposal that is not `out` already. The strategy is told those scores all the same.
fn ask_besides(strategy: &mut dyn Strategy, space: &Space, out: &[Path]) -> Proposal {
    loop {
        match strategy.ask(space) {
            Proposal::Try(path) if out.contains(&path) => {}
            proposal => return proposal,
        }
    }
}
