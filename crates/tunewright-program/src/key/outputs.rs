//! Tells the files that commands write from those that they read, by watching them.
//!
//! A file that a command names is part of the key. If the command also writes it, as it would a
//! log, every run would have a new key. So the store keeps a note of each such output, with what
//! the key said of it at first, and later keys go on saying that.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::SystemTime;

use tunewright_core::Config;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Fields, Key, Store};

use super::headers;
use super::named::Named;
use crate::Stage;
use crate::program::Program;

/// Someone may save a source file while one command runs, but not while every one does.
pub(super) const CHANGES_OF_AN_OUTPUT: usize = 2;

pub struct OutputWatch<'a> {
    file: &'a Program,
    key: &'a Key,
    store: &'a Store,
    /// A command may generate one.
    headers: BTreeSet<String>,
    seen: Mutex<Seen>,
}

struct Seen {
    outputs: Fields,
    /// How many runs of a stage have changed a file; `None` once one has left it alone.
    changes: HashMap<(Stage, String), Option<usize>>,
}

impl<'a> OutputWatch<'a> {
    /// `key` was made with the `outputs` that are known so far.
    pub fn new(file: &'a Program, key: &'a Key, store: &'a Store, outputs: Fields) -> Self {
        let changes = HashMap::new();
        Self {
            file,
            key,
            store,
            headers: headers::of_any_candidate(file, &outputs),
            seen: Mutex::new(Seen { outputs, changes }),
        }
    }

    /// Runs a candidate's command, and learns from what that does to the named files.
    pub fn around<T>(&self, stage: Stage, config: &Config, command: impl FnOnce() -> T) -> T {
        let mut names = Named::by_candidate(self.file, self.file.commands(), config).files;
        names.extend(self.headers.iter().cloned());
        let stamped = names.into_iter().map(|name| (self.stamp(&name), name));
        let files: Vec<_> = stamped.collect();
        let result = command();
        for (before, name) in files {
            if let Some(after) = self.stamp(&name) {
                self.learn(stage, name, before.is_none(), before != Some(after));
            }
        }
        result
    }

    pub fn outputs(&self) -> Fields {
        lock(&self.seen).outputs.clone()
    }

    fn stamp(&self, name: &str) -> Option<(u64, Option<SystemTime>)> {
        let found = self.file.folder.join(name).metadata().ok()?;
        found
            .is_file()
            .then(|| (found.len(), found.modified().ok()))
    }

    fn learn(&self, stage: Stage, name: String, created: bool, changed: bool) {
        let mut seen = lock(&self.seen);
        let changes = seen.changes.entry((stage, name.clone())).or_insert(Some(0));
        *changes = changes.filter(|_| changed).map(|count| count + 1);
        let is_output = created || *changes >= Some(CHANGES_OF_AN_OUTPUT);
        if is_output && !seen.outputs.contains_key(&name) {
            let in_key = self.key.input.get(&name).cloned().unwrap_or_default();
            seen.outputs.insert(name, in_key);
            // The engine meets the same trouble with the store, and reports it.
            let _ = self
                .store
                .keep_notes(&super::settings(self.file), &seen.outputs);
        }
    }
}
