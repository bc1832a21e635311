//! What checking has shown about the baseline. It is kept on disk, for a run that resumes.

use std::path::Path;
use std::{fs, io};

use tunewright_core::check::Checker;

pub fn load(path: &Path) -> Option<Checker> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn save(checker: &Checker, path: &Path) -> io::Result<()> {
    fs::write(path, serde_json::to_vec(checker)?)
}

pub fn warnings(checker: &Checker) -> Vec<String> {
    let unrepeatable = checker.unrepeatable().map(|how| {
        if checker.keeps_baseline() {
            format!(
                "the baseline does not repeat itself, so it stays: {how}; keep times and \
                 unseeded random numbers out of the output, or give [check] its type and \
                 numerics = \"close\""
            )
        } else {
            let spread = checker.spread();
            format!(
                "the baseline does not repeat itself, so each number that changes has a wider \
                 tolerance, by up to {spread:.3e}: {how}"
            )
        }
    });
    let doubt = checker.doubt("candidates");
    unrepeatable.into_iter().chain(doubt).collect()
}
