//! What the user sees: progress on standard error, and results on standard output.

pub mod beside;
pub mod columns;
pub mod json;
pub mod number;
pub(crate) mod printable;
pub mod progress;
pub mod record;
pub mod summary;
pub mod terminal;
pub mod tree;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use tunewright_core::space::describe;
use tunewright_engine::store::{Choice, Failure, FailureKind, Finding, Trial};

use crate::tune_file::TuneFile;

/// A design on one line, by what it has that `other` has not.
fn departures(file: &TuneFile, choice: &Choice, other: Option<&Choice>) -> String {
    let mut config = choice.config.clone();
    // With one parameter, there is no other to leave out.
    if let Some(other) = other.filter(|_| file.parameters.len() != 1) {
        config.retain(|point, plan| other.config.get(point) != Some(plan));
    }
    match config.is_empty() {
        true if file.space.grows() => "the defaults".to_owned(),
        true => "the baseline".to_owned(),
        false => describe(&config),
    }
}

/// How the estimates of a search compare with its measurements.
struct Screening<'a> {
    /// The trial with the best estimate.
    pick: &'a Trial,
    winner: &'a Trial,
    /// The winner's place by its estimate, from 1.
    winner_rank: usize,
    /// The distinct products that have an estimate, and those of them that were run.
    estimated: usize,
    measured: usize,
}

fn screening(finding: &Finding) -> Option<Screening<'_>> {
    let ranked = finding.by_estimate();
    let winner = finding.trial(&finding.winner.design)?;
    let built = winner.same_as.as_ref().unwrap_or(&winner.choice.design);
    let place = ranked.iter().position(|it| it.choice.design == *built)?;
    let was_run = |trial: &&&Trial| !trial.samples.is_empty() || trial.failure.is_some();
    Some(Screening {
        pick: ranked[0],
        winner: ranked[place],
        winner_rank: place + 1,
        estimated: ranked.len(),
        measured: ranked.iter().filter(was_run).count(),
    })
}

#[derive(Clone, Copy)]
pub struct FailedTrial<'a> {
    /// From 1.
    pub number: usize,
    pub trial: &'a Trial,
    pub failure: &'a Failure,
}

pub fn failures(finding: &Finding) -> BTreeMap<FailureKind, Vec<FailedTrial<'_>>> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (number, trial) in (1..).zip(&finding.trials) {
        if let Some(failure) = &trial.failure {
            let alike = kinds.entry(failure.kind).or_default();
            alike.push(FailedTrial {
                number,
                trial,
                failure,
            });
        }
    }
    kinds
}

/// Reasons that differ only in their numbers are one. The commonest comes first, then the earliest.
pub fn by_reason<'a>(failed: &[FailedTrial<'a>]) -> Vec<Vec<FailedTrial<'a>>> {
    let words = |it: &FailedTrial| it.failure.reason.replace(|c: char| c.is_ascii_digit(), "");
    let groups = failed.iter().copied().into_group_map_by(words);
    let order = |alike: &Vec<FailedTrial>| (Reverse(alike.len()), alike[0].number);
    groups.into_values().sorted_by_key(order).collect()
}
