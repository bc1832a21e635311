//! The records of one key that a process holds, one for each size of work that it has met.

use itertools::Itertools;
use tunewright_engine::store::{Choice, Failure, Finding, Key, Record, Size};

use crate::Call;

/// How many of the next best a record keeps in memory.
const MAX_RUNNERS_UP: usize = 32;

/// What is known of one key's winners, so that most calls need no file.
#[derive(Clone, Debug, Default)]
pub struct Winners(Vec<Record>);

impl Winners {
    /// What serves `call`, and its baseline, if that is known. Unless it `may_check`, a winner is
    /// taken on trust where it has no verdict.
    pub fn serving(&self, call: &Call, may_check: bool) -> Option<[&Choice; 2]> {
        let record = &self.0[self.nearest(&call.size())?];
        let finding = &record.finding;
        let verdict = |choice: &Choice| finding.verdicts.get(&call.class(choice)).copied();
        let is_trusted = |choice: &Choice| may_check || call.may_trust(choice, &finding.baseline);
        let best = ranking(finding).find(|c| verdict(c).unwrap_or_else(|| is_trusted(c)))?;
        (!may_check || verdict(best).is_some()).then_some([best, &finding.baseline])
    }

    /// The first winner that was found.
    pub fn first(&self) -> Option<&Choice> {
        self.0.first().map(|record| &record.finding.winner)
    }

    /// Takes over the records of `newer`.
    pub fn extend(&mut self, newer: Self) {
        newer.0.into_iter().for_each(|record| self.add(record));
    }

    fn nearest(&self, size: &Size) -> Option<usize> {
        let similar = (0..self.0.len()).filter(|&place| self.0[place].key.size.is_similar(size));
        similar.min_by_key(|&place| self.0[place].key.size.distance(size))
    }

    /// Takes out the record for `key`, of a similar size. Those for other candidates are dropped.
    pub(crate) fn take(&mut self, key: &Key) -> Option<Record> {
        (self.0).retain(|record| record.key.candidates == key.candidates);
        self.nearest(&key.size).map(|place| self.0.remove(place))
    }

    /// The record of the nearest size, however far that is.
    pub(crate) fn any(&self, size: &Size) -> Option<Record> {
        let distance = |record: &&Record| record.key.size.distance(size);
        self.0.iter().min_by_key(distance).cloned()
    }

    /// Whether it has held a record of the same search.
    pub(crate) fn knows(&self, record: &Record) -> bool {
        (self.0.iter()).any(|known| known.key == record.key && known.is_of_same_search(record))
    }

    pub(crate) fn add(&mut self, mut record: Record) {
        let trials = &mut record.finding.trials;
        trials.sort_by(|a, b| a.score().total_cmp(&b.score()));
        let mut place = 0;
        trials.retain(|trial| {
            place += 1;
            place <= MAX_RUNNERS_UP || trial.failure.as_ref().is_some_and(Failure::is_misbehaviour)
        });
        self.0.retain(|known| known.key.size != record.key.size);
        self.0.push(record);
    }
}

/// The winner, and then the others that passed their check, the fastest first.
pub(crate) fn ranking(finding: &Finding) -> impl Iterator<Item = &Choice> {
    let passed = (finding.trials.iter())
        .filter(|trial| trial.score().is_finite())
        .sorted_by(|a, b| a.score().total_cmp(&b.score()));
    std::iter::once(&finding.winner)
        .chain(passed.map(|trial| &trial.choice))
        .chain([&finding.baseline])
        .unique_by(|choice| &choice.design)
}
