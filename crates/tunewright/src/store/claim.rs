//! A search in progress: the key's lock, its journal, and a folder for what it builds.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Choice, Failure, FailureKind, StoreError, Trial, failed_to, make_private};

const WORK_EXTENSIONS: [&str; 2] = ["work", "rework"];
const AT_RISK: &str = "running";
const JOURNAL: &str = "journal.jsonl";

/// Held while searching for one key. The lock only spares duplicate work.
#[derive(Debug)]
pub struct Claim {
    stem: PathBuf,
    folder: PathBuf,
    lock: File,
    journal: File,
    earlier: Vec<Trial>,
}

impl Claim {
    pub(super) fn try_new(stem: PathBuf, retune: bool) -> Result<Option<Self>, StoreError> {
        let lock = open_for_append(&stem.with_extension("lock"))?;
        // Any other error is a file system without locks, where searching twice is the worst case.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Ok(None);
        }
        let folder = stem.with_extension(WORK_EXTENSIONS[usize::from(retune)]);
        make_private(&folder)?;
        let path = folder.join(JOURNAL);
        let journal = open_for_append(&path)?;
        let text = fs::read(&path).map_err(failed_to("read", &path))?;
        // A line that was cut short does not parse, and its trial is simply run again.
        let lines = text.split(|&byte| byte == b'\n');
        let earlier = lines.filter_map(|line| serde_json::from_slice(line).ok());
        let mut claim = Self {
            stem,
            folder,
            lock,
            journal,
            earlier: earlier.collect(),
        };
        if let Some(trial) = claim.fatal_trial() {
            claim.journal(&trial)?;
            claim.earlier.push(trial);
        }
        claim.clear_risk();
        Ok(Some(claim))
    }

    /// The candidate that was running in an earlier process when that ended.
    fn fatal_trial(&self) -> Option<Trial> {
        let reason = "the process ended while it was running";
        Some(Trial {
            choice: serde_json::from_slice(&fs::read(self.folder.join(AT_RISK)).ok()?).ok()?,
            samples: Vec::new(),
            failure: Some(Failure::new(FailureKind::Crash, reason)),
            build_seconds: 0.0,
            measure_seconds: 0.0,
        })
    }

    /// Until [`Claim::clear_risk`], the end of this process counts as a crash of `choice`.
    pub fn note_risk(&self, choice: &Choice) {
        // A store that cannot be written has been reported through the journal already.
        let _ = serde_json::to_vec(choice).map(|text| fs::write(self.folder.join(AT_RISK), text));
    }

    /// Withdraws the note of [`Claim::note_risk`], if there is one.
    pub fn clear_risk(&self) {
        let _ = fs::remove_file(self.folder.join(AT_RISK));
    }

    /// A folder that outlives an interrupted run, and goes when the search ends.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The trials of interrupted runs. A later entry for a design overrules an earlier one.
    pub fn earlier_trials(&self) -> &[Trial] {
        &self.earlier
    }

    /// Whether the journal holds anything worth resuming.
    pub fn has_trials(&self) -> bool {
        self.journal.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Notes a finished trial so that it outlasts the process.
    pub fn journal(&self, trial: &Trial) -> Result<(), StoreError> {
        // The line break comes first, so that a torn line cannot spoil the one after it.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, trial)
            .map_err(std::io::Error::from)
            .and_then(|()| (&self.journal).write_all(&line))
            .map_err(failed_to("write", &self.folder.join(JOURNAL)))
    }

    /// Ends the search, and removes what was kept for resuming it.
    pub fn finish(self) {
        // Leftovers take space but do no harm, so a failure here is not worth a warning.
        for extension in WORK_EXTENSIONS {
            let _ = fs::remove_dir_all(self.stem.with_extension(extension));
        }
        let _ = fs::remove_file(self.stem.with_extension("lock"));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough: a forked child shares the lock and would keep it.
        let _ = self.lock.unlock();
    }
}

fn open_for_append(path: &Path) -> Result<File, StoreError> {
    let opened = OpenOptions::new().create(true).append(true).open(path);
    opened.map_err(failed_to("write", path))
}
