//! Looking at many records at once: to explain a miss, or to hold winners in memory.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Fields, Key, Record, Store, StoreError, check_private, read_record};

/// At most this many records are compared with a key, so that doing so never slows a first call.
const MOST_COMPARED: usize = 32;

/// Winners that were read ahead of time, without their trials.
#[derive(Clone, Debug, Default)]
pub struct Preloaded(Arc<HashMap<String, Record>>);

impl Preloaded {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get(&self, key: &Key) -> Option<Record> {
        self.0
            .get(&key.file_stem())
            .filter(|record| record.key == *key)
            .cloned()
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn record_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    })
}

impl Store {
    /// Reads every record that can be read.
    pub fn preload(&self) -> Result<Preloaded, StoreError> {
        let root = self.root.as_ref().ok_or(StoreError::Homeless)?;
        check_private(root)?;
        let folders = entries(root).filter(|folder| check_private(folder).is_ok());
        let records = folders
            .flat_map(|folder| record_files(&folder))
            .filter_map(|path| {
                let mut record = read_record(&path).ok()??;
                record.finding.trials = Vec::new();
                Some((record.key.file_stem(), record))
            });
        Ok(Preloaded(Arc::new(records.collect())))
    }

    /// The newest readable records with the name of `key`.
    pub fn recent(&self, key: &Key) -> Recent {
        let stem = self.stem(key).ok();
        let folder = stem.as_deref().and_then(Path::parent);
        let mut files: Vec<PathBuf> = folder.into_iter().flat_map(record_files).collect();
        files.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
        });
        let newest = files.into_iter().take(MOST_COMPARED);
        Recent(newest.filter_map(|path| read_record(&path).ok()?).collect())
    }
}

/// The newest records of one name.
#[derive(Clone, Debug, Default)]
pub struct Recent(pub(super) Vec<Record>);

impl Recent {
    /// Why there is no record for `key`: how it differs from the nearest recent one of its name.
    /// `None` if there is none of that name.
    pub fn explain_miss(&self, key: &Key) -> Option<String> {
        let nearest = self
            .0
            .iter()
            .map(|record| key.differences(&record.key))
            .filter(|found| !found.is_empty());
        Some(nearest.min_by_key(Vec::len)?.join("; "))
    }
}

impl Key {
    /// Each way in which this key is not `stored`, in words.
    fn differences(&self, stored: &Key) -> Vec<String> {
        let mut found = Vec::new();
        let digests = [
            (
                "the source, or something that it calls, changed",
                &self.source,
                &stored.source,
            ),
            (
                "the candidates changed",
                &self.candidates,
                &stored.candidates,
            ),
        ];
        found.extend(
            digests
                .iter()
                .filter(|(_, now, then)| now != then)
                .map(|(what, ..)| (*what).to_owned()),
        );
        let settings = |key: &Key| {
            Fields::from([
                ("numerics".to_owned(), key.numerics.clone()),
                ("phase".to_owned(), key.phase.clone()),
            ])
        };
        let groups = [
            ("", &settings(self), &settings(stored)),
            ("device ", &self.device, &stored.device),
            ("", &self.versions, &stored.versions),
            ("input ", &self.input, &stored.input),
        ];
        for (prefix, now, then) in groups {
            let names = now
                .keys()
                .chain(then.keys().filter(|name| !now.contains_key(*name)));
            for name in names.filter(|name| now.get(*name) != then.get(*name)) {
                let [now, then] =
                    [now, then].map(|fields| fields.get(name).map_or("unset", String::as_str));
                found.push(format!("{prefix}{name} is {now}, and was {then}"));
            }
        }
        found
    }
}
