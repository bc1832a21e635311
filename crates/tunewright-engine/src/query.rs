//! Looks a winner up in the store.

use std::cmp::Reverse;
use std::fmt::Debug;
use std::path::Path;

use tunewright_core::Space;

use crate::event::{Event, Reporter};
use crate::front_end::Candidate;
use crate::outcome::{Outcome, Source};
use crate::store::{Fields, Key, Recent, Record, Store, digest};

/// The part of a key that only running the candidates shows, such as the files that they read.
pub trait Dependencies: Debug + Sync {
    /// What a record with the list `stored` would list today. Values are kept between calls.
    fn current(&self, stored: &Fields) -> Fields;

    /// Time has passed, so the values that were kept may no longer hold.
    fn forget(&self);

    /// A search begins, perhaps from a record with the list `inherited`. Says whether the trials
    /// that an interrupted run left in `folder` still hold.
    fn begin(&self, folder: Option<&Path>, inherited: Option<&Fields>) -> bool;

    /// What the search has used. `None` if some of it changed meanwhile, so that the trials are
    /// not of one version.
    fn end(&self) -> Option<Fields>;
}

/// The question that a stored winner answers.
#[derive(Debug)]
pub struct Query<'a> {
    /// What the winner is stored under. [`Query::new`] fills in its candidate set.
    pub key: Key,
    /// A winner that is stored under one of these will do as well. The newest is used.
    pub other_keys: Vec<Key>,
    /// The part of the key that only running the candidates shows.
    pub dependencies: Option<&'a dyn Dependencies>,
    /// The candidates.
    pub space: &'a Space,
    /// Where winners are kept.
    pub store: Store,
}

/// Says whether a stored winner can still be used.
pub type IsUsable<'a> = &'a dyn Fn(&Candidate) -> bool;

impl<'a> Query<'a> {
    /// For `key` and the candidates of `space`.
    pub fn new(key: Key, space: &'a Space, store: Store) -> Self {
        Self {
            key: Key {
                candidates: digest([space.identity()]),
                ..key
            },
            other_keys: Vec::new(),
            dependencies: None,
            space,
            store,
        }
    }

    /// The stored winner, whatever the budget of its search was. Nothing is written.
    pub fn look_up(&self, is_usable: IsUsable, on_event: &mut dyn FnMut(Event)) -> Option<Outcome> {
        let reporter = &mut Reporter::new(on_event);
        let mut records = self.records(reporter);
        if records.is_empty() {
            records.extend(self.unverified(reporter));
        }
        let found = records
            .into_iter()
            .find_map(|it| self.outcome_of(it, is_usable));
        if found.is_none() {
            self.report_miss(&self.store.recent(&self.key), reporter);
        }
        found
    }

    /// The key that a look-up misses, with today's values for the dependencies of the record that
    /// is most like it.
    pub fn missed_key(&self, recent: &Recent) -> Key {
        let Some(dependencies) = self.dependencies else {
            return self.key.clone();
        };
        let variant = self.store.variants(&self.key).find_map(Result::ok);
        let mut others = (variant.iter().chain(recent.records())).map(|record| &record.key);
        let listed =
            others.find(|key| self.key.may_share_project(key) && !key.dependencies.is_empty());
        let now = listed.map(|key| dependencies.current(&key.dependencies));
        self.key.depending_on(now.unwrap_or_default())
    }

    pub(crate) fn report_miss(&self, recent: &Recent, reporter: &mut Reporter) {
        if let Some(reason) = recent.explain_miss(&self.missed_key(recent)) {
            reporter.send(Event::Missed(&format!(
                "no stored winner applies: {reason}"
            )));
        }
    }

    pub(crate) fn outcome_of(&self, record: Record, is_usable: IsUsable) -> Option<Outcome> {
        Some(Outcome {
            winner: self.winner_of(&record).filter(is_usable)?,
            source: Source::Store,
            finding: Some(record.finding),
            key: Some(record.key),
            trials: 0,
        })
    }

    pub(crate) fn winner_of(&self, record: &Record) -> Option<Candidate> {
        let choice = &record.finding.winner;
        if self.space.grows() {
            // Only a build could show the tree, and the key vouches for it.
            let (path, choice) = (Vec::new(), choice.clone());
            return Some(Candidate { path, choice });
        }
        Some(Candidate::at(
            self.space,
            self.space.path_of(&choice.design)?,
        ))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        [&self.key].into_iter().chain(&self.other_keys)
    }

    /// Whether the dependencies of `record` are as they were.
    pub(crate) fn holds(&self, record: &Record) -> bool {
        let stored = &record.key.dependencies;
        self.dependencies.is_none_or(|dependencies| {
            let now = record.key.depending_on(dependencies.current(stored));
            let now = if record.imported {
                now.for_model()
            } else {
                now
            };
            !stored.is_empty() && now.dependencies == *stored
        })
    }

    /// The records that apply, the newest first.
    pub(crate) fn records(&self, reporter: &mut Reporter) -> Vec<Record> {
        let mut records = Vec::from_iter(self.keys().filter_map(|key| match self.dependencies {
            None => reporter.store(self.store.load(key))?,
            Some(_) => {
                // A file of winners serves in silence where the store cannot be used.
                let mut trouble = None;
                let variants = self.store.variants(key);
                let mut readable =
                    variants.filter_map(|it| it.map_err(|error| trouble = Some(error)).ok());
                let found = readable.find(|record| self.holds(record));
                drop(readable);
                found.or_else(|| reporter.store(Err(trouble?)))
            }
        }));
        records.sort_by_key(|record| Reverse(record.created));
        records
    }

    /// A record with no list of dependencies, unless a search has since left one with a list.
    pub(crate) fn unverified(&self, reporter: &mut Reporter) -> Option<Record> {
        self.dependencies?;
        let alone = self
            .keys()
            .filter(|key| !self.store.variants(key).any(|it| it.is_ok()));
        let records = alone.filter_map(|key| {
            let key = Key {
                project: String::new(),
                ..key.clone()
            };
            reporter.store(self.store.load(&key))?
        });
        records.max_by_key(|record| record.created)
    }
}
