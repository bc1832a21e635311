//! Taking turns on a device, among all processes that share a temporary folder.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tunewright_engine::host::open_for_locking;
use tunewright_engine::store::digest;

const POLL: Duration = Duration::from_millis(2);

/// Lasts until it is dropped. Where no lock can be had, it keeps nobody out.
///
/// It is not a `DeviceLock`, since the command that runs in a turn may take that to tune a kernel.
pub struct Turn(Option<(File, PathBuf)>);

impl Turn {
    /// Waits for a turn on `device`, for as long as `has_patience` says, given the time so far.
    /// Turns that are `shared` keep out only those that are not.
    pub fn take(
        device: &[&str],
        shared: bool,
        mut has_patience: impl FnMut(Duration) -> bool,
    ) -> Option<Self> {
        let began = Instant::now();
        let mut wait_for = |kind: &str, shared| loop {
            let name = format!("tunewright-{kind}-{}.lock", digest(device));
            if let Some(turn) = Self::try_take(std::env::temp_dir().join(name), shared) {
                return Some(turn);
            }
            has_patience(began.elapsed()).then_some(())?;
            std::thread::sleep(POLL);
        };
        // Without a queue, whoever has the turn would take it again before anyone else looked.
        let _next_in_line = wait_for("queue", false)?;
        wait_for("turn", shared)
    }

    fn try_take(path: PathBuf, shared: bool) -> Option<Self> {
        let Ok(file) = open_for_locking(&path) else {
            return Some(Self(None));
        };
        let locked = match shared {
            true => file.try_lock_shared(),
            false => file.try_lock(),
        };
        match locked {
            Ok(()) => is_at(&file, &path).then(|| Self(Some((file, path)))),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Error(_)) => Some(Self(None)),
        }
    }
}

/// The last holder may have removed the file after it was opened here.
fn is_at(file: &File, path: &PathBuf) -> bool {
    let (open, named) = (file.metadata(), fs::metadata(path));
    open.is_ok_and(|open| named.is_ok_and(|named| open.ino() == named.ino()))
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((file, path)) = &self.0 {
            if file.try_lock().is_ok() && is_at(file, path) {
                let _ = fs::remove_file(path);
            }
            // Closing is not enough: a forked child shares the lock and would keep it.
            let _ = file.unlock();
        }
    }
}
