//! Files that appear whole or not at all, and leave nothing behind when their writer is killed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::process::{Resource, getrlimit};
use tempfile::NamedTempFile;

use super::process::{Process, files_of_kind};
use crate::files::entries;

const TEMPORARY: &str = ".tmp";

/// Fails with `AlreadyExists` if `path` is taken.
pub(super) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(created) = create_from_unnamed(path, bytes) {
        return created;
    }
    named(path, bytes)?.persist_noclobber(path)?;
    Ok(())
}

/// Puts `bytes` at `path`, in place of any file there.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    named(path, bytes)?.persist(path)?;
    Ok(())
}

/// Whether this write to `folder` should sweep it. A large folder is swept seldom, so that filling
/// it takes time in proportion to its size.
pub(super) fn is_sweep_due(folder: &Path) -> bool {
    const FILES_PER_SKIPPED_SWEEP: usize = 16;
    thread_local!(static SKIPS: RefCell<HashMap<PathBuf, usize>> = RefCell::default());
    SKIPS.with_borrow_mut(|skips| {
        let skips = skips.entry(folder.to_owned()).or_default();
        let is_due = *skips == 0;
        *skips = match is_due {
            true => entries(folder).count() / FILES_PER_SKIPPED_SWEEP,
            false => *skips - 1,
        };
        is_due
    })
}

/// Removes the temporary files of writers that were killed.
pub(super) fn sweep(folder: &Path) {
    for file in files_of_kind(folder, TEMPORARY) {
        if Process::maker_of(&file).is_some() && Process::current().outlived_maker_of(&file, false)
        {
            // One that stays is met again by the next writer.
            let _ = fs::remove_file(file);
        }
    }
}

/// Fails where writing would, since a write past `ulimit -f` ends the process with a signal.
pub(super) fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    if let Some(limit) = getrlimit(Resource::Fsize).current
        && file.metadata()?.len() + bytes.len() as u64 > limit
    {
        return Err(rustix::io::Errno::FBIG.into());
    }
    file.write_all(bytes)
}

/// `None` where the file system cannot make a file with no name, or cannot give it one.
#[cfg(target_os = "linux")]
fn create_from_unnamed(path: &Path, bytes: &[u8]) -> Option<io::Result<()>> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let mode = Mode::from_raw_mode(super::private::FILE_MODE);
    let file = File::from(open(path.parent()?, flags, mode).ok()?);
    if let Err(error) = fill(&file, bytes) {
        return Some(Err(error));
    }
    let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
    match linkat(CWD, unnamed, CWD, path, AtFlags::SYMLINK_FOLLOW) {
        Err(error) if error != rustix::io::Errno::EXIST => None,
        linked => Some(linked.map_err(Into::into)),
    }
}

fn named(beside: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let prefix = Process::current().prefix(TEMPORARY);
    let file = NamedTempFile::with_prefix_in(prefix, beside.parent().unwrap_or(beside))?;
    fill(file.as_file(), bytes)?;
    Ok(file)
}

fn fill(file: &File, bytes: &[u8]) -> io::Result<()> {
    append(file, bytes)?;
    file.sync_data()
}
