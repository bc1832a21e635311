//! A finding, with what several parts of the page need to know of it.

use tunewright_engine::store::{Finding, Scale, Trial};

use crate::show::printable::printable;
use crate::show::{number, record};

pub struct SearchSection<'a> {
    pub finding: &'a Finding,
    /// What the search steered by, for each trial that has it. Lower is better.
    pub guides: Vec<Option<f64>>,
    /// How to show those.
    pub guide_scale: Scale,
    pub has_estimates: bool,
    /// How many trials failed.
    pub failed: usize,
}

impl<'a> SearchSection<'a> {
    pub fn new(finding: &'a Finding) -> Self {
        let has_estimates = finding.trials.iter().any(|it| it.estimate.is_some());
        let failures = finding.trials.iter().flat_map(|trial| &trial.failure);
        let guide = |trial: &Trial| Some(trial.guide()).filter(|guide| guide.is_finite());
        let estimates = || Scale {
            name: "estimate".to_owned(),
            ..Scale::default()
        };
        Self {
            finding,
            guides: finding.trials.iter().map(guide).collect(),
            guide_scale: has_estimates
                .then(estimates)
                .unwrap_or(finding.scale.clone()),
            has_estimates,
            failed: failures.count(),
        }
    }

    pub fn guide_text(&self, guide: f64) -> String {
        number::scaled(&self.guide_scale, guide)
    }

    pub fn baseline_guide(&self) -> Option<f64> {
        let mut trials = self.finding.trials.iter();
        self.guides[trials.position(|trial| self.is_baseline(trial))?]
    }

    pub fn is_winner(&self, trial: &Trial) -> bool {
        trial.choice.design == self.finding.winner.design
    }

    pub fn is_baseline(&self, trial: &Trial) -> bool {
        trial.choice.design == self.finding.baseline.design
    }

    pub fn design(&self, trial: &Trial) -> String {
        printable(&record::design(self.finding, &trial.choice))
    }
}

/// What the numbers on an axis are.
pub fn caption(scale: &Scale) -> String {
    let name = match &*scale.name {
        "" if scale.unit.is_some() => "time",
        "" => "metric",
        name => name,
    };
    let better = if scale.maximize { "higher" } else { "lower" };
    format!("{}, {better} is better", printable(name))
}
