//! The result of a compiler's own search.

use std::path::Path;

use tempfile::TempDir;
use tunewright_engine::Context;
use tunewright_engine::store::{Finding, Key};
use tunewright_program::Program;

use super::process::warn;
use super::{ClientError, SavedDesign, Verdict};

/// What a compiler's own search found.
#[derive(Debug)]
pub struct Tuned {
    pub(super) program: Program,
    pub(super) finding: Finding,
    pub(super) key: Key,
    pub(super) trials: usize,
    /// Kept for bundles.
    pub(super) _prepared: Option<TempDir>,
}

impl Tuned {
    /// The winner, which is the baseline unless the verdict is an improvement.
    pub fn design(&self) -> SavedDesign {
        SavedDesign::of(&self.finding.winner.design, Some(&self.finding))
    }

    /// How the best candidate did against the baseline.
    pub fn verdict(&self) -> Verdict {
        self.finding.verdict()
    }

    /// The gain, in percent of the baseline's metric.
    pub fn improvement_percent(&self) -> f64 {
        self.finding.improvement_percent()
    }

    /// The trials that this process ran. There are none if the winner was stored.
    pub fn trials(&self) -> usize {
        self.trials
    }

    /// Writes a trial, counted from 1, or else the winner, as a folder that reproduces it.
    pub fn bundle(&self, trial: Option<usize>, folder: &Path) -> Result<(), ClientError> {
        let bundled = self.program.bundle(
            (&self.finding, &self.key),
            trial,
            folder,
            &Context::new(None),
        );
        bundled.map_err(failed)?.iter().for_each(warn);
        Ok(())
    }

    /// All that the search recorded.
    #[doc(hidden)]
    pub fn finding(&self) -> &Finding {
        &self.finding
    }
}

pub(super) fn failed(error: impl ToString) -> ClientError {
    ClientError::Tuning(error.to_string())
}
