//! Looking at many records at once: to explain a miss, or to hold winners in memory.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::export::Entry;
use super::{Key, Record, Store, StoreError, check_private, read_record};

/// At most this many records are compared with a key, so that doing so never slows a first call.
const MOST_COMPARED: usize = 32;

/// Winners that were read ahead of time, without their trials.
#[derive(Clone, Debug, Default)]
pub struct Preloaded(Arc<HashMap<Key, Record>>);

impl Preloaded {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.keys()
    }

    pub(super) fn get(&self, key: &Key) -> Option<Record> {
        let trusted = || self.0.get(&key.for_model()).filter(|found| found.imported);
        self.0.get(key).or_else(trusted).cloned()
    }
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub(super) fn record_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    })
}

impl Store {
    /// Reads every record that can be read.
    pub fn preload(&self) -> Result<Preloaded, StoreError> {
        let shipped = self.shipped()?;
        let root = self
            .root()
            .and_then(|root| check_private(root).map(|()| root));
        let root = match root {
            Err(error) if shipped.is_none() => return Err(error),
            root => root.ok(),
        };
        let folders = root.into_iter().flat_map(entries);
        let stored = folders
            .filter(|folder| check_private(folder).is_ok())
            .flat_map(|folder| record_files(&folder))
            .filter_map(|path| read_record(&path).ok()?);
        let shipped = shipped.iter().flat_map(|export| export.entries());
        let mut records: HashMap<Key, Record> = HashMap::new();
        for mut record in stored.chain(shipped.map(Entry::record)) {
            record.finding.trials = Vec::new();
            if records.get(&record.key).is_none_or(|known| known.imported) {
                records.insert(record.key.clone(), record);
            }
        }
        Ok(Preloaded(Arc::new(records)))
    }

    /// The newest readable records with the name of `key`, and those in `TUNEWRIGHT_WINNERS`.
    pub fn recent(&self, key: &Key) -> Recent {
        let stem = self.stem(key).ok();
        let folder = stem.as_deref().and_then(Path::parent);
        let mut files: Vec<PathBuf> = folder.into_iter().flat_map(record_files).collect();
        files.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
        });
        let newest = files.into_iter().take(MOST_COMPARED);
        let mut records: Vec<Record> = newest.filter_map(|path| read_record(&path).ok()?).collect();
        records.extend(self.shipped_under(&key.name));
        Recent(records)
    }
}

/// The newest records of one name.
#[derive(Clone, Debug, Default)]
pub struct Recent(pub(super) Vec<Record>);

impl Recent {
    /// Why there is no record for `key`: how it differs from the nearest recent one of its name.
    /// `None` if there is none of that name.
    pub fn explain_miss(&self, key: &Key) -> Option<String> {
        let (_, differences) = key.nearest(&self.0)?;
        let sentences: Vec<String> = differences.iter().map(ToString::to_string).collect();
        Some(sentences.join("; "))
    }
}
