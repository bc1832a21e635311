//! What a finding comes to, beyond its winner.

use serde::Serialize;

use super::{Finding, Trial};

/// How the best candidate did against the baseline. Only an improvement replaces that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A candidate was clearly better.
    Improvement,
    /// Every candidate failed or was worse.
    Regression,
    /// There was no candidate, or the best could not be told from the baseline.
    NoChange,
}

impl Finding {
    /// How the search ended.
    pub fn verdict(&self) -> Verdict {
        if self.is_tuned() {
            return Verdict::Improvement;
        }
        let baseline = &self.baseline.design;
        let usual = self
            .trial(baseline)
            .map_or(self.baseline_metric, Trial::score);
        let is_worse = |trial: &Trial| match &trial.same_as {
            Some(original) => original != baseline,
            None => trial.failure.is_some() || trial.samples.iter().all(|value| *value > usual),
        };
        let candidates = || {
            self.trials
                .iter()
                .filter(|trial| trial.choice.design != *baseline)
        };
        if candidates().next().is_some() && candidates().all(is_worse) {
            Verdict::Regression
        } else {
            Verdict::NoChange
        }
    }

    /// The distinct products that have an estimate, the best first, and among equals the earliest.
    pub fn by_estimate(&self) -> Vec<&Trial> {
        let places = rank_by_estimate(&self.trials).into_iter();
        places.map(|place| &self.trials[place]).collect()
    }
}

pub(crate) fn rank_by_estimate(trials: &[Trial]) -> Vec<usize> {
    let distinct = trials
        .iter()
        .enumerate()
        .filter(|(_, trial)| trial.same_as.is_none());
    let estimated = distinct.filter_map(|(place, trial)| Some((trial.estimate?, place)));
    let mut ranked: Vec<(f64, usize)> = estimated.collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, place)| place).collect()
}
