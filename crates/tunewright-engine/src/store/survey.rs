//! Looking at many records at once: to explain a miss, or to hold winners in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::error::StoreError;
use super::export::{Entry, Export};
use super::preloaded::Preloaded;
use super::reading::read_record;
use super::{Key, Record, Store, check_private};
use crate::files::{entries, modified};

/// At most this many records are compared with a key, so that doing so never slows a first call.
const MAX_COMPARED: usize = 32;

fn record_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| path.extension() == Some("json".as_ref()))
}

/// The `count` that were written last, the newest first.
pub(super) fn newest(mut files: Vec<PathBuf>, count: usize) -> impl Iterator<Item = PathBuf> {
    files.sort_by_cached_key(|path| std::cmp::Reverse(modified(path)));
    files.into_iter().take(count)
}

impl Store {
    /// The files of the records with the name of `key`.
    pub(super) fn files_beside(&self, key: &Key) -> Result<Vec<PathBuf>, StoreError> {
        let stem = self.stem(key)?;
        Ok(stem.parent().into_iter().flat_map(record_files).collect())
    }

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
        let mut records: BTreeMap<Key, Record> = BTreeMap::new();
        for mut record in stored.chain(shipped.map(Entry::record)) {
            record.finding.trials = Vec::new();
            if records.get(&record.key).is_none_or(|known| known.imported) {
                records.insert(record.key.clone(), record);
            }
        }
        Ok(Preloaded(Arc::new(records)))
    }

    /// The newest readable records with the name of `key`, and the nearest in `TUNEWRIGHT_WINNERS`.
    pub fn recent(&self, key: &Key) -> Recent {
        let newest = newest(self.files_beside(key).unwrap_or_default(), MAX_COMPARED);
        let mut records: Vec<Record> = newest.filter_map(|path| read_record(&path).ok()?).collect();
        let mut unread = None;
        match self.shipped().ok().flatten() {
            Some(export) if export.named(&key.name).nth(MAX_COMPARED).is_some() => {
                records.extend(
                    neighbours(&export, &key.for_model())
                        .into_iter()
                        .map(Entry::record),
                );
                unread = Some(Unread {
                    store: self.clone(),
                    name: key.name.clone(),
                    records: OnceLock::new(),
                });
            }
            _ => records.extend(self.shipped_under(&key.name)),
        }
        Recent(records, unread)
    }
}

/// The few winners that sort next to `key`, and so share its first fields. Where those have another
/// source, say, the ones among them that have its input too.
fn neighbours<'a>(export: &'a Export, key: &Key) -> Vec<&'a Entry> {
    let beside = |key: &Key| {
        let (before, after) = export.around(key);
        let both = after.take(1).chain(before.take(1));
        Vec::from_iter(both.filter(|entry| entry.key.name == key.name))
    };
    let with_its_input = |entry: &Entry| Key {
        input: key.input.clone(),
        phase: key.phase.clone(),
        size: key.size.clone(),
        ..entry.key.clone()
    };
    let closer = beside(key)
        .into_iter()
        .flat_map(|it| beside(&with_its_input(it)));
    let closer = closer.map(|entry| (&entry.key, entry));
    BTreeMap::from_iter(closer).into_values().collect()
}

/// The many winners of one name in `TUNEWRIGHT_WINNERS`. Only a search is worth reading them all for.
#[derive(Clone, Debug)]
struct Unread {
    store: Store,
    name: String,
    records: OnceLock<Vec<Record>>,
}

/// The newest records of one name.
#[derive(Clone, Debug, Default)]
pub struct Recent(pub(super) Vec<Record>, Option<Unread>);

impl Recent {
    /// These, and the shipped winners that were too many to compare with a key.
    pub(super) fn all(&self) -> impl Iterator<Item = &Record> {
        let unread = self.1.iter().flat_map(|unread| {
            (unread.records).get_or_init(|| unread.store.shipped_under(&unread.name))
        });
        let is_new = |record: &&Record| self.0.iter().all(|known| known.key != record.key);
        self.0.iter().chain(unread.filter(is_new))
    }

    /// Why there is no record for `key`: how it differs from the nearest recent one of its name.
    /// `None` if there is none of that name.
    pub fn explain_miss(&self, key: &Key) -> Option<String> {
        let (_, differences) = key.nearest(&self.0)?;
        let sentences: Vec<String> = differences.iter().map(ToString::to_string).collect();
        Some(sentences.join("; "))
    }
}
