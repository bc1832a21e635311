//! What the user sees: progress on standard error, and results on standard output.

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

use tunewright_core::space::describe;
use tunewright_engine::store::{Choice, FailureKind, Finding, Trial};

use crate::tune_file::TuneFile;

/// A design on one line. A tree's may have hundreds of points, so only its departures are shown.
fn departures(file: &TuneFile, choice: &Choice, baseline: Option<&Choice>) -> String {
    let mut config = choice.config.clone();
    if let Some(baseline) = baseline.filter(|_| file.space.grows()) {
        config.retain(|point, plan| baseline.config.get(point) != Some(plan));
    }
    if config.is_empty() {
        return "the defaults".to_owned();
    }
    describe(&config)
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
    let place = ranked
        .iter()
        .position(|trial| trial.choice.design == finding.winner.design)?;
    let was_run = |trial: &&&Trial| !trial.samples.is_empty() || trial.failure.is_some();
    Some(Screening {
        pick: ranked[0],
        winner: ranked[place],
        winner_rank: place + 1,
        estimated: ranked.len(),
        measured: ranked.iter().filter(was_run).count(),
    })
}

/// The failed trials, by kind.
pub fn failures(finding: &Finding) -> BTreeMap<FailureKind, Vec<&Trial>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for trial in &finding.trials {
        if let Some(failure) = &trial.failure {
            groups.entry(failure.kind).or_default().push(trial);
        }
    }
    groups
}

/// Reasons that differ only in their numbers are one. The commonest comes first, then the earliest.
pub fn by_reason<T: Copy>(failed: &[T], reason: impl Fn(&T) -> &str) -> Vec<Vec<T>> {
    let mut groups: BTreeMap<String, (usize, Vec<T>)> = BTreeMap::new();
    for (place, it) in failed.iter().enumerate() {
        let words = reason(it).replace(|c: char| c.is_ascii_digit(), "");
        let (_, alike) = groups.entry(words).or_insert((place, Vec::new()));
        alike.push(*it);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|(first, alike)| (Reverse(alike.len()), *first));
    groups.into_iter().map(|(_, alike)| alike).collect()
}
