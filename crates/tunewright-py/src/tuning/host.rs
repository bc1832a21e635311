//! Calls into the Python side of a tuning, and sorts out what its exceptions mean.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tunewright_core::Path;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Fault, Job};
use tunewright_kernel::{CheckSettings, Gate, KernelBackend};

use super::total_time::{Stopwatch, is_out_of_time};
use crate::compile::Priority;
use crate::exit::{ExitGuard, is_exiting};

/// The most of an exception's text that a record keeps.
const LOG_CHARS: usize = 2000;

/// A back end whose candidates are Python's to build.
pub trait PythonBackend: KernelBackend {
    /// Changes what would suit a Triton kernel. The search is sure to try `certain`.
    fn adapt(&self, _job: &mut Job, _settings: &mut CheckSettings, _certain: &[Path]) {}

    /// A search begins.
    fn begin(&self, certain: &[Path]);
}

pub struct Host {
    /// A `tunewright._triton.session.TuningSession`, or a `tunewright._inductor.trials.Trials`.
    pub session: Py<PyAny>,
    /// Ctrl-C, or another exception that is not an error, to be raised again once the loop ends.
    interruption: Mutex<Option<PyErr>>,
    pub interrupted: AtomicBool,
    /// Behind a gate the search's thread has one instead.
    exit: Option<ExitGuard>,
    /// Set if the search runs behind the program.
    pub gate: Option<Arc<Gate>>,
    /// There once the call does more than it would without tuning.
    pub stopwatch: OnceLock<Stopwatch>,
}

impl Host {
    pub fn new(py: Python, session: Py<PyAny>) -> PyResult<Self> {
        Ok(Self {
            session,
            interruption: Mutex::default(),
            interrupted: AtomicBool::new(false),
            exit: Some(ExitGuard::new(py)?),
            gate: None,
            stopwatch: OnceLock::new(),
        })
    }

    pub fn behind(self, gate: Arc<Gate>) -> Self {
        let (gate, exit) = (Some(gate), None);
        Self { gate, exit, ..self }
    }

    pub fn priority(&self) -> Priority {
        (self.gate.as_ref()).map_or(Priority::Foreground, |_| Priority::Background)
    }

    /// From now on the time counts toward `total_time`. Behind a gate, that of the slices does.
    pub fn begin_tuning(&self) {
        if self.gate.is_none() {
            self.stopwatch.get_or_init(Stopwatch::start);
        }
    }

    /// Notes an exit, the end of `total_time`, or a cancelled search.
    fn look_out(&self) {
        let is_cut_short = match &self.gate {
            Some(gate) => gate.is_cancelled() || is_exiting() || is_out_of_time(),
            None => self.stopwatch.get().is_some() && is_out_of_time(),
        };
        self.interrupted.fetch_or(is_cut_short, Relaxed);
        if let Some(Err(exit)) = self.exit.as_ref().map(ExitGuard::check) {
            self.interrupt(exit);
        }
    }

    /// Python work that is the tuner's own, so that an exception ends the tuning.
    pub fn own<T>(
        &self,
        work: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> Result<T, Fault> {
        self.attempt(None, work)
    }

    /// Python work for a candidate, which fails with `kind` if that raises.
    pub fn on_behalf<T>(
        &self,
        kind: FailureKind,
        work: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> Result<T, Fault> {
        self.attempt(Some(kind), work)
    }

    /// Python work that only informs the user, so that its failure changes nothing.
    pub fn tell(&self, work: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<()>) {
        let _section = self.gate.as_deref().map(Gate::enter);
        Python::attach(|py| match work(self.session.bind(py)) {
            Err(error) if !error.is_instance_of::<PyException>(py) => self.interrupt(error),
            _ => {}
        });
    }

    fn attempt<T>(
        &self,
        kind: Option<FailureKind>,
        work: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> Result<T, Fault> {
        // The work is still done, since it may be what puts the caller's memory back.
        self.look_out();
        let _section = self.gate.as_deref().map(Gate::enter);
        Python::attach(|py| {
            work(self.session.bind(py)).map_err(|error| self.fault_of(py, error, kind))
        })
    }

    fn fault_of(&self, py: Python, error: PyErr, kind: Option<FailureKind>) -> Fault {
        if !error.is_instance_of::<PyException>(py) {
            self.interrupt(error);
            return Fault::Stopped;
        }
        let explained = self.session.call_method1(py, "explain", (error.value(py),));
        let explained = explained.and_then(|explained| explained.extract::<(String, String)>(py));
        let (cause, reason) = explained.unwrap_or_else(|_| (String::new(), error.to_string()));
        let kind = match (cause.as_str(), kind) {
            ("memory", _) => return Fault::OutOfMemory,
            ("program", _) | (_, None) => return Fault::Broken(reason),
            ("resources", _) => FailureKind::OutOfResources,
            (_, Some(kind)) => kind,
        };
        let text = error.to_string();
        let log = text
            .chars()
            .skip(text.chars().count().saturating_sub(LOG_CHARS))
            .collect();
        Fault::Failed(Failure {
            log,
            ..Failure::new(kind, reason)
        })
    }

    /// Runs Python's signal handlers, and says whether the tuning has been interrupted.
    pub fn should_stop(&self) -> bool {
        // A handler's own exception, an alarm's for one, ends the call as Ctrl-C does.
        if self.gate.is_none()
            && let Err(error) = Python::attach(|py| py.check_signals())
        {
            self.interrupt(error);
        }
        self.look_out();
        self.interrupted.load(Relaxed)
    }

    fn interrupt(&self, error: PyErr) {
        *lock(&self.interruption) = Some(error);
        self.interrupted.store(true, Relaxed);
    }

    pub fn take_interruption(&self) -> Option<PyErr> {
        lock(&self.interruption).take()
    }
}
