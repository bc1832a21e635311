//! A key's lock. It only spares duplicate work, so nothing may rely on it unless it is seen to hold.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::private::open_for_append;
use super::{Export, StoreError};

/// An attempt is lost only to a holder that lets go at the same moment.
const MAX_ATTEMPTS: usize = 8;

#[derive(Debug)]
pub(super) struct Lock {
    path: PathBuf,
    file: File,
    /// Why it keeps nobody out, if it does not.
    pub flaw: Option<String>,
}

impl Lock {
    /// `None` while someone else has it.
    pub fn try_new(path: PathBuf) -> Result<Option<Self>, StoreError> {
        for _ in 0..MAX_ATTEMPTS {
            let file = open_for_append(&path)?;
            let flaw = match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => Some(error.to_string()),
                Ok(()) if was_removed(&file, &path) => continue,
                Ok(()) => can_be_locked(&path).then(|| "they exclude nobody".to_owned()),
            };
            return Ok(Some(Self { path, file, flaw }));
        }
        Ok(None)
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

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // Closing is not enough: a forked child shares the lock and would keep it.
        let _ = self.file.unlock();
    }
}

/// The last holder may have removed the file after it was opened here.
fn was_removed(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(open), Ok(named)) => open.ino() != named.ino(),
        (_, Err(error)) => error.kind() == std::io::ErrorKind::NotFound,
        (Err(_), Ok(_)) => false,
    }
}

fn can_be_locked(path: &Path) -> bool {
    let again = File::options().append(true).open(path);
    !again.is_ok_and(|file| file.try_lock().is_err())
}
