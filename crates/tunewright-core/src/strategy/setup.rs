//! What a strategy starts from.

use super::{Prior, Settings};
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
}
