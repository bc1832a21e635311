//! Winners on disk: one JSON record for each key, published atomically and read without locks.

mod claim;
mod key;
mod notes;
mod record;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use claim::Claim;
pub use key::{Fields, Key, digest, digest_file};
pub use record::{Choice, FORMAT, Failure, FailureKind, Finding, Record, Trial};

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
#[derive(Clone, Debug)]
pub struct Store {
    root: Option<PathBuf>,
}

impl Store {
    /// The store in `root`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        // Children and later calls may run in another folder.
        let root = std::path::absolute(&root).unwrap_or(root);
        Self { root: Some(root) }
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
        root.map_or(Self { root: None }, Self::at)
    }

    /// The record for `key`, if there is one.
    pub fn load(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        let path = self.stem(key)?.with_extension("json");
        let mut text = Vec::new();
        match File::open(&path).and_then(|file| file.take(LARGEST_RECORD).read_to_end(&mut text)) {
            Ok(_) => parse_record(&text, key, path).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed_to("read", &path)(error)),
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

fn parse_record(text: &[u8], key: &Key, path: PathBuf) -> Result<Record, StoreError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    if let Ok(Versioned { format }) = serde_json::from_slice(text)
        && format > FORMAT
    {
        return Err(StoreError::Newer { path, format });
    }
    let why = match serde_json::from_slice::<Record>(text) {
        Ok(record) if record.format != FORMAT => format!("there is no format {}", record.format),
        Ok(record) if record.key != *key => "it holds another key".to_owned(),
        Ok(record) => return Ok(record),
        Err(error) => error.to_string(),
    };
    Err(StoreError::Damaged { path, why })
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
