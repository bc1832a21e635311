//! The result for scripts. These fields can be added to, but never renamed or removed.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use tunewright_core::{Config, Design};
use tunewright_engine::store::{FailureKind, Finding, Trial, Verdict};
use tunewright_engine::{Outcome, Source};

use super::beside::{Limited, workloads_json};
use super::terminal::unwritable;
use crate::exit::Error;
use crate::tune_file::TuneFile;

#[derive(Serialize)]
struct Report<'a> {
    decision: &'static str,
    outcome: Option<Verdict>,
    source: &'static str,
    best: &'a Config,
    design: &'a Design,
    baseline: &'a Config,
    baseline_metric: Option<f64>,
    best_metric: Option<f64>,
    improvement_percent: Option<f64>,
    margin_percent: Option<f64>,
    forgone_percent: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    simplified_from: Option<&'a Config>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reached_target: Option<bool>,
    estimate: Option<Estimates<'a>>,
    workloads: Vec<Value>,
    limits: Vec<Value>,
    trials: usize,
    failures: BTreeMap<FailureKind, usize>,
    outputs_compared: bool,
    warnings: &'a [String],
    interrupted: bool,
}

#[derive(Serialize)]
struct Estimates<'a> {
    picked_winner: bool,
    pick: &'a Design,
    pick_estimate: Option<f64>,
    winner_estimate: Option<f64>,
    baseline_estimate: Option<f64>,
    winner_rank: usize,
    estimated: usize,
    measured: usize,
}

fn estimates<'a>(file: &TuneFile, finding: &'a Finding) -> Option<Estimates<'a>> {
    let (source, found) = (&file.estimate.as_ref()?.source, super::screening(finding)?);
    let estimate = |trial: &Trial| Some(source.oriented(trial.estimate?));
    Some(Estimates {
        picked_winner: found.winner_rank == 1,
        pick: &found.pick.choice.design,
        pick_estimate: estimate(found.pick),
        winner_estimate: estimate(found.winner),
        baseline_estimate: finding.trial(&finding.baseline.design).and_then(estimate),
        winner_rank: found.winner_rank,
        estimated: found.estimated,
        measured: found.measured,
    })
}

pub fn report<'a>(file: &TuneFile, outcome: &'a Outcome) -> impl Serialize + use<'a> {
    let (winner, finding) = (&outcome.winner.choice, outcome.finding.as_ref());
    let failures = finding.into_iter().flat_map(super::failures);
    Report {
        decision: if finding.is_some_and(Finding::is_tuned) {
            "tuned"
        } else {
            "baseline"
        },
        outcome: finding
            .filter(|_| outcome.source != Source::Interrupted)
            .map(Finding::verdict),
        source: match outcome.source {
            Source::Search | Source::Interrupted => "search",
            Source::Store => "cache",
            Source::Untuned => "none",
        },
        best: &winner.config,
        design: &winner.design,
        baseline: &finding.map_or(winner, |finding| &finding.baseline).config,
        baseline_metric: finding.map(|finding| file.oriented(finding.baseline_metric)),
        best_metric: finding.map(|finding| file.oriented(finding.best_metric)),
        improvement_percent: finding.map(Finding::improvement_percent),
        margin_percent: finding.and_then(Finding::margin_percent),
        forgone_percent: finding.and_then(|finding| finding.forgone_percent),
        simplified_from: finding.and_then(|it| Some(&it.simplified_from.as_ref()?.config)),
        reached_target: (finding.filter(|_| outcome.source != Source::Interrupted))
            .zip(file.search.target)
            .map(|(finding, target)| finding.best_metric <= file.oriented(target)),
        estimate: finding.and_then(|finding| estimates(file, finding)),
        workloads: finding.map(workloads_json).unwrap_or_default(),
        limits: finding
            .into_iter()
            .flat_map(Limited::all)
            .map(Limited::json)
            .collect(),
        trials: outcome.trials,
        failures: failures
            .map(|(kind, trials)| (kind, trials.len()))
            .collect(),
        outputs_compared: finding.is_some() && file.active_check().is_some(),
        warnings: finding.map_or(&[], |finding| &finding.notes),
        interrupted: outcome.source == Source::Interrupted,
    }
}

pub fn text(result: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(result).map_err(unwritable)
}

/// An object whose one field holds `items`.
pub fn list(field: &str, items: impl IntoIterator<Item: Serialize>) -> Result<String, Error> {
    text(&BTreeMap::from([(field, Vec::from_iter(items))]))
}
