//! Tells whether two candidates built the same thing, which then needs measuring only once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tunewright_engine::store::{digest, digest_file};

use super::{Commands, Workspace};
use crate::{Substitutions, Template};

impl Commands<'_> {
    /// A digest of what was built, and of how it is run and checked. `None` where that is in doubt.
    pub(super) fn product(&self, workspace: &Workspace) -> Option<String> {
        let (file, run) = (self.file, self.file.run.as_ref()?);
        let locate = |template: &Template| self.path(template, workspace);
        let mut parts = Vec::new();
        if file.product.is_empty() {
            self.schedule.ahead?;
            let estimates: Vec<PathBuf> = file.estimate_files().map(locate).collect();
            gather(&workspace.dir(), &estimates, &mut parts)?;
            // A build that leaves nothing here has left it elsewhere.
            parts.get(PARTS_OF_AN_EMPTY_FOLDER)?;
        } else {
            let results = file
                .results()
                .filter(|result| result.uses_dir())
                .map(locate);
            for path in file
                .product
                .iter()
                .map(locate)
                .chain(results.filter(|path| path.exists()))
            {
                gather(&path, &[], &mut parts)?;
            }
        }
        let substitutions = Substitutions::shown(&workspace.choice.config, "{dir}");
        let steps = [run].into_iter().chain(file.check_command());
        parts.extend(steps.map(|step| step.spelling(&workspace.choice.config)));
        for path in file.sized().map(locate).filter(|path| path.exists()) {
            gather(&path, &[], &mut parts)?;
        }
        parts.extend(
            file.results()
                .chain(file.sized())
                .map(|result| format!("{:?}", result.expand(substitutions))),
        );
        Some(digest(parts))
    }
}

/// Its mode, and the mark at its end.
const PARTS_OF_AN_EMPTY_FOLDER: usize = 2;

/// Adds all that a run could see of `path`, but for times.
pub(super) fn gather(path: &Path, passed_over: &[PathBuf], parts: &mut Vec<String>) -> Option<()> {
    let found = path.symlink_metadata().ok()?;
    parts.push(found.permissions().mode().to_string());
    if found.is_symlink() {
        parts.push(format!("{:?}", fs::read_link(path).ok()?));
    }
    if path.is_file() {
        parts.push(digest_file(path).ok()?);
    } else if found.is_dir() {
        let entries = fs::read_dir(path)
            .ok()?
            .map(|entry| Some(entry.ok()?.path()));
        let mut entries: Vec<PathBuf> = entries.collect::<Option<_>>()?;
        entries.sort();
        for entry in entries.iter().filter(|entry| !passed_over.contains(entry)) {
            parts.push(format!("{:?}", entry.file_name()));
            gather(entry, passed_over, parts)?;
        }
        parts.push("/".to_owned());
    }
    Some(())
}
