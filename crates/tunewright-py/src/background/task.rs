//! One search or check that calls of a key are waiting for.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::Size;
use tunewright_kernel::{Demand, Gate, Winners, hang_limit};

use super::slice;
use crate::compile::CompileHandle;
use crate::tuning::{TuningEnd, TuningReport};

/// How long a task waits when it is first put off, and how often that doubles.
const FIRST_WAIT: Duration = Duration::from_secs(2);
const MAX_DOUBLINGS: u32 = 6;

/// A key that is only ever called beside other work must not keep the others waiting.
pub(super) const MAX_REFUSALS: u32 = 50;

/// How much longer than a hung kernel a step of a search may hold the program.
const MAX_STALL: Duration = Duration::from_secs(5);

const STALLED: &str = "a trial in the background did not end; it may hang, compile for long, or \
                       need a lock that the caller holds";

pub(super) fn failed(why: String) -> TuningReport {
    let warning = format!("tuning failed ({why}); the baseline is used");
    (TuningEnd::Failed(why), vec![warning], Vec::new())
}

pub struct Task {
    /// It is for calls of a similar size.
    pub size: Size,
    /// What its search starts from and adds to.
    pub winners: Mutex<Winners>,
    /// A fork has none of its parent's threads, and starts over.
    process: u32,
    progress: Mutex<Progress>,
}

pub(super) struct Progress {
    pub phase: Phase,
    pub demand: Demand,
    /// The events around one of the program's own launches.
    pub launch: Option<[tunewright_cuda::Event; 2]>,
    /// Until then a call is only counted.
    pub rests_until: Instant,
    /// How many of its turns in a row the device was not to be had for.
    pub refusals: u32,
    setbacks: u32,
    /// The program has stopped waiting for its search, whose end counts for nothing.
    has_stalled: bool,
    /// That search has still not ended, and holds its key's lock.
    pub is_stuck: bool,
    pub time: Duration,
    /// Dropping them would stop them.
    pub compiles: Vec<CompileHandle>,
}

pub(super) enum Phase {
    Waiting,
    Running {
        gate: Arc<Gate>,
        /// The device's free memory when the search began.
        free: u64,
        session: Py<PyAny>,
    },
    Ended(Box<TuningReport>),
    Done,
    /// It is not tried again in this process.
    Failed,
}

/// What a search came to, and how long the program was held for it.
pub struct Ended {
    pub report: TuningReport,
    pub time: Duration,
}

impl Task {
    pub(super) fn new(size: Size, winners: Winners) -> Self {
        let now = Instant::now();
        Self {
            size,
            winners: Mutex::new(winners),
            process: std::process::id(),
            progress: Mutex::new(Progress {
                phase: Phase::Waiting,
                demand: Demand::new(now),
                launch: None,
                rests_until: now,
                refusals: 0,
                setbacks: 0,
                has_stalled: false,
                is_stuck: false,
                time: Duration::ZERO,
                compiles: Vec::new(),
            }),
        }
    }

    /// The lock must not be held while Python runs. `None` in a fork, where it may be held for good.
    pub(super) fn progress(&self) -> Option<MutexGuard<'_, Progress>> {
        (self.process == std::process::id()).then(|| lock(&self.progress))
    }

    fn is(&self, test: impl FnOnce(&Phase) -> bool) -> Option<bool> {
        self.progress().map(|progress| test(&progress.phase))
    }

    pub fn is_waiting(&self) -> bool {
        self.is(|it| matches!(it, Phase::Waiting)) == Some(true)
    }

    pub fn is_under_way(&self) -> bool {
        self.is(|it| matches!(it, Phase::Running { .. } | Phase::Ended(_))) == Some(true)
    }

    pub fn has_failed(&self) -> bool {
        self.is(|it| matches!(it, Phase::Failed)) == Some(true)
    }

    pub fn is_stuck(&self) -> bool {
        self.progress().is_some_and(|progress| progress.is_stuck)
    }

    pub fn is_done(&self) -> bool {
        self.is(|it| matches!(it, Phase::Done)) != Some(false)
    }

    pub(super) fn enter(&self, phase: Phase) {
        if let Some(progress) = self.unfinished() {
            set_phase(progress, phase);
        }
    }

    /// A search may outlast a task that was handed over.
    fn unfinished(&self) -> Option<MutexGuard<'_, Progress>> {
        let is_open =
            |it: &MutexGuard<Progress>| !(it.has_stalled || matches!(it.phase, Phase::Done));
        self.progress().filter(is_open)
    }

    /// Gives its search a slice, and gives the search up if that does not end.
    pub(super) fn open(&self, gate: &Gate) {
        let milliseconds = self.progress().and_then(|it| it.demand.milliseconds);
        let call = Duration::try_from_secs_f64(milliseconds.unwrap_or(0.0) / 1e3);
        let limit = MAX_STALL + hang_limit(call.unwrap_or_default());
        if gate.open_for(slice::LENGTH, limit).is_err() {
            Python::attach(|py| self.abandon(py));
            gate.release();
        }
    }

    fn abandon(&self, py: Python) {
        let Some(mut progress) = self.unfinished() else {
            return;
        };
        let session = match &progress.phase {
            Phase::Running { session, .. } => Some(session.clone_ref(py)),
            _ => None,
        };
        (progress.has_stalled, progress.is_stuck) = (true, true);
        set_phase(progress, Phase::Ended(Box::new(failed(STALLED.to_owned()))));
        if let Some(Err(error)) = session.map(|it| it.call_method0(py, "abandon")) {
            error.write_unraisable(py, None);
        }
    }

    /// Has it wait again, for longer each time, and lets others go first meanwhile.
    pub(super) fn put_off(&self) {
        if let Some(mut progress) = self.unfinished() {
            let time = FIRST_WAIT * (1 << progress.setbacks.min(MAX_DOUBLINGS));
            (progress.setbacks, progress.refusals) = (progress.setbacks.saturating_add(1), 0);
            (progress.phase, progress.rests_until) = (Phase::Waiting, Instant::now() + time);
        }
    }

    /// What its search came to, once. It is done after that.
    pub fn collect(&self) -> Option<Ended> {
        let mut progress = self.progress()?;
        match std::mem::replace(&mut progress.phase, Phase::Done) {
            Phase::Ended(report) => Some(Ended {
                report: *report,
                time: progress.time,
            }),
            phase => {
                progress.phase = phase;
                None
            }
        }
    }

    /// Its calls need it no more. A search that is under way ends, and leaves its journal.
    pub fn finish(&self) {
        if let Some(Phase::Running { gate, .. }) = self.progress().as_ref().map(|it| &it.phase) {
            gate.release();
        }
        self.enter(Phase::Done);
    }

    pub fn fail(&self) {
        if let Some(progress) = self.progress() {
            set_phase(progress, Phase::Failed);
        }
    }
}

fn set_phase(mut progress: MutexGuard<Progress>, phase: Phase) {
    let has_compiled = !matches!(phase, Phase::Waiting | Phase::Running { .. });
    let _compiles = has_compiled.then(|| std::mem::take(&mut progress.compiles));
    progress.phase = phase;
    // Dropping a compile may run Python.
    drop(progress);
}
