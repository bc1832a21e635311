//! Follows a search, and gives the files, variables and GPUs that its winner depends on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};
use std::{fmt, fs};

use tunewright_engine::Dependencies;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Dependency, Fields, Key, Store, replace_file};

use super::accesses::Accesses;
use super::outputs::OutputWatch;
use super::places::Places;
use super::{current, variables};
use crate::program::Program;

/// Beside the journal: the accesses so far, and the digests of the environment.
const SAVED: &str = "observed";

/// A larger file is data, and is not searched for the names of variables.
const MAX_SCANNED_BYTES: u64 = 16 << 20;

pub struct Tracker<'a> {
    pub(super) file: &'a Program,
    key: &'a Key,
    pub(super) outputs: OutputWatch<'a>,
    store: &'a Store,
    places: OnceLock<Places>,
    pub(super) accesses: Mutex<Accesses>,
    inherited: Mutex<Fields>,
    /// The values that look-ups have worked out.
    known: Mutex<Fields>,
    saved: OnceLock<PathBuf>,
    /// A program needs the privileges that an observed one cannot gain.
    pub(super) must_not_observe: AtomicBool,
    edited: OnceLock<String>,
}

impl<'a> Tracker<'a> {
    /// `key` was made with the `outputs` that are known so far.
    pub fn new(file: &'a Program, key: &'a Key, store: &'a Store, outputs: Fields) -> Self {
        Self {
            file,
            key,
            outputs: OutputWatch::new(file, key, store, outputs),
            store,
            places: OnceLock::new(),
            accesses: Mutex::default(),
            inherited: Mutex::default(),
            known: Mutex::default(),
            saved: OnceLock::new(),
            must_not_observe: AtomicBool::new(false),
            edited: OnceLock::new(),
        }
    }

    pub(super) fn places(&self) -> &Places {
        (self.places).get_or_init(|| Places::new(&self.file.folder, self.store.root().ok()))
    }

    /// See [`Accesses::inputs_of_last_step`].
    pub fn inputs_of_last_step(&self) -> usize {
        lock(&self.accesses).inputs_of_last_step(self.places())
    }

    /// See [`Accesses::unread_outputs`].
    pub fn unread_outputs(&self, were_found: bool) -> Vec<PathBuf> {
        lock(&self.accesses).unread_outputs(self.places(), were_found)
    }

    /// The file that changed during a search, so that its result was not stored.
    pub fn edited(&self) -> Option<&str> {
        self.edited.get().map(String::as_str)
    }

    pub(super) fn save(&self, accesses: &Accesses) {
        let bytes = serde_json::to_vec(&(accesses, variables::environment()));
        if let (Some(path), Ok(bytes)) = (self.saved.get(), bytes) {
            // An old list must not vouch for new trials. With none, the next run starts over.
            let _ = replace_file(path, &bytes).inspect_err(|_| drop(fs::remove_file(path)));
        }
    }

    /// Where the programs lie that the commands take from `PATH`.
    fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let names = self.key.versions.keys();
        names.filter_map(|name| current::on_path(&self.places().folder, name))
    }

    /// The files that the rest of the key covers, and those that say nothing about the work.
    fn covered(&self) -> BTreeSet<PathBuf> {
        let (places, outputs) = (self.places(), self.outputs.outputs());
        let inputs = self
            .key
            .input
            .keys()
            .filter(|name| !outputs.contains_key(*name));
        let names = inputs.chain(&self.file.outputs);
        let paths = names.map(|name| places.folder.join(name));
        let paths = paths
            .chain(self.programs())
            .chain(self.file.tune_file.clone());
        paths.map(|path| places.normal(&path)).collect()
    }

    /// The variables that the commands name, or the key's files, or those among `files`.
    fn named_variables(&self, files: &Fields, environment: &Fields) -> BTreeSet<String> {
        let places = self.places();
        let mut named = BTreeSet::new();
        let words = self.file.commands().flat_map(|step| step.templates());
        for word in words.map(|word| word.text().replace("{{", "{")) {
            variables::find_named(word.as_bytes(), environment, &mut named);
        }
        let observed = files
            .keys()
            .filter_map(|name| match Dependency::parse(name)? {
                Dependency::File(name) => Some(places.folder.join(name)),
                Dependency::Program(name) => current::on_path(&places.folder, name),
                _ => None,
            });
        let is_own = |path: &PathBuf| places.in_project(path, false).is_some();
        let programs = self.programs().filter(is_own);
        let inputs = self.key.input.keys().map(|name| places.folder.join(name));
        for path in observed.chain(programs).chain(inputs) {
            if path
                .metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= MAX_SCANNED_BYTES)
            {
                variables::find_named(&fs::read(path).unwrap_or_default(), environment, &mut named);
            }
        }
        named
    }

    fn variables(&self, files: &Fields, environment: &Fields) -> Fields {
        let named = self.named_variables(files, environment);
        variables::dependencies(named.iter().map(String::as_str), environment)
    }

    /// What an interrupted run saved at `path`, if all that it used is as it was.
    fn resumed(&self, path: &Path) -> Option<Accesses> {
        let (accesses, then): (Accesses, Fields) =
            serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let files = accesses.dependencies(self.places(), &self.covered());
        let is_same =
            self.variables(&files, &then) == self.variables(&files, &variables::environment());
        (is_same && accesses.edited(self.places()).is_none()).then_some(accesses)
    }

    fn first_edit(&self, accesses: &Accesses, inherited: &Fields) -> Option<String> {
        let places = self.places();
        if let Ok(after) = super::complete(self.file, &self.outputs.outputs())
            && let Some(name) = super::changed_file(self.key, &after)
        {
            return Some(name.clone());
        }
        if let Some(path) = accesses.edited(places) {
            return (places.in_project(Path::new(path), false)).or_else(|| Some(path.to_owned()));
        }
        inherited
            .iter()
            .find_map(|(name, then)| match Dependency::parse(name)? {
                file @ Dependency::File(name)
                    if !accesses.has_met(&places.normal(&places.folder.join(name))) =>
                {
                    let is_edited = !then.starts_with(current::GENERATED)
                        && current::value(places, file) != *then;
                    is_edited.then(|| name.to_owned())
                }
                _ => None,
            })
    }
}

impl Dependencies for Tracker<'_> {
    fn current(&self, stored: &Fields) -> Fields {
        current::all(self.places(), stored, &mut lock(&self.known))
    }

    fn forget(&self) {
        lock(&self.known).clear();
    }

    fn begin(&self, folder: Option<&Path>, inherited: Option<&Fields>) -> bool {
        *lock(&self.inherited) = inherited.cloned().unwrap_or_default();
        let Some(folder) = folder else {
            // What the trials of a search beside this one have read is not known here.
            return true;
        };
        let resumed = self.resumed(self.saved.get_or_init(|| folder.join(SAVED)));
        let holds = resumed.is_some();
        let accesses = &mut *lock(&self.accesses);
        *accesses = resumed.unwrap_or_default();
        accesses.has_grown = true;
        holds
    }

    fn end(&self) -> Option<Fields> {
        let (accesses, inherited) = (lock(&self.accesses), lock(&self.inherited));
        self.forget();
        let mut used = self.current(&inherited);
        used.extend(accesses.dependencies(self.places(), &self.covered()));
        used.extend(self.variables(&used, &variables::environment()));
        let method = if accesses.counts_folder() {
            "whole folder"
        } else {
            "system calls"
        };
        used.insert(
            Dependency::Observation("method").to_string(),
            method.to_owned(),
        );
        // Looked at last, so that no edit slips in before the digests are taken.
        match self.first_edit(&accesses, &inherited) {
            Some(name) => {
                self.edited.get_or_init(|| name);
                None
            }
            None => Some(used),
        }
    }
}

impl fmt::Debug for Tracker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tracker")
    }
}
