//! A key's lock. It only spares duplicate work, so nothing may rely on it unless it is seen to hold.

use std::fs;
use std::fs::TryLockError;
use std::path::PathBuf;

use super::error::StoreError;
use super::private::open_for_append;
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
