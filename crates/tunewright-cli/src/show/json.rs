//! The result for scripts. These fields can be added to, but never renamed or removed.

use std::collections::BTreeMap;

use serde::Serialize;
use tunewright::engine::{Outcome, Source};
use tunewright::store::{FailureKind, Finding};
use tunewright_core::{Config, Design};

use crate::exit::Error;
use crate::tune_file::TuneFile;

#[derive(Serialize)]
struct Report<'a> {
    decision: &'static str,
    source: &'static str,
    best: &'a Config,
    design: &'a Design,
    baseline: &'a Config,
    baseline_metric: Option<f64>,
    best_metric: Option<f64>,
    improvement_percent: Option<f64>,
    margin_percent: Option<f64>,
    forgone_percent: Option<f64>,
    trials: usize,
    failures: BTreeMap<FailureKind, usize>,
    warnings: &'a [String],
    interrupted: bool,
}

pub fn render(file: &TuneFile, outcome: &Outcome) -> Result<String, Error> {
    let (winner, finding) = (&outcome.winner.choice, outcome.finding.as_ref());
    let failures = finding.into_iter().flat_map(super::failures);
    let report = Report {
        decision: if finding.is_some_and(Finding::is_tuned) {
            "tuned"
        } else {
            "baseline"
        },
        source: match outcome.source {
            Source::Search | Source::Interrupted => "search",
            Source::Store => "cache",
            Source::Untuned => "none",
        },
        best: &winner.config,
        design: &winner.design,
        baseline: &finding.map_or(winner, |finding| &finding.baseline).config,
        baseline_metric: finding.map(|finding| file.turned(finding.baseline_metric)),
        best_metric: finding.map(|finding| file.turned(finding.best_metric)),
        improvement_percent: finding.map(Finding::improvement_percent),
        margin_percent: finding.and_then(Finding::margin_percent),
        forgone_percent: finding.and_then(|finding| finding.forgone_percent),
        trials: outcome.trials,
        failures: failures
            .map(|(kind, trials)| (kind, trials.len()))
            .collect(),
        warnings: finding.map_or(&[], |finding| &finding.notes),
        interrupted: outcome.source == Source::Interrupted,
    };
    serde_json::to_string(&report)
        .map_err(|error| Error::failed(&format!("cannot write the result: {error}")))
}
