//! Everything in a store, and removing parts of it. Only files that the store names as its own are
//! touched, since its folder may have been pointed at one that holds other things.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::error::{StoreError, failed_to};
use super::key_lock::{JOURNAL, MARKER, WORK_EXTENSIONS};
use super::ownership::{is_foreign, is_store_folder, key_files};
use super::process::{Process, age, files_of_kind};
use super::{Lock, Record, Store, atomic, check_private, publish};
use crate::files::{entries, modified};

/// What a store holds.
#[derive(Debug, Default)]
pub struct Inventory {
    /// By name, and the newest first.
    pub records: Vec<Stored>,
    /// Searches that are running, or that can be resumed.
    pub unfinished: Vec<Unfinished>,
    /// Why each of the other files and folders cannot be used.
    pub problems: Vec<StoreError>,
}

/// A record with its place.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its file.
    pub path: PathBuf,
    /// Its contents.
    pub record: Record,
}

/// The folder of a search.
#[derive(Debug)]
pub struct Unfinished {
    /// Where it is.
    pub path: PathBuf,
    /// Its process is not known to have ended.
    pub may_be_running: bool,
    /// How long ago its last trial ended.
    pub idle: Duration,
}

fn may_be_running(work: &Path, holds_lock: bool) -> bool {
    let (own, markers) = (Process::current(), files_of_kind(work, MARKER));
    !(markers.iter()).all(|marker| own.outlived_maker_of(marker, holds_lock))
}

impl Store {
    /// The folder of each name.
    pub(super) fn folders(&self) -> Result<Vec<PathBuf>, StoreError> {
        let root = self.root()?;
        check_private(root)?;
        match fs::read_dir(root) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(failed_to("read", root)(error));
            }
            _ => {}
        }
        Ok(entries(root).filter(|it| is_store_folder(it)).collect())
    }

    /// Reads all that is stored, and changes nothing.
    pub fn inventory(&self) -> Result<Inventory, StoreError> {
        let mut all = Inventory::default();
        for folder in self.folders()? {
            if let Err(error) = check_private(&folder) {
                all.problems.push(error);
                continue;
            }
            for path in key_files(&folder, &["json"]) {
                match super::read_record_in_place(&path) {
                    Ok(record) => all
                        .records
                        .extend(record.map(|record| Stored { path, record })),
                    Err(_) if is_foreign(&path) => {}
                    Err(error) => all.problems.push(error),
                }
            }
            let searches = key_files(&folder, &WORK_EXTENSIONS).into_iter();
            all.unfinished.extend(searches.map(|path| Unfinished {
                may_be_running: may_be_running(&path, false),
                idle: (age(&path.join(JOURNAL)).or(age(&path))).unwrap_or_default(),
                path,
            }));
        }
        // Several searches may end within a second.
        all.records.sort_by_cached_key(|stored| {
            let Record { key, created, .. } = &stored.record;
            let written = modified(&stored.path);
            (key.name.clone(), Reverse((*created, written)))
        });
        Ok(all)
    }

    /// Whether `path`, from the inventory, belongs to `name`.
    pub fn is_filed_under(path: &Path, name: &str) -> bool {
        let folder = path.parent().and_then(Path::file_name);
        folder.is_some_and(|folder| folder == &*super::key::folder_name(name))
    }

    /// Removes a record or a search that the inventory lists. Says `false` of a search that is
    /// running, which stays.
    pub fn remove(&self, path: &Path) -> Result<bool, StoreError> {
        let mut lock = None;
        if path.extension().is_none_or(|extension| extension != "json") {
            lock = Lock::try_new(path.with_extension("lock"))?;
            if (lock.as_ref()).is_none_or(|lock| may_be_running(path, lock.flaw.is_none())) {
                return Ok(false);
            }
        }
        // Neither of these follows a link.
        let removed = match path.is_dir() {
            true => fs::remove_dir_all(path),
            false => fs::remove_file(path),
        };
        drop(lock);
        // Once it is empty, nothing shows any more that the folder is ours.
        let _ = path.parent().map(fs::remove_dir);
        match removed {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(failed_to("remove", path)(error))
            }
            _ => Ok(true),
        }
    }

    /// Removes what killed writers left, and the folders of names that have nothing any more.
    pub fn tidy(&self) -> Result<(), StoreError> {
        let folders = self.folders()?.into_iter();
        for folder in folders.filter(|folder| check_private(folder).is_ok()) {
            atomic::sweep(&folder);
            publish::sweep_elections(&folder);
            // A lock that can be had goes when it is dropped.
            for lock in key_files(&folder, &["lock"]) {
                drop(Lock::try_new(lock));
            }
            let notes = key_files(&folder, &[super::notes::EXTENSION]);
            if entries(&folder).all(|path| notes.contains(&path)) {
                // What stays does no harm, and a search that has just begun keeps the folder.
                for path in notes {
                    let _ = fs::remove_file(path);
                }
                let _ = fs::remove_dir(&folder);
            }
        }
        Ok(())
    }

    /// Fails as storing a winner would, and leaves no file behind.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        let root = self.root()?;
        check_private(root)?;
        let nearest = root.ancestors().find(|folder| folder.exists());
        let folder = nearest.unwrap_or(root);
        let file = tempfile::NamedTempFile::with_prefix_in(".probe-", folder);
        let file = file.map_err(failed_to("write in", folder))?;
        atomic::append(file.as_file(), b"probe").map_err(failed_to("write in", folder))?;
        let lock = Lock::try_new(file.path().to_owned())?;
        match lock.as_ref().and_then(|lock| lock.flaw.clone()) {
            Some(why) => Err(StoreError::NoLocks {
                path: root.to_owned(),
                why,
            }),
            None => Ok(()),
        }
    }
}
