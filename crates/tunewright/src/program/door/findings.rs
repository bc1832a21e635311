//! What checking has shown about the baseline. It is kept on disk, for a run that resumes.

use std::fs;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// One wrong rival is only wrong. When this many agree, the baseline is as likely to be.
const RIVALS_TO_DOUBT_BASELINE: usize = 2;

#[derive(Default, Deserialize, Serialize)]
pub struct Findings {
    /// How the baseline differs from itself between runs, if it does.
    pub unrepeatable: Option<String>,
    /// What is added to the tolerance for that.
    pub spread: f64,
    /// It differs in a way that the mode cannot allow for.
    pub keeps_baseline: bool,
    /// Rivals whose output was compared with the baseline's.
    pub compared: usize,
    /// Those of them that were rejected, and agree with the first that was.
    pub dissenting: usize,
}

impl Findings {
    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        fs::write(path, serde_json::to_vec(self)?)
    }

    pub fn warnings(&self) -> Vec<String> {
        let unrepeatable = self.unrepeatable.as_ref().map(|how| {
            if self.keeps_baseline {
                format!(
                    "the baseline does not repeat itself, so it stays: {how}; keep times and \
                     unseeded random numbers out of the output, or give [check] its type and \
                     numerics = \"close\""
                )
            } else {
                let spread = self.spread;
                format!(
                    "the baseline does not repeat itself, so the tolerance is wider by \
                     {spread:.3e}: {how}"
                )
            }
        });
        let count = self.dissenting;
        let doubt = (count >= RIVALS_TO_DOUBT_BASELINE && count == self.compared).then(|| {
            format!(
                "all {count} other candidates agree with each other and not with the baseline, so \
                 the baseline may be the wrong one"
            )
        });
        unrepeatable.into_iter().chain(doubt).collect()
    }
}
