//! The engine's answer, as Python reads it.

use pyo3::prelude::*;
use tunewright::engine::{self, Source, TuneError};
use tunewright::store::{FailureKind, Finding};
use tunewright_core::measure::quantile;
use tunewright_core::space::describe;
use tunewright_core::{Path, Space};

use super::bench::HELD_TO;
use crate::stats::Counter;

/// The quantiles that Triton reports for each config.
const QUANTILES: [f64; 3] = [0.5, 0.2, 0.8];

/// A warning spells out this many rejections, and counts the rest.
const REJECTIONS_SHOWN: usize = 3;

#[pyclass(frozen, get_all, module = "tunewright._native")]
#[derive(Default)]
pub struct Outcome {
    /// `search`, `store` or `untuned`; or, with no winner, `failed` or `unbuildable`.
    source: &'static str,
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
    pub may_retry: bool,
}

impl Outcome {
    pub fn new(
        ended: Result<Result<engine::Outcome, TuneError>, String>,
        space: &Space,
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
            Ok(Ok(found)) => outcome.take(found, space),
            Ok(Err(TuneError::Baseline { failure, .. }))
                if matches!(
                    failure.kind,
                    FailureKind::BuildError | FailureKind::OutOfResources
                ) =>
            {
                outcome.source = "unbuildable";
                outcome
                    .notes
                    .push(format!("no config builds: {}", failure.reason));
            }
            Ok(Err(error)) => outcome
                .warnings
                .push(format!("{error}; the baseline is used")),
            Err(panic) => outcome
                .warnings
                .push(format!("tuning {panic}; the baseline is used")),
        }
        outcome
    }

    fn take(&mut self, found: engine::Outcome, space: &Space) {
        self.winner = Some(found.winner.path);
        self.source = match found.source {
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
        let Some(finding) = found.finding else {
            return;
        };
        self.baseline = space.path_of(&finding.baseline.design);
        let held_to = |note: &String| note.strip_prefix(HELD_TO).map(str::to_owned);
        self.held_to = finding.notes.iter().find_map(held_to);
        for trial in &finding.trials {
            let Some(path) = space.path_of(&trial.choice.design) else {
                continue;
            };
            let samples = if trial.failure.is_some() {
                &[][..]
            } else {
                &trial.samples
            };
            self.failures.extend(
                trial
                    .failure
                    .as_ref()
                    .map(|failure| (path.clone(), failure.to_string())),
            );
            self.timings
                .push((path, QUANTILES.map(|level| quantile(samples, level))));
        }
        if found.source == Source::Search {
            self.warnings.extend(rejections(&finding));
            let forgone = finding.forgone_percent.filter(|percent| *percent > 0.0);
            self.notes.extend(
                forgone.map(|percent| format!("exact mode gave up {percent:.1}% of the time")),
            );
            self.notes.extend(finding.notes);
        }
    }
}

/// Configs that compile and then misbehave point to a fault in the kernel.
fn rejections(finding: &Finding) -> Option<String> {
    use FailureKind::{Crash, Timeout, UnrepeatableOutput, WrongOutput};
    let rejected = finding.trials.iter().filter_map(|trial| {
        let failure = trial.failure.as_ref()?;
        let misbehaved = matches!(
            failure.kind,
            WrongOutput | UnrepeatableOutput | Crash | Timeout
        );
        misbehaved.then(|| format!("\n  {}: {failure}", describe(&trial.choice.config)))
    });
    let rejected: Vec<String> = rejected.collect();
    let (count, total) = (rejected.len(), finding.trials.len());
    let shown = rejected[..count.min(REJECTIONS_SHOWN)].concat();
    let more = if count > REJECTIONS_SHOWN {
        "\n  ..."
    } else {
        ""
    };
    (count > 0).then(|| format!("{count} of {total} configs were rejected:{shown}{more}"))
}
