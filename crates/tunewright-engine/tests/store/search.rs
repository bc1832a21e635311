//! A search whose winner is known beforehand, and ways to look at what it leaves.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tunewright_core::space::Parameter;
use tunewright_core::{Space, Value};
use tunewright_engine::store::{Failure, Key, Store};
use tunewright_engine::{
    Bench, Builder, Candidate, Context, Event, Fault, Job, Metric, Mode, Outcome, Query, Source,
    Start,
};

pub const CANDIDATES: usize = 9;

pub struct Search<'a> {
    pub store: &'a Path,
    /// The candidate that this search finds fastest.
    pub favourite: usize,
    pub retune: bool,
    pub lock_wait: Duration,
    /// Called for each candidate but the baseline, while it is noted as a risk.
    pub on_check: &'a (dyn Fn(usize, &Context) + Sync),
}

pub struct Ended {
    pub outcome: Outcome,
    pub warnings: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(store: &'a Path, favourite: usize) -> Self {
        Self {
            store,
            favourite,
            retune: false,
            lock_wait: Duration::from_secs(600),
            on_check: &|_, _| {},
        }
    }

    pub fn run(mut self) -> Ended {
        let values = (0..CANDIDATES as i64).map(Value::Int).collect();
        let name = "n".to_owned();
        let space = Space::grid(vec![Parameter { name, values }], &[]).unwrap();
        let query = Query::new(Key::default(), &space, Store::at(self.store));
        let mut job = Job::new(query, Metric::Exact);
        job.plan.start = Start::Reuse.unless(self.retune, false);
        job.lock_wait = self.lock_wait;
        let mut warnings = Vec::new();
        let outcome =
            tunewright_engine::tune(&job, Mode::Tune, &Numbers, &mut self, &mut |event| {
                if let Event::StoreFailed(error) = event {
                    warnings.push(error.to_string());
                }
            });
        let outcome = outcome.unwrap();
        Ended { outcome, warnings }
    }
}

impl Ended {
    pub fn winner(&self) -> usize {
        self.outcome.winner.path[0]
    }

    #[track_caller]
    pub fn found(self, winner: usize) -> Self {
        assert_eq!(
            (self.outcome.source, self.winner()),
            (Source::Search, winner)
        );
        self
    }

    #[track_caller]
    pub fn recalled(self, winner: usize) -> Self {
        assert_eq!(
            (self.outcome.source, self.winner()),
            (Source::Store, winner)
        );
        self
    }

    #[track_caller]
    pub fn warned_once(self, cause: &str) {
        let warnings = self.warnings;
        assert!(
            matches!(&warnings[..], [only] if only.contains(cause)),
            "expected `{cause}` once in {warnings:?}"
        );
    }

    #[track_caller]
    pub fn quietly(self) {
        assert_eq!(self.warnings, [""; 0]);
    }

    pub fn blamed(&self) -> Vec<String> {
        let trials = &self.outcome.finding.as_ref().unwrap().trials;
        let failed = trials.iter().filter(|trial| trial.failure.is_some());
        failed.map(|t| t.choice.design[0].to_string()).collect()
    }
}

struct Numbers;

impl Builder for Numbers {
    type Built = usize;

    fn build(&self, candidate: &Candidate, _: &Context) -> Result<usize, Fault> {
        Ok(candidate.path[0])
    }
}

impl Search<'_> {
    fn time(&self, number: usize) -> f64 {
        if number == self.favourite { 1.0 } else { 2.0 }
    }
}

impl Bench<usize> for Search<'_> {
    fn set_reference(&mut self, _: &usize, _: &Context) -> Result<Option<f64>, Fault> {
        Ok(None)
    }

    fn check(&mut self, number: &usize, context: &Context) -> Result<Option<f64>, Fault> {
        context.note_risk();
        (self.on_check)(*number, context);
        Ok(None)
    }

    fn sample(
        &mut self,
        round: &[&usize],
        _: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        Ok(round.iter().map(|number| Ok(self.time(**number))).collect())
    }
}

/// Everything in the store's folders for names.
pub fn contents(store: &Path) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|e| e.unwrap().path());
    entries(store.to_owned()).flat_map(entries).collect()
}

/// The record, which must be all that the store holds.
#[track_caller]
pub fn only_record(store: &Path) -> PathBuf {
    let mut found = contents(store);
    let is_record = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "json");
    assert!(matches!(&found[..], [only] if is_record(only)), "{found:?}");
    found.remove(0)
}
