//! What the user sees: progress on standard error, and results on standard output.

pub mod json;
mod number;
pub mod progress;
pub mod summary;
pub mod terminal;

use std::collections::BTreeMap;

use tunewright::store::{FailureKind, Finding, Trial};

/// The failed trials, by reason.
fn failures(finding: &Finding) -> BTreeMap<FailureKind, Vec<&Trial>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for trial in &finding.trials {
        if let Some(failure) = &trial.failure {
            groups.entry(failure.kind).or_default().push(trial);
        }
    }
    groups
}
