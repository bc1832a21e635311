//! How a tuning ended, and what the user is told of it.

use tunewright_engine::{Source, TuneError};
use tunewright_kernel::{Served, SettingsHint};

use crate::stats::Counter;

pub enum TuningEnd {
    Served(Box<Served>),
    /// No config builds.
    Unbuildable,
    OutOfMemory,
    /// It was stopped, and a later one goes on from its journal.
    CutShort,
    Failed(String),
}

/// The ending, the warnings, and the notes that are worth logging.
pub type TuningReport = (TuningEnd, Vec<String>, Vec<String>);

pub fn report(
    ended: Result<Result<Served, TuneError>, String>,
    hint: &SettingsHint,
    (mut warnings, mut notes): (Vec<String>, Vec<String>),
) -> TuningReport {
    let ending = match ended {
        Ok(Ok(served)) => {
            match (served.source, &served.finding) {
                _ if served.was_known => {}
                (Source::Search, Some(finding)) => {
                    Counter::Tunings.bump();
                    let forgone = finding.forgone_percent.filter(|percent| *percent > 0.0);
                    notes.extend(
                        forgone.map(|share| format!("exact mode gave up {share:.1}% of the time")),
                    );
                    notes.extend(finding.notes.iter().cloned());
                }
                (Source::Store, _) => Counter::DiskHits.bump(),
                _ => {}
            }
            TuningEnd::Served(Box::new(served))
        }
        Ok(Err(TuneError::Baseline { failure, .. })) if failure.is_unbuildable() => {
            notes.push(format!("no config builds: {}", failure.reason));
            TuningEnd::Unbuildable
        }
        Ok(Err(error)) => {
            let advice = match &error {
                TuneError::Baseline { failure, .. } => hint.advice(failure),
                _ => String::new(),
            };
            let stop = if advice.is_empty() { "" } else { "." };
            warnings.push(format!("{error}; the baseline is used{stop}{advice}"));
            match error {
                TuneError::OutOfMemory => TuningEnd::OutOfMemory,
                _ => TuningEnd::Failed(error.to_string()),
            }
        }
        Err(panic) => {
            warnings.push(format!("tuning {panic}; the baseline is used"));
            TuningEnd::Failed(panic)
        }
    };
    (ending, warnings, notes)
}
