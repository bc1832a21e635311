//! What to search for, and how.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tunewright_core::strategy::{Settings, Strategy, StrategyKind};
use tunewright_core::{Budget, Design, Space};

use super::{Clock, PriorFrom};
use crate::query::Query;
use crate::store::{Key, Scale};

/// A search for one key's winner.
#[derive(Debug)]
pub struct Job<'a> {
    /// What the winner is for.
    pub query: Query<'a>,
    /// What to try.
    pub plan: SearchPlan<'a>,
    /// Which design runs without tuning.
    pub baseline: Baseline,
    /// What kind of values the bench gives.
    pub metric: Metric,
    /// What those values are to the user.
    pub scale: Scale,
    /// What the lock and the journal go by, if not by the query's key.
    pub journal_key: Option<Key>,
    /// How long to wait for another process that is searching for the same key.
    pub lock_wait: Duration,
    /// Ends the run early, with the best so far, once it is set.
    pub interrupt: Option<&'a AtomicBool>,
    /// Takes the place of the wall clock.
    pub clock: Option<&'a dyn Clock>,
}

impl<'a> Job<'a> {
    /// A job with the default plan.
    pub fn new(query: Query<'a>, metric: Metric) -> Self {
        Self {
            query,
            plan: SearchPlan::default(),
            baseline: Baseline::First,
            metric,
            scale: Scale::default(),
            journal_key: None,
            lock_wait: Duration::from_secs(120),
            interrupt: None,
            clock: None,
        }
    }
}

/// Which designs a search tries, and how many.
#[derive(Debug, Default)]
pub struct SearchPlan<'a> {
    /// What becomes of a winner that is stored already.
    pub start: Start,
    /// Designs to try right after the baseline. Those that the space lacks are passed over.
    pub hints: Vec<Design>,
    /// The winners of the most alike earlier runs are hints too, as they always are in a tree.
    pub tries_earlier_winners: bool,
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
    /// The time budget counts the runs that were interrupted, too. Otherwise a search that is
    /// always interrupted before its time is up would never end. For the same reason, finals that
    /// were interrupted go on with few entrants.
    pub resumes_time: bool,
    /// Fixes the strategy's choices and the order within rounds.
    pub seed: u64,
    /// How many candidates may build at once. With fewer than two, no thread is started.
    pub jobs: usize,
    /// The builder has begun on all designs by itself, so they are tried as they become ready.
    pub builds_ahead: bool,
    /// The metric is the time of a run, and builds go on meanwhile. Up to this value a trial costs
    /// little but its build, so that a search with no budget makes use of its `jobs`.
    pub slowest_cheap_trial: Option<f64>,
    /// Keeps `jobs` trials out at once, but builds them in turn on the calling thread, so that a
    /// seed fixes the whole run.
    pub simulates_jobs: bool,
    /// The search steers by the builds' estimates, and only this many of the best are measured.
    pub shortlist: Option<usize>,
    /// The search ends once a confirmed candidate's metric is this or lower.
    pub target: Option<f64>,
    /// [`Bench::repeat`](crate::Bench::repeat) is asked of a noisy metric's winner, too.
    pub repeats_winner: bool,
    /// Afterwards, each parameter that makes no measurable difference gets the baseline's value.
    pub simplifies: bool,
}

/// What a search does with a stored winner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// It gives that.
    #[default]
    Reuse,
    /// The same, unless a smaller budget or an easier target cut its search short, or it was not
    /// given one of the hints. Then this one goes on from its trials, which count toward the budget.
    Extend,
    /// It goes on from its trials, which cost none of the budget, and replaces it.
    Continue,
    /// It starts afresh, and replaces it.
    Retune,
}

impl Start {
    /// What the user's two flags ask for, or `self` if neither is set.
    pub fn unless(self, retune: bool, continues: bool) -> Self {
        match (retune, continues) {
            (true, _) => Self::Retune,
            (false, true) => Self::Continue,
            (false, false) => self,
        }
    }

    /// Whether a stored winner may be the answer.
    pub fn reuses(self) -> bool {
        matches!(self, Self::Reuse | Self::Extend)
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

pub(crate) type MakeStrategy = dyn Fn(&Space) -> Box<dyn Strategy> + Send + Sync;

/// Starts a strategy of the user's own for each search.
#[derive(Clone)]
pub struct OwnStrategy(pub(crate) Arc<MakeStrategy>);

impl OwnStrategy {
    /// `start` is given the space that is about to be searched.
    pub fn new<S: Strategy + 'static>(start: impl Fn(&Space) -> S + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |space| Box::new(start(space))))
    }
}

impl fmt::Debug for OwnStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnStrategy")
    }
}
