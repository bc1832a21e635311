//! Winners in one file, to be taken to other machines. Files of a released format must open in
//! every later release.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tunewright_core::Point;

use super::error::StoreError;
use super::lock::Lock;
use super::reading::format_of;
use super::{Choice, FORMAT, Fields, Finding, Key, Record, Scale, Trial};
use crate::text_file;

/// The version of the export format that this build writes.
const EXPORT_FORMAT: u32 = 1;

/// The file of an exported folder that holds its winners.
pub const WINNERS_FILE: &str = "winners.json";

/// Room for over 100,000 winners, and still quick to refuse.
const MAX_MIB: usize = 256;

/// Winners, each for every device of a model. The order in which they are added does not matter.
#[derive(Clone, Debug, Default)]
pub struct Export {
    winners: BTreeMap<Key, Entry>,
    /// The `outputs` of all that were added, so that a look-up need not go through the winners.
    notes: BTreeMap<Key, Fields>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `format` and `winners`"
)]
struct File<E> {
    format: u32,
    winners: Vec<E>,
}

/// A record less its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub key: Key,
    winner: Choice,
    baseline: Choice,
    best_metric: f64,
    baseline_metric: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    margin: Option<f64>,
    #[serde(default, skip_serializing_if = "Scale::is_unknown")]
    scale: Scale,
    trials: usize,
    created: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    held_to: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    verdicts: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    winner_points: Vec<Point>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    baseline_points: Vec<Point>,
    /// The store's notes, without which the key could not be made again.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub outputs: Fields,
}

impl Entry {
    pub fn of(record: &Record, outputs: Fields) -> Self {
        let finding = &record.finding;
        let points = |choice: &Choice| match finding.points_of(&choice.design) {
            points if points.len() == choice.design.len() => points.into_iter().cloned().collect(),
            _ => Vec::new(),
        };
        Self {
            key: record.key.for_model(),
            winner: finding.winner.clone(),
            baseline: finding.baseline.clone(),
            best_metric: finding.best_metric,
            baseline_metric: finding.baseline_metric,
            margin: finding.margin,
            scale: finding.scale.clone(),
            trials: finding.trial_count(),
            created: record.created,
            notes: finding.notes.clone(),
            held_to: finding.held_to.clone(),
            verdicts: finding.verdicts.clone(),
            winner_points: points(&finding.winner),
            baseline_points: points(&finding.baseline),
            outputs,
        }
    }

    pub fn record(&self) -> Record {
        let trial = |choice: &Choice, metric: f64, points: &[Point]| Trial {
            choice: choice.clone(),
            samples: vec![metric],
            points: points.to_vec(),
            ..Trial::default()
        };
        let baseline = trial(&self.baseline, self.baseline_metric, &self.baseline_points);
        let mut trials = vec![baseline];
        if self.winner.design != self.baseline.design {
            trials.push(trial(&self.winner, self.best_metric, &self.winner_points));
        }
        Record {
            format: FORMAT,
            key: self.key.clone(),
            created: self.created,
            imported: true,
            finding: Finding {
                winner: self.winner.clone(),
                baseline: self.baseline.clone(),
                baseline_metric: self.baseline_metric,
                best_metric: self.best_metric,
                margin: self.margin,
                scale: self.scale.clone(),
                notes: self.notes.clone(),
                held_to: self.held_to.clone(),
                verdicts: self.verdicts.clone(),
                omitted_trials: self.trials.saturating_sub(trials.len()),
                trials,
                ..Finding::default()
            },
        }
    }

    /// The later search wins. Ties go by the text, so that every order of merging agrees.
    pub fn displaces(&self, other: &Self) -> bool {
        let rank = |entry: &Self| (entry.created, serde_json::to_string(entry).ok());
        rank(self) > rank(other)
    }
}

impl Export {
    /// The file of winners that `path` stands for, which may be an exported folder.
    pub(super) fn file_at(path: &Path) -> PathBuf {
        match path.is_dir() {
            true => path.join(WINNERS_FILE),
            false => path.to_owned(),
        }
    }

    /// Reads a file that [`Export::text`] wrote, however it has been saved since, or the one in an
    /// exported folder.
    pub fn read(path: &Path) -> Result<Self, StoreError> {
        let path = &Self::file_at(path);
        let text = text_file::read_up_to(path, MAX_MIB).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text))
            .map_err(|why| StoreError::BadExport {
                path: path.to_owned(),
                why,
            })
    }

    fn parse(text: &str) -> Result<Self, String> {
        match format_of(text.as_bytes()) {
            Some(format) if format > EXPORT_FORMAT => {
                return Err(format!("its format {format} needs a newer tunewright"));
            }
            Some(0) => return Err("there is no format 0".to_owned()),
            _ => {}
        }
        let file: File<Entry> = serde_json::from_str(text).map_err(|error| {
            if text.lines().any(|line| line.starts_with("<<<<<<<")) {
                return "it holds a merge conflict; import both versions, and export again".into();
            }
            format!("it is not what `tunewright cache export` writes: {error}")
        })?;
        let mut export = Self::default();
        for entry in file.winners {
            let key = entry.key.for_model();
            export.add(Entry { key, ..entry });
        }
        Ok(export)
    }

    /// The file's contents. The same winners always give the same bytes.
    pub fn text(&self) -> serde_json::Result<String> {
        let file = File {
            format: EXPORT_FORMAT,
            winners: self.entries().collect(),
        };
        Ok(serde_json::to_string_pretty(&file)? + "\n")
    }

    /// How many winners it has.
    pub fn count(&self) -> usize {
        self.winners.len()
    }

    /// Takes in the winners of `other`. Of two for one key, the later stays.
    pub fn merge(&mut self, other: Self) {
        for entry in other.winners.into_values() {
            self.add(entry);
        }
    }

    pub(super) fn notes(&self, key: &Key) -> Option<&Fields> {
        self.notes.get(key)
    }

    pub(super) fn add(&mut self, entry: Entry) {
        if !entry.outputs.is_empty() {
            let notes = self.notes.entry(entry.key.for_notes()).or_default();
            notes.extend(entry.outputs.clone());
        }
        if self.get(&entry.key).is_none_or(|old| entry.displaces(old)) {
            self.winners.insert(entry.key.clone(), entry);
        }
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Entry> {
        self.winners.get(key)
    }

    /// The winners whose keys sort before `key` and from it on, each side from the nearest outwards.
    pub(super) fn around(
        &self,
        key: &Key,
    ) -> (
        impl Iterator<Item = &Entry> + use<'_>,
        impl Iterator<Item = &Entry> + use<'_>,
    ) {
        let (before, after) = (self.winners.range(..key).rev(), self.winners.range(key..));
        (before.map(|it| it.1), after.map(|it| it.1))
    }

    /// Those whose keys differ from `key`, which has no dependencies, in nothing else.
    pub(super) fn variants<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Entry> {
        let later = self.winners.range(key..).map(|(_, entry)| entry);
        later.take_while(move |entry| entry.key.depending_on(Fields::new()) == *key)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.winners.values()
    }

    pub(super) fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Entry> {
        let first = Key {
            name: name.to_owned(),
            ..Key::default()
        };
        let later = self.winners.range(first..).map(|(_, entry)| entry);
        later.take_while(move |entry| entry.key.name == name)
    }

    /// Runs `update` while no other process does so for the file at `path`. Where the file system
    /// has no locks, `update` is told why.
    pub fn exclusively<T>(
        path: &Path,
        update: impl FnOnce(Option<&str>) -> T,
    ) -> Result<T, StoreError> {
        const POLL: Duration = Duration::from_millis(10);
        // The file itself is replaced, and a lock on it would go with the old one.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let name = path.file_name().unwrap_or_default().display();
        let beside = path.with_file_name(format!(".{name}.tunewright-lock"));
        loop {
            if let Some(lock) = Lock::try_new(beside.clone())? {
                return Ok(update(lock.flaw.as_deref()));
            }
            std::thread::sleep(POLL);
        }
    }
}
