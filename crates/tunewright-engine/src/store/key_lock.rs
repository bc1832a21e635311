//! A search in progress: the key's lock, its journal, and a folder for what it builds.
//!
//! Where the lock does not hold, several searches meet in one folder. So each keeps a marker
//! there, named after its process, and leaves alone what belongs to one that may still be running.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use tempfile::NamedTempFile;

use super::error::{StoreError, failed_to};
use super::lock::Lock;
use super::private::{check_private, make_private, open_for_append, read_private};
use super::process::{Process, files_of_kind};
use super::{Choice, Failure, FailureKind, Trial, atomic};
use crate::files::{discard, entries};

pub(super) const WORK_EXTENSIONS: [&str; 2] = ["work", "rework"];
pub(super) const JOURNAL: &str = "journal.jsonl";

/// A marker holds the candidate that could end its process, while there is one.
pub(super) const MARKER: &str = "running";

/// The folder is lost only to a search that ends at the same moment.
const MAX_ENTRIES: usize = 8;

/// Held while searching for one key.
#[derive(Debug)]
pub struct KeyLock {
    stem: PathBuf,
    journal: File,
    earlier: Vec<Trial>,
    /// No other search was in the folder when this one came.
    came_first: bool,
    process: Process,
    marker: NamedTempFile,
    // These two come last, so that they are dropped after the marker.
    folder: Folder,
    lock: Option<Lock>,
}

/// Goes when its last user leaves it empty.
#[derive(Debug)]
struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

impl KeyLock {
    pub(super) fn new(stem: PathBuf, retune: bool, lock: Option<Lock>) -> Result<Self, StoreError> {
        let folder = Folder(stem.with_extension(WORK_EXTENSIONS[usize::from(retune)]));
        let process = Process::current();
        let marker = enter(&folder.0, &process)?;
        let mut key_lock = Self {
            stem,
            journal: open_for_append(&folder.0.join(JOURNAL))?,
            earlier: Vec::new(),
            came_first: false,
            process,
            marker,
            folder,
            lock,
        };
        let (ended, running) = key_lock.others_in(&key_lock.folder.0);
        key_lock.came_first = running.is_empty();
        for marker in ended {
            if let Some(trial) = fatal_trial(&marker) {
                key_lock.journal(&trial)?;
            }
            let _ = fs::remove_file(marker);
        }
        key_lock.earlier = read_journal(&key_lock.folder.0.join(JOURNAL))?;
        Ok(key_lock)
    }

    /// The markers of other searches: those that have ended, and those that may be running.
    fn others_in(&self, folder: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let lock_holds = self.lock.as_ref().is_some_and(|lock| lock.flaw.is_none());
        let markers = files_of_kind(folder, MARKER).into_iter();
        markers
            .filter(|marker| marker != self.marker.path())
            .partition(|marker| self.process.outlived_maker_of(marker, lock_holds))
    }

    /// Why the key's lock keeps no other search out, if the file system is to blame.
    pub fn lock_failure(&self) -> Option<StoreError> {
        Some(StoreError::NoLocks {
            why: self.lock.as_ref()?.flaw.clone()?,
            path: self.stem.ancestors().nth(2)?.to_owned(),
        })
    }

    /// Until [`KeyLock::clear_risk`], the end of this process counts as a crash of `choice`.
    pub fn note_risk(&self, choice: &Choice) {
        // A store that cannot be written is reported through the journal.
        let _ = write_risk(self.marker.as_file(), Some(choice));
    }

    /// Withdraws the note of [`KeyLock::note_risk`], if there is one.
    pub fn clear_risk(&self) {
        let _ = self.marker.as_file().set_len(0);
    }

    /// A folder that outlives an interrupted run, and goes when the search ends. `None` if
    /// another search may be using it.
    pub fn folder(&self) -> Option<&Path> {
        self.came_first.then_some(&self.folder.0)
    }

    /// The trials of other runs. A later entry for a design overrules an earlier one.
    pub fn earlier_trials(&self) -> &[Trial] {
        &self.earlier
    }

    /// Whether the journal holds anything worth resuming.
    pub fn has_trials(&self) -> bool {
        self.journal.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Notes a finished trial so that it outlasts the process.
    pub fn journal(&self, trial: &Trial) -> Result<(), StoreError> {
        // The only sign of life that reaches other machines.
        let _ = self.marker.as_file().set_modified(SystemTime::now());
        // The line break comes first, so that a torn line cannot spoil the one after it.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, trial)
            .map_err(io::Error::from)
            .and_then(|()| atomic::append(&self.journal, &line))
            .map_err(failed_to("write", &self.folder.0.join(JOURNAL)))
    }

    /// Empties the journal, whose trials are not to be believed.
    pub fn disown_trials(&self) {
        let _ = self.journal.set_len(0);
    }

    /// Forgets the trials of other runs, and the links that lead to their builds.
    pub fn start_over(&mut self) {
        self.disown_trials();
        self.earlier.clear();
        for link in entries(&self.folder.0).filter(|it| it.is_symlink()) {
            let _ = fs::remove_file(link);
        }
    }

    /// Ends the search, and removes what was kept for resuming it.
    pub fn finish(self) {
        // Leftovers take space but do no harm, so a failure here is not worth a warning.
        let _ = fs::remove_file(self.folder.0.join(JOURNAL));
        for extension in WORK_EXTENSIONS {
            let folder = Folder(self.stem.with_extension(extension));
            if folder.0.is_symlink() {
                let _ = fs::remove_file(&folder.0);
                continue;
            }
            // Listed first, so that nothing of a search that comes later is among them.
            let entries: Vec<PathBuf> = entries(&folder.0).collect();
            let (_, running) = self.others_in(&folder.0);
            if running.is_empty() || self.folder() == Some(&folder.0) {
                let is_spare =
                    |path: &&PathBuf| *path != self.marker.path() && !running.contains(path);
                for path in entries.iter().filter(is_spare) {
                    discard(path);
                }
            }
        }
    }
}

/// Makes `folder`, and this search's marker in it. Writing that also finds out a full disk.
fn enter(folder: &Path, process: &Process) -> Result<NamedTempFile, StoreError> {
    let attempt = || {
        // Emptying it later must not reach outside the store.
        if folder.is_symlink() {
            fs::remove_file(folder).map_err(failed_to("remove", folder))?;
        }
        make_private(folder)?;
        check_private(folder)?;
        let marker = NamedTempFile::with_prefix_in(process.prefix(MARKER), folder);
        marker
            .and_then(|marker| write_risk(marker.as_file(), None).map(|()| marker))
            .map_err(failed_to("write in", folder))
    };
    let success = (1..MAX_ENTRIES).find_map(|_| attempt().ok());
    success.map_or_else(attempt, Ok)
}

fn write_risk(mut marker: &File, risk: Option<&Choice>) -> io::Result<()> {
    marker.set_len(0)?;
    marker.rewind()?;
    atomic::append(marker, &serde_json::to_vec(&risk)?)
}

/// The candidate that was running when the process that left `marker` ended.
fn fatal_trial(marker: &Path) -> Option<Trial> {
    let reason = "the process ended while it was running";
    Some(Trial {
        choice: serde_json::from_slice(&read_private(marker).ok()??).ok()?,
        failure: Some(Failure::new(FailureKind::Crash, reason)),
        ..Trial::default()
    })
}

fn read_journal(path: &Path) -> Result<Vec<Trial>, StoreError> {
    let text = read_private(path).inspect_err(|error| {
        // It would otherwise be in the way of every later search.
        if let StoreError::Damaged { .. } = error {
            let _ = fs::remove_file(path);
        }
    })?;
    let text = text.unwrap_or_default();
    // A line that was cut short does not parse, and its trial is simply run again.
    let lines = text.split(|&byte| byte == b'\n');
    let trials = lines.filter_map(|line| serde_json::from_slice(line).ok());
    Ok(trials.collect())
}
