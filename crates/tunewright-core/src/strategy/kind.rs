//! The strategies that ship with tunewright, by name.

use std::fmt;
use std::str::FromStr;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::exhaustive::Exhaustive;
use super::greedy::Greedy;
use super::hinted::Hinted;
use super::mcts::Mcts;
use super::model::Model;
use super::random::Random;
use super::sequential::Sequential;
use super::{Prior, Settings, Strategy, auto, listed, unfolded};
use crate::{Budget, Space};

/// The strategies that ship with tunewright.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StrategyKind {
    /// Every design of a small space, and `Model` in a larger one. In a discovered tree, one
    /// `Sequential` pass and then `Mcts` and `Greedy` in turn. With no budget it stops when more
    /// trials are unlikely to pay.
    #[default]
    Auto,
    /// Every design, in order.
    Exhaustive,
    /// Designs at random, without replacement.
    Random,
    /// Moves to the best of some neighbours while that is better, and starts anew when stuck.
    Greedy,
    /// Tries every plan of one point, keeps the best, and goes on to the next point.
    Sequential,
    /// `Sequential` with a cap on the plans tried at each point.
    Downsampled,
    /// Monte Carlo tree search.
    Mcts,
    /// Tries what a model of the scores so far expects most of.
    Model,
}

/// What a search starts from, besides its space.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// What the search may spend.
    pub budget: Budget,
    /// How many of the trials that will be told come from a finished search that this one
    /// continues. The budget includes them.
    pub inherited: usize,
    /// The same seed and the same answers give the same proposals.
    pub seed: u64,
    /// The strategies' own settings.
    pub settings: Settings,
    /// What earlier runs found.
    pub prior: Prior,
}

impl StrategyKind {
    /// Every kind, with its name.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Auto, "auto"),
        (Self::Exhaustive, "exhaustive"),
        (Self::Random, "random"),
        (Self::Greedy, "greedy"),
        (Self::Sequential, "sequential"),
        (Self::Downsampled, "downsampled"),
        (Self::Mcts, "mcts"),
        (Self::Model, "model"),
    ];

    /// A fresh search of `space`. It begins with the best designs of the prior.
    pub fn start(self, space: &Space, setup: &Setup) -> Box<dyn Strategy> {
        Box::new(Hinted::new(
            setup.prior.leads(),
            self.unhinted(space, setup),
        ))
    }

    pub(super) fn unhinted(self, space: &Space, setup: &Setup) -> Box<dyn Strategy> {
        let (rng, settings) = (ChaCha8Rng::seed_from_u64(setup.seed), setup.settings);
        match self {
            Self::Auto => auto::start(space, setup),
            Self::Exhaustive => Box::new(Exhaustive::default()),
            Self::Random => Box::new(Random::new(rng)),
            Self::Greedy => Box::new(Greedy::new(settings, rng)),
            Self::Sequential => unfolded::over(space, Sequential::new(usize::MAX, rng)),
            Self::Downsampled => unfolded::over(space, Sequential::new(settings.plans.get(), rng)),
            Self::Mcts => unfolded::over(space, Mcts::new(settings, rng)),
            Self::Model => listed::over(space, setup, |space, setup| Model::new(space, setup, rng)),
        }
    }

    /// How many trials a search will have when it ends, if that is known beforehand. One that
    /// ends by its own rule may have fewer than its budget.
    pub fn planned_trials(self, space: &Space, budget: Budget) -> Option<usize> {
        /// Counting further would delay the search for the sake of a progress bar.
        const MAX_COUNTED: usize = 10_000;
        let counted = match self {
            Self::Sequential | Self::Downsampled => return None,
            Self::Auto if budget == Budget::default() => auto::small_count(space),
            _ => MAX_COUNTED,
        };
        let limit = budget.trials.map_or(counted, |trials| trials.min(counted));
        space.count_up_to(limit).or(budget.trials)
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
