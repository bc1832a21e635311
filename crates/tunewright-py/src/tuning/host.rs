//! Calls into the Python side of a tuning, and sorts out what its exceptions mean.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tunewright_engine::Fault;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Failure, FailureKind};

use crate::exit::ExitGuard;

/// The most of an exception's text that a record keeps.
const LOG_CHARS: usize = 2000;

pub struct Host {
    /// A `tunewright._triton.session.TuningSession`, or a `tunewright._inductor.trials.Trials`.
    session: Py<PyAny>,
    /// Ctrl-C, or another exception that is not an error, to be raised again once the loop ends.
    interruption: Mutex<Option<PyErr>>,
    pub interrupted: AtomicBool,
    exit: ExitGuard,
}

impl Host {
    pub fn new(py: Python, session: Py<PyAny>) -> PyResult<Self> {
        Ok(Self {
            session,
            interruption: Mutex::default(),
            interrupted: AtomicBool::new(false),
            exit: ExitGuard::new(py)?,
        })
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
        if let Err(exit) = self.exit.check() {
            self.interrupt(exit);
        }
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
            (_, None) => return Fault::Broken(reason),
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
        if let Err(error) = Python::attach(|py| py.check_signals()).and(self.exit.check()) {
            self.interrupt(error);
        }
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
