//! What a strategy starts from.

use std::num::NonZeroUsize;

use super::Prior;
use crate::Budget;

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
    /// Set where a trial costs little but its build, and builds run side by side.
    pub cheap_trials: Option<CheapTrials>,
}

/// Many trials then take no longer than one, so a search with no budget can afford more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CheapTrials {
    /// How many build at once.
    pub jobs: usize,
    /// Scores are times, and a design that takes longer than this is not cheap to measure.
    pub slowest: f64,
}

/// Each setting belongs to one strategy, and the others ignore it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// `greedy`: how many neighbours it tries before it moves. The default is 8.
    pub neighbours: NonZeroUsize,
    /// `greedy`: the fewest parameters in which a neighbour differs. The default is 1.
    pub least_distance: NonZeroUsize,
    /// `downsampled`: the most plans tried at one point, the current one included. The default
    /// is 4.
    pub plans: NonZeroUsize,
    /// `mcts`: what a node is worth.
    pub node_value: NodeValue,
}

impl Default for Settings {
    fn default() -> Self {
        const {
            Self {
                neighbours: NonZeroUsize::new(8).unwrap(),
                least_distance: NonZeroUsize::MIN,
                plans: NonZeroUsize::new(4).unwrap(),
                node_value: NodeValue::Best,
            }
        }
    }
}

/// How the rewards below a node of the search tree make its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeValue {
    /// The best of them, since only one design is kept in the end.
    Best,
    /// Their mean, which a lucky measurement moves less.
    Mean,
}

impl NodeValue {
    /// Every choice, with its name.
    pub const ALL: &[(Self, &str)] = &[(Self::Best, "best"), (Self::Mean, "mean")];
}
