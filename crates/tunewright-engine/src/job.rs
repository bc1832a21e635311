//! What to tune, what the loop reports on the way, and what it ends with.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tunewright_core::strategy::{Settings, StrategyKind};
use tunewright_core::{Budget, Design, Space};

use super::{Candidate, Dependencies, Fault, OwnStrategy, PriorFrom};
use crate::Mode;
use crate::store::{Choice, Failure, Finding, Key, Scale, Store, StoreError, Trial, digest};

/// One key to find a winner for.
#[derive(Debug)]
pub struct Job<'a> {
    /// What the winner is stored under. [`Job::new`] fills in its candidate set.
    pub key: Key,
    /// A winner that is stored under one of these will do as well. The newest is used.
    pub other_keys: Vec<Key>,
    /// What the lock and the journal go by, if not by `key`.
    pub journal_key: Option<Key>,
    /// The part of the key that only running the candidates shows.
    pub dependencies: Option<&'a dyn Dependencies>,
    /// The candidates.
    pub space: &'a Space,
    /// Where winners are kept.
    pub store: Store,
    /// Whether to search, only to look up, or neither.
    pub mode: Mode,
    /// Searches even if a winner is stored, and replaces it.
    pub retune: bool,
    /// Searches on from the trials of a stored record, which cost none of the budget, and replaces
    /// that record. `retune` overrules it.
    pub continues: bool,
    /// Searches on from a record that a smaller budget cut short. Its trials count toward this one.
    pub extends: bool,
    /// Designs to try right after the baseline. Those that the space lacks are passed over.
    pub hints: Vec<Design>,
    /// Decides what to try.
    pub strategy: StrategyKind,
    /// The strategy's settings.
    pub settings: Settings,
    /// Takes the place of `strategy`.
    pub own_strategy: Option<OwnStrategy>,
    /// What the search learns from before its first trial.
    pub prior: PriorFrom<'a>,
    /// When to stop trying.
    pub budget: Budget,
    /// Fixes the strategy's choices and the order within rounds.
    pub seed: u64,
    /// How many candidates may build at once. With one, no thread is started.
    pub jobs: usize,
    /// Keeps `jobs` trials out at once, but builds them in turn on the calling thread, so that a
    /// seed fixes the whole run.
    pub simulates_jobs: bool,
    /// Which design runs without tuning.
    pub baseline: Baseline,
    /// What kind of values the bench gives.
    pub metric: Metric,
    /// What those values are to the user.
    pub scale: Scale,
    /// The search steers by the builds' estimates, and only this many of the best are measured.
    pub shortlist: Option<usize>,
    /// How long to wait for another process that is searching for the same key.
    pub lock_wait: Duration,
    /// Ends the run early, with the best so far, once it is set.
    pub interrupt: Option<&'a AtomicBool>,
}

impl<'a> Job<'a> {
    /// A job with the default search, one build at a time, and the environment's store.
    pub fn new(key: Key, space: &'a Space, mode: Mode, metric: Metric) -> Self {
        Self {
            key: Key {
                candidates: digest([space.identity()]),
                ..key
            },
            other_keys: Vec::new(),
            journal_key: None,
            dependencies: None,
            space,
            store: Store::from_env(),
            mode,
            retune: false,
            continues: false,
            extends: false,
            hints: Vec::new(),
            strategy: StrategyKind::default(),
            settings: Settings::default(),
            own_strategy: None,
            prior: PriorFrom::Store,
            budget: Budget::default(),
            seed: 0,
            jobs: 1,
            simulates_jobs: false,
            baseline: Baseline::First,
            metric,
            scale: Scale::default(),
            shortlist: None,
            lock_wait: Duration::from_secs(120),
            interrupt: None,
        }
    }
}

/// Which design is the baseline. Timing never decides that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    /// The space's first.
    First,
    /// The space's first that compiles and loads and, in a search, passes its own checks.
    FirstThatWorks,
}

/// What kind of values a bench gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The same every time: read once.
    Exact,
    /// Different every time: raced and confirmed.
    Noisy {
        /// The race and the confirmation may each take this long to settle a close call, or half
        /// as long as the search if that is more.
        patience: Duration,
        /// Builds would disturb the measurement, so they pause for it.
        shares_cpu: bool,
    },
}

/// Something that a user may want to see while the loop runs.
#[derive(Debug)]
pub enum Event<'a> {
    /// A winner is stored under this name, but not for this key. The text says what differs.
    Missed(&'a str),
    /// Another process is searching for the same key.
    Waiting,
    /// It still is. Sent many times a second, so that a front end can look for Ctrl-C.
    StillWaiting,
    /// The store failed. Tuning goes on without it. Sent at most once for a job.
    StoreFailed(&'a StoreError),
    /// A search begins.
    Started {
        /// The trials that it will have when it ends, if that is known.
        planned: Option<usize>,
        /// The trials taken over from interrupted runs, and from a record that is continued.
        resumed: usize,
    },
    /// A trial ended.
    Trial {
        /// What became of it.
        trial: &'a Trial,
        /// The trials so far, resumed ones included.
        finished: usize,
        /// The baseline's score and the best so far, once the baseline has one. They are estimates
        /// if the job has a shortlist.
        scores: Option<(f64, f64)>,
    },
    /// A trial that only had an estimate was checked and measured.
    Measured(&'a Trial),
    /// A round of the race among the best candidates begins.
    Racing {
        /// Counted from 1.
        round: usize,
        /// How many are still in.
        entrants: usize,
    },
    /// A round of the finalists against the baseline begins.
    Confirming {
        /// Counted from 1.
        round: usize,
        /// How many are still in, the baseline included.
        entrants: usize,
    },
}

/// Where a winner came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A search that this call finished.
    Search,
    /// The store.
    Store,
    /// Nowhere: the mode forbids searching, so it is the baseline.
    Untuned,
    /// The best so far of an interrupted search. It is neither confirmed nor stored.
    Interrupted,
}

/// The answer to a job.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What to use.
    pub winner: Candidate,
    /// Where it came from.
    pub source: Source,
    /// The evidence, unless the baseline was never measured.
    pub finding: Option<Finding>,
    /// The trials that this call ran.
    pub trials: usize,
}

/// Why a job has no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TuneError {
    /// There is nothing to compare candidates with.
    #[error("the baseline failed with {failure}")]
    Baseline {
        /// The baseline.
        choice: Box<Choice>,
        /// What happened to it.
        failure: Failure,
    },
    /// A later try may do better.
    #[error("the device has too little free memory to tune")]
    OutOfMemory,
    /// Tuning itself could not go on.
    #[error("{0}")]
    Broken(String),
}

impl From<Fault> for TuneError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Stopped => Self::Broken("interrupted".to_owned()),
            Fault::OutOfMemory => Self::OutOfMemory,
            Fault::Broken(reason) => Self::Broken(reason),
            Fault::Failed(failure) => Self::Broken(failure.to_string()),
        }
    }
}
