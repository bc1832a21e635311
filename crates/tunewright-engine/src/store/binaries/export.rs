//! Gathers binaries for a folder, from a compiler's cache and from earlier exports.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tunewright_cuda::{OWN_PTX, assemble};

use super::folder::{
    BinaryFolder, Digests, Index, IndexEntry, index_text, key_of_ptx, stored_name,
};
use super::noted::Noted;
use crate::digest::digest_contents;
use crate::store::Store;
use crate::store::error::{StoreError, failed_to};

#[derive(Debug)]
enum Contents {
    /// With its digest.
    File(PathBuf, String),
    Bytes(Vec<u8>),
}

/// The binaries that a folder is to hold. Of two for one key, the first stays.
#[derive(Debug, Default)]
pub struct BinaryExport {
    index: Index,
    /// By their names in the folder.
    files: BTreeMap<String, Contents>,
    /// By key, the binaries that were wanted and could not be had: their kernel, and the reason.
    missing: BTreeMap<String, (String, String)>,
}

impl BinaryExport {
    /// Adds a binary that a program has used.
    pub fn add_noted(&mut self, noted: &Noted) {
        match noted {
            Noted::Cached { key, kernel, files } => {
                let file = |(name, (path, digest)): (&String, &(PathBuf, String))| {
                    (name.clone(), Contents::File(path.clone(), digest.clone()))
                };
                let found = noted.check().map(|()| files.iter().map(file).collect());
                self.add(key, kernel, found);
            }
            Noted::OwnPtx { capability, ptxas } => {
                for ptx in OWN_PTX {
                    let failed = |error| format!("{} failed: {error}", ptxas.display());
                    let cubin = (noted.check())
                        .and_then(|()| assemble(ptx, *capability, ptxas).map_err(failed));
                    let file = |cubin| vec![("tunewright.cubin".into(), Contents::Bytes(cubin))];
                    self.add(&key_of_ptx(ptx, *capability), "", cubin.map(file));
                }
            }
        }
    }

    /// Adds all binaries of an exported folder.
    pub fn add_folder(&mut self, folder: &Path) -> Result<(), StoreError> {
        self.add_exported(&BinaryFolder::open(folder)?, |_| true);
        Ok(())
    }

    /// Adds those in `TUNEWRIGHT_WINNERS` that a wanted kernel needs.
    pub fn add_shipped(
        &mut self,
        store: &Store,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(), StoreError> {
        self.add_exported(&store.binary_folder()?, is_wanted);
        Ok(())
    }

    fn add_exported(&mut self, folder: &BinaryFolder, is_wanted: impl Fn(&str) -> bool) {
        for (key, entry) in folder.index.iter() {
            if !(entry.kernel.is_empty() || is_wanted(&entry.kernel)) {
                continue;
            }
            let file = |((name, path), digest): ((String, PathBuf), &String)| {
                (name, Contents::File(path, digest.clone()))
            };
            let found = match folder.checked(entry) {
                Ok(paths) => Ok(paths
                    .into_iter()
                    .zip(entry.files.values())
                    .map(file)
                    .collect()),
                Err(StoreError::BadBinary { why }) => Err(why),
                Err(error) => Err(error.to_string()),
            };
            self.add(key, &entry.kernel, found);
        }
    }

    fn add(&mut self, key: &str, kernel: &str, found: Result<Vec<(String, Contents)>, String>) {
        if self.index.contains_key(key) {
            return;
        }
        let (kernel, mut files) = (kernel.to_owned(), Digests::new());
        let found = match found {
            Ok(found) => found,
            Err(why) => {
                self.missing.entry(key.to_owned()).or_insert((kernel, why));
                return;
            }
        };
        for (name, contents) in found {
            let digest = match &contents {
                Contents::File(_, digest) => digest.clone(),
                Contents::Bytes(bytes) => digest_contents(bytes),
            };
            self.files.insert(stored_name(&name, &digest), contents);
            files.insert(name, digest);
        }
        self.missing.remove(key);
        self.index
            .insert(key.to_owned(), IndexEntry { kernel, files });
    }

    /// The kernel of each binary that it has.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        let kernels = self.index.values().map(|entry| entry.kernel.as_str());
        kernels.filter(|kernel| !kernel.is_empty())
    }

    /// How many binaries it has.
    pub fn count(&self) -> usize {
        self.index.len()
    }

    /// The kernel, which may be empty, and the reason for each binary that could not be had.
    pub fn missing(&self) -> impl Iterator<Item = &(String, String)> {
        self.missing.values()
    }

    /// The contents of the index.
    pub fn index_text(&self) -> serde_json::Result<String> {
        index_text(&self.index)
    }

    /// Whether it has a file of this name.
    pub fn has_file(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// Each file's name and contents, read one at a time.
    pub fn files(&self) -> impl Iterator<Item = Result<(&str, Cow<'_, [u8]>), StoreError>> {
        self.files.iter().map(|(name, contents)| match contents {
            Contents::Bytes(bytes) => Ok((name.as_str(), bytes.into())),
            Contents::File(path, digest) => {
                let bytes = std::fs::read(path).map_err(failed_to("read", path))?;
                let why = format!("{} changed during the export", path.display());
                match digest_contents(&bytes) == *digest {
                    true => Ok((name.as_str(), bytes.into())),
                    false => Err(StoreError::BadBinary { why }),
                }
            }
        })
    }
}
