//! The store's notes of the binaries that programs have used. The binaries stay in their
//! compiler's cache.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::{BinaryFiles, check_file};
use crate::digest::{digest, digest_file};
use crate::store::error::{StoreError, failed_to};
use crate::store::ownership::{BINARY_NOTE, key_files};
use crate::store::private::{check_private, read_private};
use crate::store::{Key, Store, atomic};

/// What belongs to no one kernel is filed under this name.
const SHARED: &str = "binaries";

/// What an export needs to know of a binary.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Noted {
    /// It lies in a compiler's cache.
    Cached {
        /// Covers all that the binary depends on.
        key: String,
        /// Its kernel, or empty if all kernels need it.
        kernel: String,
        /// The place and digest of each file, by name.
        files: BTreeMap<String, (PathBuf, String)>,
    },
    /// Our own PTX, which the driver compiled. An export has to compile it again.
    OwnPtx {
        /// The compute capability, such as 90.
        capability: u32,
        /// A `ptxas` for it.
        ptxas: PathBuf,
    },
}

impl Noted {
    /// The binary in `files`, as they are now.
    pub fn cached(key: String, kernel: String, files: BinaryFiles) -> Result<Self, StoreError> {
        let described = |(name, path): (String, PathBuf)| {
            let found = std::path::absolute(&path).and_then(|it| Ok((it, digest_file(&path)?)));
            Ok((name, found.map_err(failed_to("read", &path))?))
        };
        let files = files.into_iter().map(described);
        let files = files.collect::<Result<_, StoreError>>()?;
        Ok(Self::Cached { key, kernel, files })
    }

    /// Its kernel, unless all kernels need it.
    pub fn kernel(&self) -> Option<&str> {
        match self {
            Self::Cached { kernel, .. } if !kernel.is_empty() => Some(kernel),
            _ => None,
        }
    }

    /// Says why it can no longer be exported, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Cached { files, .. } => {
                (files.values()).try_for_each(|(path, digest)| check_file(path, digest))
            }
            Self::OwnPtx { ptxas, .. } if ptxas.is_file() => Ok(()),
            Self::OwnPtx { ptxas, .. } => Err(format!("{} is gone", ptxas.display())),
        }
    }

    fn filed_under(&self) -> Key {
        Key {
            name: self.kernel().unwrap_or(SHARED).to_owned(),
            source: match self {
                Self::Cached { key, .. } => digest([key]),
                Self::OwnPtx { capability, .. } => capability.to_string(),
            },
            ..Key::default()
        }
    }
}

/// A note with its place.
#[derive(Debug)]
pub struct NotedBinary {
    /// Its file.
    pub path: PathBuf,
    /// Its contents, or why they cannot be read.
    pub noted: Result<Noted, StoreError>,
}

fn read(path: &Path) -> Result<Noted, StoreError> {
    let bytes = read_private(path)?.unwrap_or_default();
    serde_json::from_slice(&bytes).map_err(|error| StoreError::Damaged {
        path: path.to_owned(),
        why: error.to_string(),
    })
}

impl Store {
    /// Notes that a program uses a binary. Nothing is written if that is known.
    pub fn note_binary(&self, noted: &Noted) -> Result<(), StoreError> {
        let (_, stem) = self.prepare(&noted.filed_under())?;
        let path = stem.with_extension(BINARY_NOTE);
        let write = |bytes: Vec<u8>| match read_private(&path) {
            Ok(Some(known)) if known == bytes => Ok(()),
            _ => atomic::replace(&path, &bytes),
        };
        let bytes = serde_json::to_vec(noted).map_err(io::Error::from);
        bytes.and_then(write).map_err(failed_to("write", &path))
    }

    /// All such notes. The inventory reports the folders that cannot be trusted.
    pub fn noted_binaries(&self) -> Result<Vec<NotedBinary>, StoreError> {
        let mut folders = self.folders()?;
        folders.retain(|folder| check_private(folder).is_ok());
        let mut paths = Vec::from_iter(folders.iter().flat_map(|it| key_files(it, &[BINARY_NOTE])));
        paths.sort();
        let with_contents = |path: PathBuf| NotedBinary {
            noted: read(&path),
            path,
        };
        Ok(paths.into_iter().map(with_contents).collect())
    }
}
