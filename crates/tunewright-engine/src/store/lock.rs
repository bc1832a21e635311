//! A key's lock. It only spares duplicate work, so nothing may rely on it unless it is seen to hold.

use std::fs::{self, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::private::open_for_append;
use super::{Export, StoreError};
use crate::lock::FileLock;

#[derive(Debug)]
pub(super) struct Lock {
    _held: Option<FileLock>,
    /// Why it keeps nobody out, if it does not.
    pub flaw: Option<String>,
}

impl Lock {
    /// `None` while someone else has it.
    pub fn try_new(path: PathBuf) -> Result<Option<Self>, StoreError> {
        let (_held, flaw) = match FileLock::temporary(open_for_append(&path)?, &path, false) {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => {
                let _ = fs::remove_file(&path);
                (None, Some(error.to_string()))
            }
            Ok(held) => (
                Some(held),
                (!FileLock::is_held(&path)).then(|| "they exclude nobody".to_owned()),
            ),
        };
        Ok(Some(Self { _held, flaw }))
    }
}

impl Export {
    /// Runs `update` while no other process does so for the file at `path`. Where the file system
    /// has no locks, `update` is told why.
    pub fn exclusively<T>(
        path: &Path,
        update: impl FnOnce(Option<&str>) -> T,
    ) -> Result<T, StoreError> {
        const POLL: Duration = Duration::from_millis(10);
        // The file itself is replaced, and a lock on it would go with the old one.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let name = path.file_name().unwrap_or_default().display();
        let beside = path.with_file_name(format!(".{name}.tunewright-lock"));
        loop {
            if let Some(lock) = Lock::try_new(beside.clone())? {
                return Ok(update(lock.flaw.as_deref()));
            }
            std::thread::sleep(POLL);
        }
    }
}
