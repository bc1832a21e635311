//! Why the store cannot be read or written.

use std::io;
use std::path::{Path, PathBuf};

/// Far above a record of 100,000 trials, and still quick to refuse.
pub(super) const MAX_RECORD: u64 = 256 << 20;

/// Why the store could not be used. None of these stops tuning.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// No variable says where the store is.
    #[error("there is no folder for stored winners; set TUNEWRIGHT_CACHE_DIR")]
    NoFolder,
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
    /// Records are stored as usual, but searches do not wait for each other.
    #[error(
        "file locks do not work in {path} ({why}), so processes may repeat each other's search"
    )]
    NoLocks {
        /// The store's folder.
        path: PathBuf,
        /// What shows it.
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
    /// A file of exported winners cannot be used.
    #[error("cannot read the winners in {path}: {why}")]
    BadExport {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A file of an exported folder is not as it was written.
    #[error("an exported binary is not used, because {why}")]
    BadBinary {
        /// Which file, and what is wrong with it.
        why: String,
    },
}

pub(super) fn failed_to(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    let path = path.to_owned();
    move |source| StoreError::Io {
        action,
        path,
        source,
    }
}
