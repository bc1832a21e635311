//! A candidate's folder: `{dir}`, and beside it the logs and what `[check]` keeps.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;
use tunewright::store::{Choice, digest};
use tunewright_core::Config;

use crate::tune_file::Stage;

const DIR: &str = "dir";
const BUILT_RESULTS: &str = "built-results";

#[derive(Default)]
pub struct Workspaces {
    /// Stands in where the store has no folder to offer.
    temporary: Mutex<Option<TempDir>>,
}

impl Workspaces {
    pub fn create(&self, choice: &Choice, root: Option<&Path>) -> io::Result<Workspace> {
        let create_in = |root: &Path| {
            Workspace::create(root, choice.config.clone(), Some(link_path(choice, root)))
        };
        // A store that has filled up, or become read-only, must not end the search.
        let in_store = root.and_then(|root| create_in(root).ok());
        in_store.map_or_else(|| create_in(&self.temporary_root()?), Ok)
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
    /// Named after the design, and leads to the folder once its build has passed the check.
    link: Option<PathBuf>,
}

impl Workspace {
    fn create(root: &Path, config: Config, link: Option<PathBuf>) -> io::Result<Self> {
        // Never a name that was used before: an orphan of a killed run may still write there.
        let folder = TempDir::with_prefix_in("trial-", root)?;
        fs::create_dir(folder.path().join(DIR))?;
        Ok(Self {
            config,
            folder: folder.keep(),
            link,
        })
    }

    /// An empty workspace for the same design, which a later run will not look for.
    pub fn spare(&self) -> io::Result<Self> {
        let root = self.folder.parent().unwrap_or(&self.folder);
        Self::create(root, self.config.clone(), None)
    }

    /// The workspace in which an interrupted run built and checked `choice`.
    pub fn find_built(choice: &Choice, root: &Path) -> Option<Self> {
        let link = link_path(choice, root);
        let found = Self {
            config: choice.config.clone(),
            folder: fs::read_link(&link).ok()?,
            link: Some(link),
        };
        found.dir().is_dir().then_some(found)
    }

    pub fn mark_checked(&self) {
        // Without the link, the worst that happens is a second build.
        if let Some(link) = &self.link {
            let _ = fs::remove_file(link);
            let _ = std::os::unix::fs::symlink(&self.folder, link);
        }
    }

    /// Notes that the build wrote result files itself, so that only another build renews them.
    pub fn mark_built_results(&self) -> io::Result<()> {
        fs::write(self.beside_dir(BUILT_RESULTS), "")
    }

    pub fn has_built_results(&self) -> bool {
        self.beside_dir(BUILT_RESULTS).exists()
    }

    pub fn dir(&self) -> PathBuf {
        self.folder.join(DIR)
    }

    pub fn log(&self, stage: Stage) -> PathBuf {
        self.folder.join(stage.name()).with_extension("log")
    }

    /// Holds the digest of the first run's output, once that has been judged.
    pub fn first_digest(&self) -> PathBuf {
        self.beside_dir("digest")
    }

    pub fn beside_dir(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn remove(self) {
        // What stays goes with the whole search's folder.
        let _ = self.link.map(fs::remove_file);
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn link_path(choice: &Choice, root: &Path) -> PathBuf {
    root.join(digest(choice.design.iter().map(ToString::to_string)))
}
