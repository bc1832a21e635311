//! A file that a command must write anew, so that an old one is never taken for its result.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tunewright_core::Config;

use crate::compare::bytes;
use crate::{Filling, Program};

/// Ends the name of an old file while a command runs.
const ASIDE: &str = ".tunewright-old";

/// Ends the name of what was found in an old file's place after a kill.
const DISPLACED: &str = ".tunewright-new";

/// An old file, moved out of a command's way. Dropping this puts it back, in place of what the
/// command wrote.
pub struct SetAside {
    path: PathBuf,
    /// Locked, which tells other processes that this one will put it back.
    file: Option<File>,
}

impl SetAside {
    /// `None` if there is no old file.
    pub fn new(path: &Path) -> io::Result<Option<Self>> {
        recover(path)?;
        match path.symlink_metadata() {
            Err(_) => return Ok(None),
            Ok(found) if !found.is_file() => {
                return Err(io::Error::other("it is not a plain file"));
            }
            Ok(_) => {}
        }
        if with_suffix(path, ASIDE).exists() {
            return Err(io::Error::other(
                "another search writes it too; have the command write it into {dir}",
            ));
        }
        // Not every file system has locks.
        let file = File::open(path).ok().filter(|file| file.try_lock().is_ok());
        fs::rename(path, with_suffix(path, ASIDE))?;
        let path = path.to_owned();
        Ok(Some(Self { path, file }))
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // If this fails, the next run recovers it.
        let _ = fs::rename(with_suffix(&self.path, ASIDE), &self.path);
        // A child that is just being started would keep the lock.
        let _ = self.file.as_ref().map(File::unlock);
    }
}

/// Puts back what a killed run had moved away from `path`.
fn recover(path: &Path) -> io::Result<()> {
    let aside = with_suffix(path, ASIDE);
    if !aside.is_file() {
        return Ok(());
    }
    let file = File::open(&aside)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(());
    }
    // The killed command may have written this, but so may the user since then.
    if path.is_file() && bytes::difference(path, &aside)?.is_some() {
        let mut displaced = with_suffix(path, DISPLACED);
        while displaced.exists() {
            displaced = with_suffix(&displaced, "~");
        }
        fs::rename(path, displaced)?;
    }
    let moved = fs::rename(&aside, path);
    let _ = file.unlock();
    moved
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Program {
    /// Puts back the result files that a killed run had moved away, for whichever candidate.
    pub(crate) fn recover_results(&self) {
        let config = Config::new();
        let results = self.results().chain(self.estimate_files());
        for result in results.filter(|result| !result.uses_dir()) {
            let path = self.folder.join(result.expand(Filling::shown(&config, "")));
            if result.is_literal() {
                // A search that needs the file meets the same trouble, and reports it.
                let _ = recover(&path);
                continue;
            }
            let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok());
            for entry in entries.into_iter().flatten().flatten() {
                if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(ASIDE) {
                    let _ = recover(&entry.path().with_file_name(name));
                }
            }
        }
    }
}
