//! Calls into the Python side of a tuning, and sorts out what its exceptions mean.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tunewright::engine::Fault;
use tunewright::store::{Failure, FailureKind};
use tunewright_cuda::CudaError;

/// The most of an exception's text that a record keeps.
const LOG_CHARS: usize = 2000;

pub struct Host {
    /// A `tunewright._triton.session.Session`.
    session: Py<PyAny>,
    /// Ctrl-C, or another exception that is not an error, to be raised again once the loop ends.
    interruption: Mutex<Option<PyErr>>,
    pub interrupted: AtomicBool,
    /// Tuning ended for want of memory, so a later call may do better.
    pub short_of_memory: AtomicBool,
    /// How a candidate that ran in this process broke its context. Nothing works after that.
    fatal_crash: OnceLock<String>,
}

impl Host {
    pub fn new(session: Py<PyAny>) -> Self {
        Self {
            session,
            interruption: Mutex::default(),
            interrupted: AtomicBool::new(false),
            short_of_memory: AtomicBool::new(false),
            fatal_crash: OnceLock::new(),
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
        if let Some(reason) = self.fatal_crash.get() {
            return Err(Fault::Broken(format!(
                "a config broke the device's context ({reason}), and a restart will leave it out"
            )));
        }
        Python::attach(|py| {
            work(self.session.bind(py)).map_err(|error| self.judge(py, error, kind))
        })
    }

    fn judge(&self, py: Python, error: PyErr, kind: Option<FailureKind>) -> Fault {
        if !error.is_instance_of::<PyException>(py) {
            self.interrupt(error);
            return Fault::Stopped;
        }
        let explained = self.session.call_method1(py, "explain", (error.value(py),));
        let explained = explained.and_then(|explained| explained.extract::<(String, String)>(py));
        let (cause, reason) = explained.unwrap_or_else(|_| (String::new(), error.to_string()));
        let kind = match (cause.as_str(), kind) {
            ("memory", _) => return self.out_of_memory(),
            (_, None) => return Fault::Broken(reason),
            ("resources", _) => FailureKind::OutOfResources,
            (_, Some(kind)) => kind,
        };
        let text = error.to_string();
        let log = text
            .chars()
            .skip(text.chars().count().saturating_sub(LOG_CHARS))
            .collect();
        Failure { kind, reason, log }.into()
    }

    /// Runs Python's signal handlers, and says whether the tuning has been interrupted.
    pub fn should_stop(&self) -> bool {
        // A handler's own exception, an alarm's for one, ends the call as Ctrl-C does.
        if let Err(error) = Python::attach(|py| py.check_signals()) {
            self.interrupt(error);
        }
        self.interrupted.load(Relaxed)
    }

    fn interrupt(&self, error: PyErr) {
        *self
            .interruption
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(error);
        self.interrupted.store(true, Relaxed);
    }

    pub fn take_interruption(&self) -> Option<PyErr> {
        self.interruption
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    /// Ends the tuning because the running candidate broke the context.
    pub fn lose_context(&self, reason: String) -> Fault {
        Fault::Broken(self.fatal_crash.get_or_init(|| reason).clone())
    }

    /// The failure of the candidate that broke the context, if one has.
    pub fn fatal_crash(&self) -> Option<Failure> {
        self.fatal_crash
            .get()
            .map(|reason| Failure::new(FailureKind::Crash, reason))
    }

    pub fn out_of_memory(&self) -> Fault {
        self.short_of_memory.store(true, Relaxed);
        Fault::Broken("the device has too little free memory to tune".to_owned())
    }

    pub fn cuda(&self, error: CudaError) -> Fault {
        if error.is_out_of_memory() {
            return self.out_of_memory();
        }
        Fault::Broken(format!("CUDA failed: {error}"))
    }
}
