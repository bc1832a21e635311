//! What a front end supplies: a way to build, check and measure one candidate.

use std::path::Path as Folder;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tunewright_core::space::Step;
use tunewright_core::strategy::Demands;
use tunewright_core::{Design, Path, Space};

use crate::mutex::lock;
use crate::store::{Choice, Failure, FailureKind, Finding, KeyLock, Trial};

/// A design of the job's space. In a tree that is being discovered, only its build completes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// Its place in the space, as far as that is known. Empty for a tree's stored winner.
    pub path: Path,
    /// Its plans and values.
    pub choice: Choice,
}

impl Candidate {
    /// The design of `space` at `path`.
    pub fn at(space: &Space, path: Path) -> Self {
        let choice = Choice {
            design: space.design(&path),
            config: space.config(&path),
        };
        Self { path, choice }
    }
}

/// What a build showed, whether or not it succeeded.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The decisions that it made, in a tree that is being discovered.
    pub trace: Vec<Step>,
    /// Designs that the program itself expects most of, the best first.
    pub leads: Vec<Design>,
    /// It takes its defaults where a design does not fit, so it may be given a guess.
    pub recovers: bool,
    /// What it expects the candidate's metric to be like. Finite, and lower is better.
    pub estimate: Option<f64>,
    /// Candidates for which this is the same behave the same, so only the first is run.
    pub product: Option<String>,
    /// What it took and needs, from which the search learns what not to try.
    pub demands: Demands,
    /// It ended with [`Fault::Stopped`] because of [`Context::is_straggler`].
    pub is_abandoned: bool,
}

/// Why a step gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The candidate is to blame, and loses.
    Failed(Failure),
    /// The step was told to stop, or the user interrupted it. Nothing is held against anyone.
    Stopped,
    /// The device has too little free memory, which may pass.
    OutOfMemory,
    /// Every worker has been retired.
    NoWorker,
    /// Tuning itself cannot go on, for this reason.
    Broken(String),
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Separates what a candidate is blamed for from what ends the search.
pub fn blame<T>(result: Result<T, Fault>) -> Result<Result<T, Failure>, Fault> {
    match result {
        Err(Fault::Failed(failure)) => Ok(Err(failure)),
        result => result.map(Ok),
    }
}

/// What a search's time budget goes by, where that is not the wall time.
pub trait Clock: std::fmt::Debug + Sync {
    /// It stands still while the search is held up.
    fn now(&self) -> Instant;
}

/// In seconds.
pub(super) type CompileLimit = Mutex<Option<f64>>;

/// What a step needs to know of the run around it.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// Outlives an interrupted run and goes when the search ends. `None` if the store has none to
    /// offer.
    pub folder: Option<&'a Folder>,
    pub(super) interrupt: Option<&'a AtomicBool>,
    pub(super) abandoned: Option<&'a AtomicBool>,
    pub(super) clock: Option<&'a dyn Clock>,
    pub(super) deadline: Option<Instant>,
    /// How long a compile is waited for, which changes as others end.
    pub(super) compile_limit: Option<&'a CompileLimit>,
    /// Where a search notes the candidates that could end its process.
    pub(super) key_lock: Option<&'a KeyLock>,
    /// The candidate that is being checked.
    pub(super) on_trial: Option<&'a Choice>,
}

impl<'a> Context<'a> {
    /// For steps outside a search. They end early once `interrupt` is set.
    pub fn new(interrupt: Option<&'a AtomicBool>) -> Self {
        Self {
            folder: None,
            interrupt,
            abandoned: None,
            clock: None,
            deadline: None,
            compile_limit: None,
            key_lock: None,
            on_trial: None,
        }
    }

    /// The same, with steps also ending once `abandoned` is set.
    pub fn until(self, abandoned: &'a AtomicBool) -> Self {
        Self {
            abandoned: Some(abandoned),
            ..self
        }
    }

    /// Whether a long step should end now with [`Fault::Stopped`].
    pub fn should_stop(&self) -> bool {
        self.is_interrupted() || is_set(self.abandoned) || self.is_late()
    }

    /// Whether a compile that has run for `age` is so much slower than the others that the search
    /// would do without it.
    pub fn is_straggler(&self, age: Duration) -> bool {
        let limit = self.compile_limit.and_then(|limit| *lock(limit));
        limit.is_some_and(|limit| age.as_secs_f64() > limit)
    }

    /// Waits for `time`, or until [`Context::should_stop`].
    pub fn pause(&self, time: Duration) {
        const POLL: Duration = Duration::from_millis(10);
        let began = Instant::now();
        while began.elapsed() < time && !self.should_stop() {
            std::thread::sleep(POLL.min(time));
        }
    }

    /// Notes that the candidate being checked is about to run where it could end this process,
    /// so that a restart leaves it out if it does.
    pub fn note_risk(&self) {
        if let Some((key_lock, choice)) = self.key_lock.zip(self.on_trial) {
            key_lock.note_risk(choice);
        }
    }

    /// The same for `work` that runs `choice` ahead of its turn. A crash goes into the journal at
    /// once, since the search may not live to that turn.
    pub fn at_risk<T>(
        &self,
        choice: &Choice,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Some(key_lock) = self.key_lock else {
            return work();
        };
        key_lock.note_risk(choice);
        let result = work();
        key_lock.clear_risk();
        if let Err(Fault::Failed(failure)) = &result
            && failure.kind == FailureKind::Crash
        {
            // A store that cannot be written is reported when the turn comes.
            let _ = key_lock.journal(&Trial {
                choice: choice.clone(),
                failure: Some(failure.clone()),
                ..Trial::default()
            });
        }
        result
    }

    /// Withdraws that note, since whatever ends the process now is not the candidate.
    pub fn clear_risk(&self) {
        self.key_lock.inspect(|key_lock| key_lock.clear_risk());
    }

    pub(super) fn is_interrupted(&self) -> bool {
        is_set(self.interrupt)
    }

    pub(super) fn now(&self) -> Instant {
        self.clock.map_or_else(Instant::now, Clock::now)
    }

    pub(super) fn since(&self, began: Instant) -> Duration {
        self.now() - began
    }

    pub(super) fn is_late(&self) -> bool {
        self.deadline.is_some_and(|end| self.now() >= end)
    }
}

fn is_set(flag: Option<&AtomicBool>) -> bool {
    flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
}

/// Turns designs into things that can run. With several jobs it is called from several threads.
pub trait Builder: Sync {
    /// A candidate that is ready to run. Dropping one must leave what [`Builder::restore`] needs.
    type Built: Send;

    /// Compiles and loads `candidate`.
    fn build(&self, candidate: &Candidate, context: &Context) -> Result<Self::Built, Fault>;

    /// [`Builder::build`], for a front end whose builds have more to tell.
    fn attempt(
        &self,
        candidate: &Candidate,
        context: &Context,
    ) -> (Result<Self::Built, Fault>, Facts) {
        (self.build(candidate, context), Facts::default())
    }

    /// With [`builds_ahead`](crate::SearchPlan::builds_ahead): waits until one of `untried` can be
    /// had without waiting, and gives its position.
    fn first_ready(&self, _untried: &[Candidate], _context: &Context) -> usize {
        0
    }

    /// What an interrupted run built and checked for `candidate`, if it is still there.
    fn restore(&self, _candidate: &Candidate, _context: &Context) -> Option<Self::Built> {
        None
    }

    /// Frees a candidate that can no longer win.
    fn discard(&self, _built: Self::Built) {}

    /// Whether a stored winner can still be used. One that cannot is searched for again.
    fn is_usable(&self, _winner: &Candidate, _context: &Context) -> bool {
        true
    }
}

/// Runs candidates, one at a time, on the thread that started the job.
pub trait Bench<Built> {
    /// Runs the baseline and keeps its output as the reference. If that run also measured it,
    /// gives the value.
    fn set_reference(&mut self, baseline: &Built, context: &Context) -> Result<Option<f64>, Fault>;

    /// Takes the reference from a baseline that [`Builder::restore`] gave, without running it.
    /// Says whether it could.
    fn restore_reference(&mut self, _baseline: &Built) -> bool {
        false
    }

    /// Runs a candidate and compares its output with the reference. If that run also measured
    /// it, gives the value.
    fn check(&mut self, candidate: &Built, context: &Context) -> Result<Option<f64>, Fault>;

    /// Runs the would-be winner of an exact metric again, and fails it if its output changes.
    /// Its build is given if the search still has that.
    fn repeat(
        &mut self,
        _winner: &Candidate,
        _built: Option<Built>,
        _context: &Context,
    ) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether no candidate can be held to the baseline's output, so that none may win.
    fn keeps_baseline(&self) -> bool {
        false
    }

    /// Why the baseline may not win, though it stays the reference.
    fn baseline_breach(&self) -> Option<Failure> {
        None
    }

    /// Comes after the last trial. Fails the baseline if the rejected candidates were the right ones.
    fn review_baseline(&mut self, _baseline: &Built, _context: &Context) -> Result<(), Fault> {
        Ok(())
    }

    /// Adds what the record should say of how the candidates were run and checked.
    fn annotate(&self, _finding: &mut Finding) {}

    /// One fresh value for each of `round`, taken in that order. Lower is better. A candidate's
    /// own failure goes in its place in the list.
    fn sample(
        &mut self,
        round: &[&Built],
        context: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault>;
}
