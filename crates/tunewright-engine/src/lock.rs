//! Locks between processes. They only spare work and noise, and not every file system has them.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::fs::{Access, OFlags};

use crate::digest::digest;

/// A lock on a file, until it is dropped or its process ends.
#[derive(Debug)]
pub struct FileLock {
    file: File,
    /// Where the file is, if it exists only to be locked.
    temporary: Option<PathBuf>,
}

impl FileLock {
    /// Locks `file`, without waiting. A `shared` lock keeps out only those that are not.
    pub fn on(file: File, shared: bool) -> Result<Self, TryLockError> {
        match shared {
            true => file.try_lock_shared(),
            false => file.try_lock(),
        }?;
        let temporary = None;
        Ok(Self { file, temporary })
    }

    /// The same, for a `file` at `path` that goes with its last holder.
    pub fn temporary(file: File, path: &Path, shared: bool) -> Result<Self, TryLockError> {
        let mut lock = Self::on(file, shared)?;
        // The last holder may have removed the file after it was opened here.
        if !is_at(&lock.file, path) {
            return Err(TryLockError::WouldBlock);
        }
        lock.temporary = Some(path.to_owned());
        Ok(lock)
    }

    /// Whether someone has a lock on the file at `path` that is not shared.
    pub fn is_held(path: &Path) -> bool {
        let attempt = File::open(path).map(|file| Self::on(file, true));
        matches!(attempt, Ok(Err(TryLockError::WouldBlock)))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if let Some(path) = &self.temporary
            && self.file.try_lock().is_ok()
            && is_at(&self.file, path)
        {
            let _ = fs::remove_file(path);
        }
        // Closing is not enough: a forked child shares the lock and would keep it.
        let _ = self.file.unlock();
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let (open, named) = (file.metadata(), path.metadata());
    open.is_ok_and(|open| named.is_ok_and(|named| open.ino() == named.ino()))
}

/// Opens or makes a file in a folder of all users. Locking needs only to read it.
pub fn open_shared(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
    let mut making = options.clone();
    making.write(true).create_new(true).mode(0o644);
    loop {
        match options.open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => return opened,
        }
        match making.open(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made,
        }
    }
}

/// What `statfs` calls NFS, Lustre, GPFS, BeeGFS, Ceph, Weka, PanFS, AFS, CIFS, SMB2, 9P and FUSE.
const REMOTE_FILE_SYSTEMS: [u32; 12] = [
    0x6969,
    0x0bd0_0bd0,
    0x4750_4653,
    0x1983_0326,
    0x00c3_6400,
    0x1803_1977,
    0xaad7_aaea,
    0x5346_414f,
    0xff53_4d42,
    0xfe53_4d42,
    0x0102_1997,
    0x6573_5546,
];

/// Where this machine's processes lock what they share: the temporary folder, if that is local.
/// On NFS a file that is only read cannot be locked, and other machines would meet the same files.
pub fn local_folder() -> PathBuf {
    let kind = |folder: &Path| Some(rustix::fs::statfs(folder).ok()?.f_type as u32);
    first_local(std::env::temp_dir(), kind)
}

fn first_local(temporary: PathBuf, kind: impl Fn(&Path) -> Option<u32>) -> PathBuf {
    let is_local = |folder: &&Path| {
        kind(folder).is_some_and(|kind| !REMOTE_FILE_SYSTEMS.contains(&kind))
            && rustix::fs::access(*folder, Access::WRITE_OK).is_ok()
    };
    let folders = [&temporary, Path::new("/tmp"), Path::new("/dev/shm")];
    let found = folders.into_iter().find(is_local);
    found.unwrap_or(&temporary).to_owned()
}

/// Keeps others who share the [`local_folder`] off a device. Where no lock can be had, it keeps
/// nobody out.
#[derive(Debug)]
pub struct DeviceLock {
    _lock: Option<FileLock>,
}

impl DeviceLock {
    /// A holder that is stuck must not stall the others for good.
    const MAX_WAIT: Duration = Duration::from_secs(60);
    const POLL: Duration = Duration::from_micros(500);

    /// For a moment's measuring on the GPU called `uuid`. Its file stays, as it is taken very often.
    pub fn acquire(uuid: &str) -> Self {
        Self::acquire_within(uuid, Self::MAX_WAIT).unwrap_or(Self { _lock: None })
    }

    /// The same, or `None` if another holds it for longer than `limit`.
    pub fn acquire_within(uuid: &str, limit: Duration) -> Option<Self> {
        let lock = |file, _: &Path| FileLock::on(file, false);
        Self::wait_for(("gpu", &[uuid]), lock, |waited| waited < limit)
    }

    /// For a whole command, which may itself [acquire](Self::acquire) its GPU. Waits for as long as
    /// `keeps_waiting` says, given the time so far.
    pub fn reserve(
        device: &[&str],
        shared: bool,
        mut keeps_waiting: impl FnMut(Duration) -> bool,
    ) -> Option<Self> {
        let began = Instant::now();
        let mut wait_for = |kind, shared| {
            let lock = |file, path: &Path| FileLock::temporary(file, path, shared);
            Self::wait_for((kind, device), lock, |_| keeps_waiting(began.elapsed()))
        };
        // Without a queue, the holder would take the lock again before anyone else looked.
        let _next_in_line = wait_for("queue", false)?;
        wait_for("turn", shared)
    }

    fn wait_for(
        (kind, device): (&str, &[&str]),
        lock: impl Fn(File, &Path) -> Result<FileLock, TryLockError>,
        mut keeps_waiting: impl FnMut(Duration) -> bool,
    ) -> Option<Self> {
        let path = local_folder().join(format!("tunewright-{kind}-{}.lock", digest(device)));
        let began = Instant::now();
        loop {
            match open_shared(&path)
                .map_err(TryLockError::Error)
                .and_then(|file| lock(file, &path))
            {
                Err(TryLockError::WouldBlock) => keeps_waiting(began.elapsed()).then_some(())?,
                locked => return Some(Self { _lock: locked.ok() }),
            }
            std::thread::sleep(Self::POLL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locks_leave_a_temporary_folder_that_is_remote_or_missing() {
        const NFS: u32 = 0x6969;
        const EXT4: u32 = 0xef53;
        let folder = tempfile::tempdir().unwrap();
        let (own, tmp) = (folder.path(), Path::new("/tmp"));
        let with_remote = |remote: &[&Path]| {
            let kind = |path: &Path| Some(if remote.contains(&path) { NFS } else { EXT4 });
            first_local(own.to_owned(), kind)
        };
        assert_eq!(with_remote(&[]), own);
        assert_eq!(with_remote(&[own]), tmp);
        assert_ne!(with_remote(&[own, tmp]), tmp);
        assert_eq!(first_local(own.join("gone"), |_| Some(EXT4)), tmp);
    }

    #[test]
    fn a_gpu_is_held_by_one_at_a_time_and_another_gpu_is_free() {
        let uuid = |card| format!("test card {card}");
        let (sender, acquired) = std::sync::mpsc::channel();
        let held = DeviceLock::acquire(&uuid(0));
        for card in [0, 1] {
            let sender = sender.clone();
            // Each opens the file anew, so threads exclude each other as processes do.
            std::thread::spawn(move || {
                let _held = DeviceLock::acquire(&uuid(card));
                sender.send(card).unwrap();
            });
        }
        assert_eq!(acquired.recv(), Ok(1));
        assert!(acquired.recv_timeout(Duration::from_millis(100)).is_err());
        drop(held);
        assert_eq!(acquired.recv_timeout(DeviceLock::MAX_WAIT / 2), Ok(0));
    }
}
