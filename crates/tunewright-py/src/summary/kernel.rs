//! What has happened to one kernel.

use std::collections::BTreeMap;
use std::time::Duration;

use tunewright_engine::store::Finding;
use tunewright_kernel::{Rejections, SettingsHint};

/// How a key got its config.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Tuned,
    Stored,
    /// `frozen` mode found no winner, and took that of another key.
    Borrowed,
    Missed,
    MissedInCapture,
    LeftAlone(Reason),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    OneConfig,
    Plain,
    Excluded,
    /// The class whose own `run` takes its calls.
    PassedOver(String),
    ModeOff,
    NotLive,
    SetByProgram,
    UnusableKey,
    NoWork,
    CannotMeasure,
    Unbuildable,
    OutOfMemory,
    Refused,
    Failed(String),
    /// Why no config may be invented.
    Unexplorable(String),
    NoTime,
    OutOfTime,
}

/// Which of a kernel's two searches.
#[derive(Clone, Copy)]
pub enum Stage {
    Listed,
    Explored,
}

/// One stage, over all keys.
#[derive(Default)]
pub struct Tally {
    pub outcomes: BTreeMap<Outcome, usize>,
    /// The searches that are still to end in the background.
    pub waiting: usize,
    pub tried: usize,
    pub rejected: usize,
    pub time: Duration,
    /// The least and the greatest.
    pub gains: Option<(f64, f64)>,
}

impl Tally {
    pub fn count(&mut self, outcome: Outcome) {
        *self.outcomes.entry(outcome).or_default() += 1;
    }

    pub fn add(&mut self, outcome: Outcome, finding: &Finding) {
        self.count(outcome);
        self.tried += finding.trials.len();
        self.rejected += Rejections::in_search(finding).map_or(0, |it| it.count());
        if let Some(gain) = gain_of(finding) {
            let (least, greatest) = self.gains.unwrap_or((gain, gain));
            self.gains = Some((least.min(gain), greatest.max(gain)));
        }
    }
}

/// How many times as fast as the baseline the winner is.
pub fn gain_of(finding: &Finding) -> Option<f64> {
    match finding.is_tuned() {
        true => Some(finding.baseline_metric / finding.best_metric),
        false => Some(1.0),
    }
    .filter(|gain| gain.is_finite() && *gain > 0.0)
}

/// What is too long for the table.
pub enum Detail {
    Rejected(Box<(Rejections, SettingsHint)>),
    /// What exploring changed, as the source would say it.
    Changed {
        source: String,
        gain: Option<f64>,
    },
}

#[derive(Default)]
pub struct KernelSummary {
    pub listed: Tally,
    pub explored: Tally,
    /// Each with the key that it is about.
    pub details: Vec<(String, Detail)>,
}

impl KernelSummary {
    pub fn tally(&mut self, stage: Stage) -> &mut Tally {
        match stage {
            Stage::Listed => &mut self.listed,
            Stage::Explored => &mut self.explored,
        }
    }
}
