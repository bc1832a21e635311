//! Counts the processes that are compiling on the same cores, so that each takes its share.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use tunewright_engine::store::digest;

const MAX_SLOTS: usize = 1024;

/// A lock on one of a row of files. It goes when its process does.
pub struct CoreShare {
    row: PathBuf,
    slot: Option<File>,
}

impl CoreShare {
    pub fn new() -> Self {
        // Ranks that are pinned to cores of their own take nothing from each other.
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status
            .lines()
            .filter(|line| line.starts_with("Cpus_allowed:"));
        // SAFETY: it takes nothing and cannot fail.
        let user = unsafe { libc::getuid() };
        let name = format!("tunewright-cores-{user}-{}", digest(cores));
        let mut share = Self {
            row: std::env::temp_dir().join(name),
            slot: None,
        };
        let slot = share.slots(true).find(|slot| !is_held(slot.try_lock()));
        share.slot = slot;
        share
    }

    /// How many are present, this one included.
    pub fn count(&self) -> usize {
        let is_taken = |slot: &File| {
            let held = is_held(slot.try_lock_shared());
            let _ = slot.unlock();
            held
        };
        self.slots(false).filter(is_taken).count().max(1)
    }

    fn slots(&self, create: bool) -> impl Iterator<Item = File> {
        (0..MAX_SLOTS).map_while(move |number| {
            let mut options = OpenOptions::new();
            options.read(true).write(true).create(create).mode(0o600);
            options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
            options
                .open(self.row.with_extension(number.to_string()))
                .ok()
        })
    }
}

fn is_held(attempt: Result<(), TryLockError>) -> bool {
    matches!(attempt, Err(TryLockError::WouldBlock))
}

impl Drop for CoreShare {
    fn drop(&mut self) {
        // Closing is not enough: a forked child shares the lock and would keep it.
        let _ = self.slot.as_ref().map(File::unlock);
    }
}
