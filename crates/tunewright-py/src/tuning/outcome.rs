//! The answer for one call, as Python reads it.

use pyo3::prelude::*;
use tunewright_core::measure::quantile;
use tunewright_core::{Path, Space};
use tunewright_engine::{Source, TuneError};
use tunewright_kernel::{Served, SettingsHint};

use crate::stats::Counter;

/// The quantiles that Triton reports for each config.
const QUANTILES: [f64; 3] = [0.5, 0.2, 0.8];

#[pyclass(name = "Outcome", frozen, get_all, module = "tunewright._native")]
#[derive(Default)]
pub struct CallOutcome {
    /// `search`, `store`, `memory` or `untuned`; or, with no config, `failed` or `unbuildable`.
    source: &'static str,
    /// What the call runs.
    serving: Option<Path>,
    /// What the search found. It serves unless it has failed on calls like this.
    winner: Option<Path>,
    baseline: Option<Path>,
    /// In `exact` mode, the hash of the baseline's binary when the winner was qualified.
    held_to: Option<String>,
    /// Each design tried, with its quantiles in milliseconds.
    timings: Vec<(Path, [f64; 3])>,
    /// Each design that failed, with the reason.
    failures: Vec<(Path, String)>,
    warnings: Vec<String>,
    /// What is worth logging: why the store had no answer, and how candidates were checked.
    notes: Vec<String>,
    /// The failure may pass.
    may_retry: bool,
    /// The call has no work, so nothing was measured or checked.
    is_empty: bool,
}

impl CallOutcome {
    pub fn new(
        ended: Result<Result<Served, TuneError>, String>,
        (space, paste): (&Space, &SettingsHint),
        warnings: Vec<String>,
        miss: Option<String>,
    ) -> Self {
        let mut outcome = Self {
            source: "failed",
            warnings,
            notes: Vec::from_iter(miss),
            ..Self::default()
        };
        match ended {
            Ok(Ok(served)) => outcome.take(served, space),
            Ok(Err(TuneError::Baseline { failure, .. })) if failure.is_unbuildable() => {
                outcome.source = "unbuildable";
                (outcome.notes).push(format!("no config builds: {}", failure.reason));
            }
            Ok(Err(error)) => {
                outcome.may_retry = matches!(error, TuneError::OutOfMemory);
                let advice = match &error {
                    TuneError::Baseline { failure, .. } => paste.advice(failure),
                    _ => String::new(),
                };
                let stop = if advice.is_empty() { "" } else { "." };
                (outcome.warnings).push(format!("{error}; the baseline is used{stop}{advice}"));
            }
            Err(panic) => (outcome.warnings).push(format!("tuning {panic}; the baseline is used")),
        }
        outcome
    }

    fn take(&mut self, served: Served, space: &Space) {
        (self.serving, self.is_empty) = (Some(served.path), served.is_empty);
        self.source = match served.source {
            _ if served.was_known => "memory",
            Source::Search => {
                Counter::Tunings.bump();
                "search"
            }
            Source::Store => {
                Counter::DiskHits.bump();
                "store"
            }
            Source::Untuned | Source::Interrupted => "untuned",
        };
        let Some(finding) = served.finding else {
            return;
        };
        self.winner = space.path_of(&finding.winner.design);
        self.baseline = space.path_of(&finding.baseline.design);
        self.held_to.clone_from(&finding.held_to);
        for trial in &finding.trials {
            let Some(path) = space.path_of(&trial.choice.design) else {
                continue;
            };
            let failure = trial.failure.as_ref();
            let samples = failure.map_or(&trial.samples[..], |_| &[]);
            (self.failures).extend(failure.map(|failure| (path.clone(), failure.to_string())));
            (self.timings).push((path, QUANTILES.map(|level| quantile(samples, level))));
        }
        if served.source == Source::Search {
            let forgone = finding.forgone_percent.filter(|percent| *percent > 0.0);
            self.notes.extend(
                forgone.map(|percent| format!("exact mode gave up {percent:.1}% of the time")),
            );
            self.notes.extend(finding.notes);
        }
    }
}
