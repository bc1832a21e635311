//! Winners on disk: one JSON record for each key, published atomically and read without locks.

mod claim;
mod key;
mod notes;
mod record;
mod survey;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use claim::Claim;
pub use key::{Fields, Key, digest, digest_file};
pub use record::{Choice, FORMAT, Failure, FailureKind, Finding, Record, Trial};
pub use survey::Preloaded;

/// Far above a record of 100,000 trials, and still quick to refuse.
const LARGEST_RECORD: u64 = 256 << 20;

/// Why the store could not be used. None of these stops tuning.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// No variable says where the store is.
    #[error("there is no folder for stored winners; set TUNEWRIGHT_CACHE_DIR")]
    Homeless,
    /// Someone else could plant records in the folder.
    #[error("{path} is not used, because {why}; {cure}")]
    Untrusted {
        /// The folder.
        path: PathBuf,
        /// What is wrong with it.
        why: &'static str,
        /// How to put that right.
        cure: &'static str,
    },
    /// The file system refused.
    #[error("cannot {action} {path}: {source}")]
    Io {
        /// What was being done.
        action: &'static str,
        /// To what.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A file is not a record for its key.
    #[error("{path} is ignored, because it is damaged: {why}")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A later release wrote the record.
    #[error("{path} has format {format}, which needs a newer tunewright; it is left as it is")]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format's version.
        format: u32,
    },
}

fn failed_to(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    let path = path.to_owned();
    move |source| StoreError::Io {
        action,
        path,
        source,
    }
}

/// A folder of records. Making one touches no file.
#[derive(Clone, Debug, Default)]
pub struct Store {
    root: Option<PathBuf>,
    preloaded: Option<Preloaded>,
}

impl Store {
    /// The store in `root`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        // Children and later calls may run in another folder.
        let root = std::path::absolute(&root).unwrap_or(root);
        Self {
            root: Some(root),
            preloaded: None,
        }
    }

    /// A store that has only `preloaded`, and cannot be written.
    pub fn in_memory(preloaded: Preloaded) -> Self {
        Self {
            root: None,
            preloaded: Some(preloaded),
        }
    }

    /// The store in `TUNEWRIGHT_CACHE_DIR`, or else in the user's cache folder.
    pub fn from_env() -> Self {
        let set = |name| {
            let value = std::env::var_os(name).filter(|value| !value.is_empty());
            value.map(PathBuf::from)
        };
        let caches = || {
            let named = set("XDG_CACHE_HOME").filter(|path| path.is_absolute());
            named.or_else(|| Some(std::env::home_dir()?.join(".cache")))
        };
        let root = set("TUNEWRIGHT_CACHE_DIR").or_else(|| Some(caches()?.join("tunewright")));
        root.map_or_else(Self::default, Self::at)
    }

    /// The record for `key`, if there is one.
    pub fn load(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        if let Some(preloaded) = &self.preloaded {
            return Ok(preloaded.get(key));
        }
        let path = self.stem(key)?.with_extension("json");
        match read_record(&path)? {
            Some(record) if record.key != *key => Err(StoreError::Damaged {
                path,
                why: "it holds another key".to_owned(),
            }),
            record => Ok(record),
        }
    }

    /// Stores `finding` for `key`, unless a record that `is_final` is there already: that one is
    /// returned instead, so that racing processes agree.
    pub fn publish(
        &self,
        key: &Key,
        finding: &Finding,
        is_final: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>, StoreError> {
        let (folder, stem) = self.prepare(key)?;
        let path = stem.with_extension("json");
        let file = write_synced(&folder, key, finding).map_err(failed_to("write in", &folder))?;
        if let Err(clash) = file.persist_noclobber(&path) {
            if clash.error.kind() != io::ErrorKind::AlreadyExists {
                return Err(failed_to("write", &path)(clash.error));
            }
            match self.load(key) {
                Ok(Some(record)) if is_final(&record) => return Ok(Some(record)),
                Ok(_) | Err(StoreError::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
            let replaced = clash.file.persist(&path);
            replaced.map_err(|failed| failed_to("replace", &path)(failed.error))?;
        }
        let synced = File::open(&folder).and_then(|folder| folder.sync_all());
        synced.map(|()| None).map_err(failed_to("sync", &folder))
    }

    /// The right to search for `key`, or `None` while another process has it. A retune keeps its
    /// own journal, so that it starts afresh and can still be resumed.
    pub fn try_claim(&self, key: &Key, retune: bool) -> Result<Option<Claim>, StoreError> {
        Claim::try_new(self.prepare(key)?.1, retune)
    }

    /// The path of the key's files, less their extension, in folders that can be trusted.
    fn stem(&self, key: &Key) -> Result<PathBuf, StoreError> {
        let root = self.root.as_ref().ok_or(StoreError::Homeless)?;
        let folder = root.join(key.folder_name());
        check_private(root)?;
        check_private(&folder)?;
        Ok(folder.join(key.file_stem()))
    }

    /// Makes the key's folder, and gives it with [`Store::stem`].
    fn prepare(&self, key: &Key) -> Result<(PathBuf, PathBuf), StoreError> {
        let mut folder = self.stem(key)?;
        folder.pop();
        make_private(&folder)?;
        // Looked at again, since someone else may have made the folder in between.
        Ok((folder, self.stem(key)?))
    }
}

fn make_private(folder: &Path) -> Result<(), StoreError> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(failed_to("create", folder))
}

fn check_private(folder: &Path) -> Result<(), StoreError> {
    let metadata = match fs::metadata(folder) {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(failed_to("read", folder)(error)),
    };
    let (why, cure) = if metadata.uid() != rustix::process::geteuid().as_raw() {
        (
            "it belongs to another user",
            "set TUNEWRIGHT_CACHE_DIR to a folder of your own",
        )
    } else if metadata.mode() & 0o022 != 0 {
        ("other users can write to it", "run `chmod 700` on it")
    } else {
        return Ok(());
    };
    let path = folder.to_owned();
    Err(StoreError::Untrusted { path, why, cure })
}

fn read_record(path: &Path) -> Result<Option<Record>, StoreError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |why: String| StoreError::Damaged {
        path: path.to_owned(),
        why,
    };
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        metadata => metadata.map_err(failed_to("read", path))?,
    };
    if !metadata.is_file() || metadata.len() > LARGEST_RECORD {
        return Err(damaged(format!(
            "it is not a file of at most {LARGEST_RECORD} bytes"
        )));
    }
    let text = fs::read(path).map_err(failed_to("read", path))?;
    let format = match serde_json::from_slice::<Record>(&text) {
        Ok(record) if record.format == FORMAT => return Ok(Some(record)),
        Ok(record) => record.format,
        Err(error) => match serde_json::from_slice(&text) {
            Ok(Versioned { format }) if format != FORMAT => format,
            _ => return Err(damaged(error.to_string())),
        },
    };
    if format > FORMAT {
        return Err(StoreError::Newer {
            path: path.to_owned(),
            format,
        });
    }
    Err(damaged(format!("there is no format {format}")))
}

fn write_synced(
    folder: &Path,
    key: &Key,
    finding: &Finding,
) -> io::Result<tempfile::NamedTempFile> {
    let record = Record {
        format: FORMAT,
        key: key.clone(),
        created: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |t| t.as_secs()),
        finding: finding.clone(),
    };
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(&record)?)?;
    file.as_file().sync_all()?;
    Ok(file)
}
