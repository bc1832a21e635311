//! The rule that nobody but the user can have written what the store believes.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::OFlags;

use super::error::{MAX_RECORD, StoreError, failed_to};

pub(super) const FILE_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;

const USE_YOUR_OWN: &str = "set TUNEWRIGHT_CACHE_DIR to a folder of your own, and share winners with `tunewright cache export`";

pub(super) fn make_private(folder: &Path) -> Result<(), StoreError> {
    let made = DirBuilder::new()
        .recursive(true)
        .mode(FOLDER_MODE)
        .create(folder);
    made.map_err(failed_to("create", folder))
}

/// Passes a folder that is not there yet.
pub(super) fn check_private(folder: &Path) -> Result<(), StoreError> {
    // With a trailing slash, a link would be followed unseen.
    let path: PathBuf = folder.components().collect();
    let flaw = path.symlink_metadata().and_then(|found| {
        if !found.is_symlink() {
            Ok(flaw(&found))
        } else if is_own(&found) || found.uid() == 0 {
            fs::metadata(&path).map(|target| flaw(&target))
        } else {
            Ok(Some(("it is another user's link", USE_YOUR_OWN)))
        }
    });
    match flaw {
        Ok(Some((why, cure))) => Err(StoreError::Untrusted { path, why, cure }),
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(failed_to("read", folder)(error))
        }
        Ok(None) | Err(_) => Ok(()),
    }
}

/// The contents of a plain file of the user's, or `None` if nothing is there.
pub(super) fn read_private(path: &Path) -> Result<Option<Vec<u8>>, StoreError> {
    let file = match without_waiting().read(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(failed_to("read", path))?,
    };
    let damaged = |why| StoreError::Damaged {
        path: path.to_owned(),
        why,
    };
    // Asked of the open file, which cannot be swapped for another any more.
    let found = file.metadata().map_err(failed_to("read", path))?;
    if !found.is_file() || found.len() > MAX_RECORD {
        let why = format!("it is not a file of at most {MAX_RECORD} bytes");
        return Err(damaged(why));
    }
    if let Some((why, _)) = flaw(&found) {
        return Err(damaged(why.to_owned()));
    }
    let mut bytes = Vec::new();
    let read = file.take(MAX_RECORD).read_to_end(&mut bytes);
    read.map(|_| Some(bytes)).map_err(failed_to("read", path))
}

pub(super) fn open_for_append(path: &Path) -> Result<File, StoreError> {
    let opened = without_waiting().create(true).append(true).open(path);
    opened.map_err(failed_to("write", path))
}

/// Opening a pipe would otherwise wait for ever.
fn without_waiting() -> OpenOptions {
    let mut options = OpenOptions::new();
    options
        .mode(FILE_MODE)
        .custom_flags(OFlags::NONBLOCK.bits() as i32);
    options
}

fn is_own(found: &Metadata) -> bool {
    found.uid() == rustix::process::geteuid().as_raw()
}

/// What is wrong, and its cure.
fn flaw(found: &Metadata) -> Option<(&'static str, &'static str)> {
    if !is_own(found) {
        return Some(("it belongs to another user", USE_YOUR_OWN));
    }
    (found.mode() & WRITABLE_BY_OTHERS != 0)
        .then_some(("other users can write to it", "run `chmod 700` on it"))
}
