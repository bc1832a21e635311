//! Publishing a record so that racing processes agree on it, with no lock.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use super::error::{MAX_RECORD, StoreError, failed_to};
use super::private::read_private;
use super::process::files_of_kind;
use super::{FORMAT, Finding, Key, Record, Store, atomic, digest};
use crate::files::name_of;

/// An attempt is lost only to another process that replaced the record at the same moment.
const MAX_ATTEMPTS: usize = 64;

/// The kind of file that holds the record elected to replace another.
const SUCCESSOR: &str = ".next";

impl Store {
    /// Stores `finding` for `key`, unless a record that `is_final` is there already: that one is
    /// returned instead, so that racing processes agree.
    pub fn publish(
        &self,
        key: &Key,
        finding: &Finding,
        is_final: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>, StoreError> {
        let record = Record {
            format: FORMAT,
            key: key.clone(),
            created: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |t| t.as_secs()),
            imported: false,
            finding: finding.clone(),
        };
        self.publish_record(&record, is_final)
    }

    /// Adds the verdicts in `record` to the stored one, unless a later search has replaced that.
    /// Two processes that do so at once may lose one's, which are then reached again.
    pub fn add_verdicts(&self, record: &Record) -> Result<(), StoreError> {
        let stored = self.load_exactly(&record.key)?;
        let is_current = stored.as_ref().is_none_or(|r| r.is_of_same_search(record));
        // Only a winner from a file of winners has no record here without having been cleared.
        let merged = stored.or_else(|| record.imported.then(|| record.clone()));
        let Some(mut merged) = merged.filter(|_| is_current) else {
            return Ok(());
        };
        (merged.finding.verdicts).extend(record.finding.verdicts.clone());
        let stays = |stored: &Record| !stored.is_of_same_search(record) || *stored == merged;
        self.publish_record(&merged, stays).map(drop)
    }

    /// As [`Store::publish`], for a whole record.
    pub fn publish_record(
        &self,
        record: &Record,
        is_final: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>, StoreError> {
        let key = &record.key;
        let (folder, stem) = self.prepare(key)?;
        let path = stem.with_extension("json");
        let bytes = serialise(record).map_err(failed_to("write", &path))?;
        if atomic::is_sweep_due(&folder) {
            atomic::sweep(&folder);
            sweep_elections(&folder);
        }
        for _ in 0..MAX_ATTEMPTS {
            let is_published = match stamp(&path) {
                None => create(&path, &bytes)?,
                Some(old) => match self.load_exactly(key) {
                    Ok(Some(record)) if is_final(&record) => return Ok(Some(record)),
                    Ok(_) | Err(StoreError::Damaged { .. }) => supersede(&path, &old, &bytes)?,
                    Err(error) => return Err(error),
                },
            };
            if is_published {
                let synced = File::open(&folder).and_then(|folder| folder.sync_all());
                return synced.map(|()| None).map_err(failed_to("sync", &folder));
            }
        }
        let busy = io::Error::other("other processes keep replacing it");
        Err(failed_to("replace", &path)(busy))
    }
}

fn serialise(record: &Record) -> io::Result<Vec<u8>> {
    let bytes = serde_json::to_vec(record)?;
    if bytes.len() as u64 > MAX_RECORD {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

/// Says whether `path` was free.
fn create(path: &Path, bytes: &[u8]) -> Result<bool, StoreError> {
    match atomic::create(path, bytes) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(failed_to("write", path)(error)),
    }
}

/// Tells the file at `path` from every other that was or will be there.
fn stamp(path: &Path) -> Option<String> {
    let file = path.symlink_metadata().ok()?;
    let facts = (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
    Some(digest([format!("{facts:?}")]))
}

/// Replaces the record stamped `old`, and says whether it was with `bytes`.
///
/// Renaming is not exclusive, so racing processes first elect a successor, by creating a file
/// named after the old record. Each then puts a copy of that one in place, and waits for nobody.
fn supersede(path: &Path, old: &str, bytes: &[u8]) -> Result<bool, StoreError> {
    let record = path.file_stem().unwrap_or_default().display();
    let election = path.with_file_name(format!("{SUCCESSOR}-{record}-{old}"));
    create(&election, bytes)?;
    let installed = read_private(&election).and_then(|successor| match successor {
        // Looked at last: one that was elected after the old record had gone does not count.
        Some(successor) if stamp(path).as_deref() == Some(old) => {
            atomic::replace(path, &successor).map_err(failed_to("replace", path))?;
            Ok(successor == bytes)
        }
        _ => Ok(false),
    });
    // One that stays is swept later.
    let _ = fs::remove_file(&election);
    installed
}

/// Removes the successors of records that have gone, which killed writers left.
pub(super) fn sweep_elections(folder: &Path) {
    for election in files_of_kind(folder, SUCCESSOR) {
        if let [_, record, old] = name_of(&election).split('-').collect::<Vec<_>>()[..]
            && stamp(&folder.join(record).with_extension("json")).as_deref() != Some(old)
        {
            let _ = fs::remove_file(&election);
        }
    }
}
