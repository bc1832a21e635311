//! A candidate's folder: `{dir}`, and beside it the logs and the baseline's reference output.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;
use tunewright::store::{Choice, digest};
use tunewright_core::Config;

use crate::tune_file::Stage;

#[derive(Default)]
pub struct Workspaces {
    /// Stands in where the store has no folder to offer.
    temporary: Mutex<Option<TempDir>>,
}

impl Workspaces {
    pub fn create(&self, choice: &Choice, root: Option<&Path>) -> io::Result<Workspace> {
        let root = root.map_or_else(|| self.temporary_root(), |root| Ok(root.to_owned()))?;
        // Never a name that was used before: an orphan of a killed run may still write there.
        let folder = tempfile::Builder::new()
            .prefix("trial-")
            .tempdir_in(&root)?;
        let workspace = Workspace::at(folder.keep(), choice, &root);
        fs::create_dir(workspace.dir())?;
        Ok(workspace)
    }

    fn temporary_root(&self) -> io::Result<PathBuf> {
        let mut slot = self
            .temporary
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let folder = match slot.take() {
            Some(folder) => folder,
            None => TempDir::with_prefix("tunewright-")?,
        };
        Ok(slot.insert(folder).path().to_owned())
    }
}

pub struct Workspace {
    pub config: Config,
    folder: PathBuf,
    /// Named after the design, and leads to the folder once its build is complete.
    link: PathBuf,
}

impl Workspace {
    fn at(folder: PathBuf, choice: &Choice, root: &Path) -> Self {
        Self {
            config: choice.config.clone(),
            folder,
            link: link_path(choice, root),
        }
    }

    /// The workspace in which an interrupted run built `choice`.
    pub fn find_built(choice: &Choice, root: &Path) -> Option<Self> {
        let folder = fs::read_link(link_path(choice, root)).ok()?;
        Some(Self::at(folder, choice, root)).filter(|found| found.dir().is_dir())
    }

    pub fn mark_built(&self) {
        // Without the link, the worst that happens is a second build.
        let _ = fs::remove_file(&self.link);
        let _ = std::os::unix::fs::symlink(&self.folder, &self.link);
    }

    pub fn dir(&self) -> PathBuf {
        self.folder.join("dir")
    }

    pub fn log(&self, stage: Stage) -> PathBuf {
        self.folder.join(stage.name()).with_extension("log")
    }

    pub fn reference(&self) -> PathBuf {
        self.folder.join("reference")
    }

    pub fn remove(self) {
        // What stays goes with the whole search's folder.
        let _ = fs::remove_file(&self.link);
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn link_path(choice: &Choice, root: &Path) -> PathBuf {
    root.join(digest(choice.design.iter().map(ToString::to_string)))
}
