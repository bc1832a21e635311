//! Makes the strategy that a kind names.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::exhaustive::Exhaustive;
use super::greedy::Greedy;
use super::hinted::Hinted;
use super::kind::StrategyKind;
use super::mcts::Mcts;
use super::model::Model;
use super::random::Random;
use super::sequential::Sequential;
use super::setup::Setup;
use super::{Strategy, auto, listed, unfolded};
use crate::{Budget, Space};

/// Counting further would delay the search.
const MAX_COUNTED: usize = 10_000;

impl StrategyKind {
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

    /// Whether a search must try every design, however long that takes. One that is left out
    /// could be the one that the author of a short list counts on.
    pub fn tries_all(self, space: &Space, budget: Budget) -> bool {
        let affordable = (budget.trials.unwrap_or(0)).clamp(auto::small_count(space), MAX_COUNTED);
        self == Self::Exhaustive || space.count_up_to(affordable).is_some()
    }

    /// How many trials a search will have when it ends, if that is known beforehand. One that
    /// ends by its own rule may have fewer than its budget.
    pub fn planned_trials(self, space: &Space, budget: Budget) -> Option<usize> {
        let counted = match self {
            Self::Sequential | Self::Downsampled => return None,
            Self::Auto if budget == Budget::default() => auto::small_count(space),
            _ => MAX_COUNTED,
        };
        let limit = budget.trials.map_or(counted, |trials| trials.min(counted));
        space.count_up_to(limit).or(budget.trials)
    }
}
