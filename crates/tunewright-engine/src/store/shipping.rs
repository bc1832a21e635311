//! Winners that were measured elsewhere, and that the user has chosen to trust: by importing them,
//! or by naming their file in `TUNEWRIGHT_WINNERS`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::error::StoreError;
use super::export::{Entry, Export};
use super::reading::read_record;
use super::{FORMAT, Key, Record, Store, Stored};
use crate::files::FileStamp;
use crate::mutex::lock;

/// What an import did with each winner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Imported {
    /// The store had nothing usable for its key.
    pub added: usize,
    /// It took the place of an older import.
    pub replaced: usize,
    /// The store has it already.
    pub unchanged: usize,
    /// The store has its own winner for the key, or a later import.
    pub passed_over: usize,
}

impl Store {
    /// The winners of `records`.
    pub fn export<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> Export {
        let mut export = Export::default();
        for record in records {
            export.add(Entry::of(record, self.notes(&record.key.for_notes())));
        }
        export
    }

    /// Stores the winners of `export`. What was measured here is never replaced.
    pub fn import(&self, export: &Export) -> Result<Imported, StoreError> {
        let mut counts = Imported::default();
        let mut measured = HashMap::new();
        for entry in export.entries() {
            if !entry.key.dependencies.is_empty()
                && (measured.entry(&entry.key.name))
                    .or_insert_with(|| self.measured_here(&entry.key))
                    .contains(&entry.key)
            {
                counts.passed_over += 1;
                continue;
            }
            let key = entry.key.for_notes();
            let (known, mut notes) = (self.own_notes(&key), entry.outputs.clone());
            notes.extend(known.clone());
            if notes != known {
                self.keep_notes(&key, &notes)?;
            }
            let as_entry = |stored: &Record| Entry::of(stored, entry.outputs.clone());
            let stays = |stored: &Record| !stored.imported || !entry.displaces(&as_entry(stored));
            let was_there = matches!(self.load_exactly(&entry.key), Ok(Some(_)));
            *match self.publish_record(&entry.record(), stays)? {
                Some(stored) if as_entry(&stored) == *entry => &mut counts.unchanged,
                Some(_) => &mut counts.passed_over,
                None if was_there => &mut counts.replaced,
                None => &mut counts.added,
            } += 1;
        }
        Ok(counts)
    }

    /// Each record that serves a whole model of device, as JSON and without its trials.
    pub fn shared_winners(&self) -> Result<Vec<String>, StoreError> {
        let mut texts = Vec::new();
        for Stored { mut record, .. } in self.inventory()?.records {
            if record.imported {
                record.finding.trials.clear();
                texts.extend(serde_json::to_string(&record).ok());
            }
        }
        Ok(texts)
    }

    /// Imports the record in `text`, unless its model has a winner. Says whether it did.
    pub fn take_in(&self, text: &str) -> Result<bool, String> {
        let record = serde_json::from_str::<Record>(text).ok();
        let record = record.filter(|record| record.format == FORMAT);
        let mut record = record.ok_or("a record is not of this release's format")?;
        (record.key, record.imported) = (record.key.for_model(), true);
        let first = self.publish_record(&record, |stored| stored.imported);
        Ok(first.map_err(|error| error.to_string())?.is_none())
    }

    /// The keys that an export would give the store's own records with the name of `key`.
    fn measured_here(&self, key: &Key) -> HashSet<Key> {
        let files = self.files_beside(key).into_iter().flatten();
        let records = files.filter_map(|path| read_record(&path).ok()?);
        let own = records.filter(|record| !record.imported);
        own.map(|record| record.key.for_model()).collect()
    }

    /// The file that `TUNEWRIGHT_WINNERS` names. It is read again only when it changes.
    pub(super) fn shipped(&self) -> Result<Option<Arc<Export>>, StoreError> {
        type Stamp = (PathBuf, Option<FileStamp>);
        static LAST: Mutex<Option<(Stamp, Arc<Export>)>> = Mutex::new(None);
        let last = || lock(&LAST);

        let Some(path) = &self.winners_file else {
            return Ok(None);
        };
        let file = Export::file_at(path).metadata().ok();
        let stamp = (path.clone(), file.as_ref().map(FileStamp::of));
        if let Some((_, export)) = last().as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(Some(Arc::clone(export)));
        }
        let export = Arc::new(Export::read(path)?);
        *last() = Some((stamp, Arc::clone(&export)));
        Ok(Some(export))
    }

    /// The winners in the file that `TUNEWRIGHT_WINNERS` names.
    pub fn shipped_inventory(&self) -> Result<Vec<Stored>, StoreError> {
        let Some((export, path)) = self.shipped()?.zip(self.winners_file.as_ref()) else {
            return Ok(Vec::new());
        };
        let stored = |entry: &Entry| Stored {
            path: path.clone(),
            record: entry.record(),
        };
        Ok(export.entries().map(stored).collect())
    }

    /// That file's winners for `name`. A look-up reports a file that cannot be read.
    pub(super) fn shipped_under(&self, name: &str) -> Vec<Record> {
        let shipped = self.shipped().ok().flatten();
        let entries = shipped.iter().flat_map(|export| export.named(name));
        entries.map(Entry::record).collect()
    }

    /// The trusted winner for every device of the model in `key`.
    pub(super) fn load_trusted(&self, key: &Key) -> Result<Option<Record>, StoreError> {
        let for_model = key.for_model();
        let shipped = self.shipped()?;
        let Some(shipped) = shipped.and_then(|all| all.get(&for_model).map(Entry::record)) else {
            let record = (for_model != *key).then(|| self.load_exactly(&for_model));
            return Ok(record
                .transpose()?
                .flatten()
                .filter(|record| record.imported));
        };
        // The file cannot take the verdicts that are reached here, so a copy in the store has them.
        let copy = self.load_exactly(&for_model).ok().flatten();
        let copy = copy.filter(|copy| copy.imported && copy.is_of_same_search(&shipped));
        Ok(Some(copy.unwrap_or(shipped)))
    }
}
