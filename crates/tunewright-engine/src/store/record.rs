//! What is stored for a key. Records of a released format must open in every later release, so
//! new fields need a default and old ones keep their meaning.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use tunewright_core::check::{Rejection, Remedy};
use tunewright_core::measure::typical;
use tunewright_core::strategy::Demands;
use tunewright_core::{Config, Design, PlanId, Point};

use super::{Key, Scale};
use crate::secrets::Secrets;

/// The version of the record format that this build writes.
pub const FORMAT: u32 = 1;

/// A file in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of the format.
    pub format: u32,
    /// What the finding holds for.
    pub key: Key,
    /// Seconds since 1970.
    pub created: u64,
    /// It came from an export, and serves every device of its model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// What the search found.
    pub finding: Finding,
}

impl Record {
    /// Whether both come from one search, whatever verdicts have been added since.
    pub fn is_of_same_search(&self, other: &Self) -> bool {
        (self.created, &self.finding.winner) == (other.created, &other.finding.winner)
    }
}

/// The result of a search with its evidence. Metrics are such that lower is better.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// What to use. It is the baseline if nothing beat that.
    pub winner: Choice,
    /// What runs without tuning.
    pub baseline: Choice,
    /// The baseline's metric in the final comparison.
    pub baseline_metric: f64,
    /// The winner's metric in the final comparison.
    pub best_metric: f64,
    /// Half the width of the 95% confidence interval of their difference, where there is one.
    pub margin: Option<f64>,
    /// The wall time of the run that finished the search.
    pub seconds: f64,
    /// The part of that which came after the last trial: the shortlist, race and confirmation.
    #[serde(default)]
    pub finals_seconds: f64,
    /// What the metrics are to the user.
    #[serde(default, skip_serializing_if = "Scale::is_unknown")]
    pub scale: Scale,
    /// How much faster than the winner, in percent, was the best candidate that was refused only
    /// for rounding differently. `None` if there was no such candidate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forgone_percent: Option<f64>,
    /// How the candidates were run and checked, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Where the candidates of a kernel first ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_runs: Option<FirstRuns>,
    /// In `exact` mode, the hash of the baseline's binary, whose order of arithmetic the winner keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_to: Option<String>,
    /// Whether a design passed its check on a class of call, by a digest of the two.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub verdicts: BTreeMap<String, bool>,
    /// What candidates had to keep to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<LimitResult>,
    /// How the winner did on each, where the metric is a mean over several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadResult>,
    /// Every design tried, in order.
    pub trials: Vec<Trial>,
    /// How many more were tried, and left behind by an export.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted_trials: usize,
    /// The limit that ended the search while there was more to try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<CutShort>,
    /// The designs that it was told to try first, and had no budget for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untried_hints: Vec<Design>,
    /// The search's own winner, if a simpler design has taken its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simplified_from: Option<Choice>,
    /// How many of `trials` were made to simplify a winner, and so cost no budget.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub simplifying_trials: usize,
}

/// A limit, with its percentages of the baseline worked out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitResult {
    /// What its values are.
    pub scale: Scale,
    /// The lowest that is allowed.
    pub at_least: Option<f64>,
    /// The highest that is allowed.
    pub at_most: Option<f64>,
}

/// The final comparison on one workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkloadResult {
    /// Its name, or else its values.
    pub name: String,
    /// Its weight in the mean.
    pub weight: f64,
    /// The baseline's metric on it.
    pub baseline_metric: f64,
    /// The winner's metric on it.
    pub best_metric: f64,
}

impl WorkloadResult {
    /// The gain over the baseline, in percent of it.
    pub fn improvement_percent(&self) -> f64 {
        let gain = 100.0 * (self.baseline_metric - self.best_metric) / self.baseline_metric.abs();
        if gain.is_finite() { gain } else { 0.0 }
    }
}

/// Where the candidates of a kernel first ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FirstRuns {
    /// All in the helper process, on copies.
    InHelper,
    /// Some or all in the calling process, for this reason.
    InProcess(String),
}

/// The limit that a search reached.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CutShort {
    /// The number of trials.
    Trials(usize),
    /// The time.
    Seconds(f64),
    /// The metric that was good enough.
    Target(f64),
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Finding {
    /// How many designs the search tried.
    pub fn trial_count(&self) -> usize {
        let all = self.trials.len().saturating_add(self.omitted_trials);
        all.saturating_sub(self.simplifying_trials)
    }

    /// Whether a candidate replaced the baseline.
    pub fn is_tuned(&self) -> bool {
        self.winner.design != self.baseline.design
    }

    /// The gain over the baseline, in percent of it.
    pub fn improvement_percent(&self) -> f64 {
        self.percent_of_baseline(self.baseline_metric - self.best_metric)
    }

    /// The uncertainty of [`Finding::improvement_percent`].
    pub fn margin_percent(&self) -> Option<f64> {
        self.margin.map(|margin| self.percent_of_baseline(margin))
    }

    /// The trial of `design`.
    pub fn trial(&self, design: &[PlanId]) -> Option<&Trial> {
        self.trials
            .iter()
            .find(|trial| trial.choice.design == design)
    }

    /// The decision points along a design of a discovered tree, as far as trials met them.
    pub fn points_of(&self, design: &[PlanId]) -> Vec<&Point> {
        let point = |depth: usize| {
            let mut trials = self.trials.iter();
            trials.find_map(|Trial { choice, points, .. }| {
                let place = (depth + points.len()).checked_sub(choice.design.len())?;
                points
                    .get(place)
                    .filter(|_| choice.design.starts_with(&design[..depth]))
            })
        };
        (0..design.len()).map_while(point).collect()
    }

    fn percent_of_baseline(&self, amount: f64) -> f64 {
        // Nothing is a percentage of zero, so a baseline of zero borrows the winner's size.
        let sizes = [self.baseline_metric.abs(), self.best_metric.abs()];
        let size = sizes.into_iter().find(|size| *size > 0.0);
        size.map_or(0.0, |size| 100.0 * (amount / size))
    }
}

/// A design, by value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// The ids of its plans.
    pub design: Design,
    /// The values of its parameters.
    pub config: Config,
}

/// One distinct design that was tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// What was tried.
    pub choice: Choice,
    /// Every value measured for it.
    pub samples: Vec<f64>,
    /// Why it cannot win, if it cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The time that building it took.
    pub build_seconds: f64,
    /// The time that checking it and its first samples took.
    pub measure_seconds: f64,
    /// How long the search had run when it ended, earlier runs included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_seconds: Option<f64>,
    /// The decision points that it was the first to meet. They are the last of its design.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub points: Vec<Point>,
    /// What its build expected of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<f64>,
    /// What its build took and needs. A search that is resumed learns from it again.
    #[serde(default, skip_serializing_if = "Demands::is_empty")]
    pub demands: Demands,
    /// Its value for each of the limits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limited: Vec<f64>,
    /// A digest of what it built, and of how that is run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product: Option<String>,
    /// An earlier design with the same product. This one was not run, and has that one's results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_as: Option<Design>,
    /// The worker that checked it, if that was on another machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
}

impl Trial {
    /// Its typical value, or infinity if it failed or was not measured.
    pub fn score(&self) -> f64 {
        match self.failure {
            None if !self.samples.is_empty() => typical(&self.samples),
            _ => f64::INFINITY,
        }
    }

    /// What a search steers by: its estimate if it has one, and else its score.
    pub fn guide(&self) -> f64 {
        let estimate = self.estimate.filter(|_| self.failure.is_none());
        estimate.unwrap_or_else(|| self.score())
    }
}

/// Why a candidate lost without being slow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{kind}: {reason}")]
pub struct Failure {
    /// The group that it is counted in.
    pub kind: FailureKind,
    /// The cause, on one line.
    #[serde(serialize_with = "crate::secrets::redacted")]
    pub reason: String,
    /// The end of what the candidate or its compiler printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(serialize_with = "crate::secrets::redacted")]
    pub log: String,
    /// What would admit it, where that could be the user's call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Box<Remedy>>,
}

impl Failure {
    /// Takes out `secrets`, and those that its own log gives away.
    pub fn redact(&mut self, secrets: &Secrets) {
        let mut all = secrets.clone();
        all.add_text(&self.log);
        all.add_text(&self.reason);
        (self.reason, self.log) = (all.redact(&self.reason), all.redact(&self.log));
    }

    /// A failure with no log.
    pub fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self {
            kind,
            reason: reason.into(),
            log: String::new(),
            remedy: None,
        }
    }

    /// Whether it never got as far as running.
    pub fn is_unbuildable(&self) -> bool {
        matches!(
            self.kind,
            FailureKind::BuildError | FailureKind::OutOfResources
        )
    }

    /// Whether it compiled and loaded, and then did something wrong.
    pub fn is_misbehaviour(&self) -> bool {
        use FailureKind::{Crash, Timeout, UnrepeatableOutput, WrongOutput};
        matches!(
            self.kind,
            WrongOutput | UnrepeatableOutput | Crash | Timeout
        )
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Wrong(reason) => Self::new(FailureKind::WrongOutput, reason),
            Rejection::OtherRounding(reason) => Self::new(FailureKind::OtherRounding, reason),
            Rejection::Unrepeatable(reason) => Self::new(FailureKind::UnrepeatableOutput, reason),
        }
    }
}

/// The ways in which a trial fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// It did not compile.
    BuildError,
    /// It needs more of something than the device has.
    OutOfResources,
    /// Its output is not the baseline's.
    WrongOutput,
    /// Its output is close to the baseline's, where the same bytes are required.
    OtherRounding,
    /// Its output changes from run to run.
    UnrepeatableOutput,
    /// It ran past its time limit.
    Timeout,
    /// It ended with an error or a signal.
    Crash,
    /// It gave no finite metric.
    NoMetric,
    /// It is beyond a limit that the user set.
    BeyondLimit,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::BuildError => "build error",
            Self::OutOfResources => "out of resources",
            Self::WrongOutput => "wrong output",
            Self::OtherRounding => "other rounding",
            Self::UnrepeatableOutput => "unrepeatable output",
            Self::Timeout => "timeout",
            Self::Crash => "crash",
            Self::NoMetric => "no metric",
            Self::BeyondLimit => "beyond a limit",
        })
    }
}
