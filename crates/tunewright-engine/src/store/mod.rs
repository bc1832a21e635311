//! Winners on disk: one JSON record for each key, published atomically and read without locks.

mod atomic;
mod binaries;
mod dependency;
mod difference;
mod error;
mod export;
mod inventory;
mod key;
mod key_lock;
mod lock;
mod neighbours;
mod notes;
mod ownership;
mod preloaded;
mod private;
mod process;
mod publish;
mod reading;
mod record;
mod relatives;
mod scale;
mod shipping;
mod size;
mod survey;
mod variants;
mod verdict;

use std::path::{Path, PathBuf};

pub use atomic::replace as replace_file;
pub use binaries::{BinaryExport, BinaryFiles, FILES_FOLDER, INDEX_FILE, Noted, NotedBinary};
pub use dependency::{ABSENT, Dependency};
pub use difference::KeyDifference;
pub use error::StoreError;
pub use export::{Export, WINNERS_FILE};
pub use inventory::{Inventory, Stored, Unfinished};
pub(crate) use key::TIMED_UNDER;
pub use key::{Fields, Key};
pub use key_lock::KeyLock;
use lock::Lock;
pub use preloaded::Preloaded;
use private::{check_private, make_private, read_private};
use reading::read_record_in_place;
pub use record::{
    Choice, CutShort, FORMAT, Failure, FailureKind, Finding, FirstRuns, LimitResult, Record, Trial,
    WorkloadResult,
};
pub use scale::{Scale, Unit};
pub use shipping::Imported;
pub use size::Size;
pub use survey::Recent;
pub use verdict::Verdict;
pub(crate) use verdict::rank_by_estimate;

pub use crate::digest::{digest, digest_file};
use crate::files::path_in;

/// A folder of records. Making one touches no file.
#[derive(Clone, Debug, Default)]
pub struct Store {
    root: Option<PathBuf>,
    /// An export whose winners serve where the folder has none.
    winners_file: Option<PathBuf>,
    preloaded: Option<Preloaded>,
}

impl Store {
    /// The store in `root`, and behind it the file in `TUNEWRIGHT_WINNERS`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        // Children and later calls may run in another folder.
        let root = std::path::absolute(&root).unwrap_or(root);
        Self {
            root: Some(root),
            ..Self::without_folder()
        }
    }

    /// A store that has only `preloaded`, and cannot be written.
    pub fn in_memory(preloaded: Preloaded) -> Self {
        Self {
            preloaded: Some(preloaded),
            ..Self::default()
        }
    }

    fn without_folder() -> Self {
        let named = path_in("TUNEWRIGHT_WINNERS");
        Self {
            winners_file: named.and_then(|path| std::path::absolute(path).ok()),
            ..Self::default()
        }
    }

    /// The store in `TUNEWRIGHT_CACHE_DIR`, or else in the user's cache folder.
    pub fn from_env() -> Self {
        let caches = || {
            let named = path_in("XDG_CACHE_HOME").filter(|path| path.is_absolute());
            named.or_else(|| Some(std::env::home_dir()?.join(".cache")))
        };
        let root = path_in("TUNEWRIGHT_CACHE_DIR").or_else(|| Some(caches()?.join("tunewright")));
        root.map_or_else(Self::without_folder, Self::at)
    }

    /// Its folder.
    pub fn root(&self) -> Result<&Path, StoreError> {
        self.root.as_deref().ok_or(StoreError::NoFolder)
    }

    /// The record for `key`: one that was measured here, or else one that the user has vouched for.
    pub fn load(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        // A profiler should see the winner that runs without it.
        if let Some(Ok(Some(record))) = key.undisturbed().map(|key| self.load(&key)) {
            return Ok(Some(record));
        }
        if let Some(preloaded) = &self.preloaded {
            return Ok(preloaded.get(key));
        }
        match self.load_exactly(key) {
            Ok(Some(record)) if !record.imported => Ok(Some(record)),
            Ok(imported) => Ok(self.load_trusted(key)?.or(imported)),
            // A file of winners serves also where the folder cannot be used at all.
            Err(error) => match self.load_trusted(key) {
                Ok(Some(record)) => Ok(Some(record)),
                Err(graver @ StoreError::BadExport { .. }) => Err(graver),
                Ok(None) | Err(_) => Err(error),
            },
        }
    }

    fn load_exactly(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        read_record_in_place(&self.stem(key)?.with_extension("json"))
    }

    /// The right to search for `key`, or `None` while another process has it. A retune keeps its
    /// own journal, so that it starts afresh and can still be resumed.
    pub fn try_lock_key(&self, key: &Key, retune: bool) -> Result<Option<KeyLock>, StoreError> {
        let (_, stem) = self.prepare(key)?;
        let lock = Lock::try_new(stem.with_extension("lock"))?;
        lock.map(|lock| KeyLock::new(stem, retune, Some(lock)))
            .transpose()
    }

    /// A place beside the process that has the right to search for `key`, and is taking too long.
    pub fn share_key_lock(&self, key: &Key, retune: bool) -> Result<KeyLock, StoreError> {
        KeyLock::new(self.prepare(key)?.1, retune, None)
    }

    /// The path of the key's files, less their extension, in folders that can be trusted.
    fn stem(&self, key: &Key) -> Result<PathBuf, StoreError> {
        let root = self.root()?;
        let folder = root.join(key::folder_name(&key.name));
        check_private(root)?;
        check_private(&folder)?;
        Ok(folder.join(key.id()))
    }

    /// Makes the key's folder, and gives it with [`Store::stem`].
    fn prepare(&self, key: &Key) -> Result<(PathBuf, PathBuf), StoreError> {
        let mut folder = self.stem(key)?;
        folder.pop();
        make_private(&folder)?;
        // Looked at again, since someone else may have made the folder in between.
        Ok((folder, self.stem(key)?))
    }
}
