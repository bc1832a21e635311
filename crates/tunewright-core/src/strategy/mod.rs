//! Search strategies: ask/tell state machines with no I/O, clock or thread.

mod exhaustive;
mod frontier;
mod random;

use std::fmt;
use std::str::FromStr;

use crate::{Budget, Path, Space};
use exhaustive::Exhaustive;
use random::Random;

/// With no budget, `auto` tries every design of a space up to this size, and this many of a
/// larger one.
const UNBUDGETED_TRIALS: usize = 512;

/// A strategy's answer to "what next?".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proposal {
    /// Try this design. It is partial if it ends where the space is unexplored.
    Try(Path),
    /// Nothing until a trial that is out has been told.
    Wait,
    /// Nothing, ever again.
    Done,
}

/// Decides what to try. Several proposals may be out at once and be told in any order.
pub trait Strategy {
    /// A design that keeps the constraints and has been neither proposed nor told.
    fn ask(&mut self, space: &Space) -> Proposal;

    /// The score of a complete design: lower is better, and infinity is a failure. The baseline
    /// and the trials of an interrupted run are told without having been proposed.
    fn tell(&mut self, space: &Space, path: &[usize], score: f64);
}

/// The strategies that ship with tunewright.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StrategyKind {
    /// Picks one of the others from the space and the budget.
    #[default]
    Auto,
    /// Every design, in order.
    Exhaustive,
    /// Designs at random, without replacement.
    Random,
}

impl StrategyKind {
    /// Every kind, with its name.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Auto, "auto"),
        (Self::Exhaustive, "exhaustive"),
        (Self::Random, "random"),
    ];

    /// A fresh search of `space`. The same seed and the same answers give the same proposals.
    pub fn start(self, space: &Space, budget: Budget, seed: u64) -> Box<dyn Strategy> {
        match self {
            Self::Exhaustive => Box::new(Exhaustive::default()),
            Self::Random => Box::new(Random::new(seed, usize::MAX)),
            // A deadline may cut the search anywhere, and the start of a list is no fair sample.
            Self::Auto if budget.time.is_some() => Self::Random.start(space, budget, seed),
            Self::Auto => {
                let trials = budget.trials.unwrap_or(UNBUDGETED_TRIALS);
                match space.count_up_to(trials) {
                    Some(_) => Self::Exhaustive.start(space, budget, seed),
                    None => Box::new(Random::new(seed, trials)),
                }
            }
        }
    }
}

impl fmt::Display for StrategyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = Self::ALL.iter().find(|(kind, _)| kind == self);
        f.write_str(entry.map_or("", |(_, name)| name))
    }
}

/// A name that no strategy has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no strategy `{0}`; use one of {names}", names = strategy_names())]
pub struct UnknownStrategy(String);

fn strategy_names() -> String {
    let names: Vec<&str> = StrategyKind::ALL.iter().map(|(_, name)| *name).collect();
    names.join(", ")
}

impl FromStr for StrategyKind {
    type Err = UnknownStrategy;

    fn from_str(text: &str) -> Result<Self, UnknownStrategy> {
        let entry = Self::ALL.iter().find(|(_, name)| *name == text);
        entry
            .map(|(kind, _)| *kind)
            .ok_or_else(|| UnknownStrategy(text.to_owned()))
    }
}
