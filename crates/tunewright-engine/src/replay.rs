//! Runs the tuning loop against recorded measurements, to score a strategy without a device.

use std::sync::Mutex;

use tunewright_core::space::SpaceError;
use tunewright_core::strategy::StrategyKind;
use tunewright_core::{Budget, Config, PlanId, Space};

use crate::mutex::lock;
use crate::store::{Failure, FailureKind, Finding, Key, Store};
use crate::{
    Baseline, Bench, Builder, Candidate, Context, Fault, Job, Metric, PriorFrom, Query, SearchPlan,
    TuneError,
};

/// Every config of a space with its time. A search sees only the times of the rows that it tries.
#[derive(Debug)]
pub struct Table {
    space: Space,
    times: Vec<Option<f64>>,
}

/// How to search a table.
#[derive(Clone, Copy, Debug)]
pub struct ReplayOptions {
    /// Decides what to try.
    pub strategy: StrategyKind,
    /// The budget, if there is one.
    pub trials: Option<usize>,
    /// How many trials are out at once. Their results come back in the order that they began in.
    pub jobs: usize,
    /// Fixes the whole run.
    pub seed: u64,
}

/// What one search of a table did.
#[derive(Clone, Debug)]
pub struct Replayed {
    /// The rows tried, in order.
    pub rows: Vec<usize>,
    /// What a live run would have stored, unless no row that it tried has a time.
    pub finding: Option<Finding>,
}

impl Table {
    /// A table of configs with their times, which are above zero, or `None` for a failure.
    pub fn new(rows: Vec<(Config, Option<f64>)>) -> Result<Self, SpaceError> {
        let (configs, times): (Vec<Config>, _) = rows.into_iter().unzip();
        let plans = (0..).map(PlanId::Index).zip(configs).collect();
        let space = Space::list("row", plans)?;
        Ok(Self { space, times })
    }

    /// The table's best time over the best time among `rows`; 0 if they all failed.
    pub fn score(&self, rows: &[usize]) -> f64 {
        let best = self.times.iter().flatten().copied().reduce(f64::min);
        let found = rows
            .iter()
            .filter_map(|&row| *self.times.get(row)?)
            .reduce(f64::min);
        best.zip(found).map_or(0.0, |(best, found)| best / found)
    }

    /// Whether `run` tried any of the table's configs.
    pub fn can_learn_from(&self, run: &Finding) -> bool {
        !crate::prior::prior_of(&self.space, [run]).is_empty()
    }

    /// Searches the table as a list of configs, whose baseline is its first row with a time.
    pub fn replay(&self, search: ReplayOptions, prior: &[Finding]) -> Result<Replayed, TuneError> {
        let job = Job {
            plan: SearchPlan {
                strategy: search.strategy,
                prior: PriorFrom::Runs(prior),
                budget: Budget {
                    trials: search.trials,
                    time: None,
                },
                seed: search.seed,
                jobs: search.jobs,
                simulates_jobs: true,
                ..SearchPlan::default()
            },
            baseline: Baseline::FirstThatWorks,
            ..Job::new(
                Query::new(Key::default(), &self.space, Store::default()),
                Metric::Exact,
            )
        };
        let lookup = Lookup {
            times: &self.times,
            tried: Mutex::default(),
        };
        let finding = match crate::search(&job, &lookup, &mut Recorded, None, &mut |_| {}) {
            Ok(outcome) => outcome.finding,
            Err(TuneError::Baseline { .. }) => None,
            Err(error) => return Err(error),
        };
        let mut rows = lookup.tried.into_inner().unwrap_or_default();
        // The loop looks for a baseline past its budget, since it has no answer without one.
        rows.truncate(search.trials.unwrap_or(usize::MAX));
        Ok(Replayed { rows, finding })
    }
}

/// "Builds" a row by looking up its time.
struct Lookup<'a> {
    times: &'a [Option<f64>],
    tried: Mutex<Vec<usize>>,
}

impl Builder for Lookup<'_> {
    type Built = f64;

    fn build(&self, candidate: &Candidate, _: &Context) -> Result<f64, Fault> {
        let row = candidate.path[0];
        lock(&self.tried).push(row);
        let failed = || Failure::new(FailureKind::BuildError, "it has no recorded time").into();
        self.times[row].ok_or_else(failed)
    }
}

struct Recorded;

impl Bench<f64> for Recorded {
    fn set_reference(&mut self, time: &f64, context: &Context) -> Result<Option<f64>, Fault> {
        self.check(time, context)
    }

    fn check(&mut self, time: &f64, _: &Context) -> Result<Option<f64>, Fault> {
        Ok(Some(*time))
    }

    fn sample(&mut self, round: &[&f64], _: &Context) -> Result<Vec<Result<f64, Failure>>, Fault> {
        Ok(round.iter().map(|&&time| Ok(time)).collect())
    }
}
