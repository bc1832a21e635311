//! A loop of the source, with what the survey found out about it.

use serde::{Deserialize, Serialize};

use crate::hints::Hints;
use crate::loops::SourcePosition;

#[derive(Deserialize, Serialize)]
pub struct LoopSite {
    pub place: SourcePosition,
    /// The loops of the IR that come from it.
    pub copies: Vec<usize>,
    /// Its part of the estimated cycles of all loops, if they were counted.
    pub share: Option<f64>,
    /// Its cycles for each iteration with no change, if it ran.
    pub estimate: Option<f64>,
    /// Why it has no plans, or fewer than one might expect.
    pub note: Option<String>,
    /// The changes that it can take. Once they have estimates, the best is first.
    pub plans: Vec<LoopPlan>,
}

#[derive(Deserialize, Serialize)]
pub struct LoopPlan {
    pub hints: Hints,
    /// The loop's cycles for each iteration of the source.
    pub estimate: Option<f64>,
    /// Whether the loop's decision point offers it.
    pub is_shortlisted: bool,
}

impl LoopPlan {
    pub fn new(hints: Hints) -> Self {
        Self {
            hints,
            estimate: None,
            is_shortlisted: false,
        }
    }
}
