//! The config of each thread's last call of a kernel.

use std::sync::{Arc, Weak};

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::cell::GilCell;
use crate::cold::Origin;

thread_local! {
    /// Its address names the thread. A `Weak` of it tells when the thread has ended, and keeps any
    /// later thread from getting the same address.
    static THREAD: Arc<()> = Arc::new(());
}

#[inline]
fn this_thread() -> *const () {
    THREAD.try_with(Arc::as_ptr).unwrap_or(std::ptr::null())
}

struct LastCall {
    thread: Weak<()>,
    config: Py<PyAny>,
    /// `None` if the config was assigned.
    origin: Option<Origin>,
}

/// One entry for each thread, with the latest call's last.
#[derive(Default)]
#[pyclass(frozen, subclass, module = "tunewright._native")]
pub struct LastCalls(GilCell<Vec<LastCall>>);

#[pymethods]
impl LastCalls {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// The config of this thread's last call. If it has made none, that of any thread's.
    #[getter(config)]
    pub fn config(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.read(py, |call| call.config.clone_ref(py))
            .ok_or_else(|| PyAttributeError::new_err("best_config is set by the first call"))
    }

    #[setter(config)]
    pub fn assign(&self, config: &Bound<PyAny>) {
        self.record(config, self.origin(config.py()));
    }

    fn clear(&self, py: Python) {
        let _calls = self.0.with(py, std::mem::take);
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.0
            .traverse(|calls| calls.iter().try_for_each(|call| visit.call(&call.config)))
    }

    fn __clear__(&self, py: Python) {
        self.clear(py);
    }
}

impl LastCalls {
    pub(super) fn origin(&self, py: Python) -> Option<Origin> {
        self.read(py, |call| call.origin)?
    }

    #[inline]
    pub fn record(&self, config: &Bound<PyAny>, origin: Option<Origin>) {
        let thread = this_thread();
        let update = |calls: &mut Vec<LastCall>| match calls.last_mut() {
            Some(call) if call.thread.as_ptr() == thread => {
                call.origin = origin;
                let is_other = !call.config.is(config);
                Some(is_other.then(|| std::mem::replace(&mut call.config, config.clone().unbind())))
            }
            _ => None,
        };
        if self.0.with(config.py(), update).is_none() {
            self.record_after_another_thread(config, origin);
        }
    }

    #[cold]
    fn record_after_another_thread(&self, config: &Bound<PyAny>, origin: Option<Origin>) {
        let latest = LastCall {
            thread: THREAD.try_with(Arc::downgrade).unwrap_or_default(),
            config: config.clone().unbind(),
            origin,
        };
        let _outdated = self.0.with(config.py(), |calls| {
            let is_outdated = |call: &mut LastCall| {
                call.thread.ptr_eq(&latest.thread) || call.thread.strong_count() == 0
            };
            let outdated: Vec<_> = calls.extract_if(.., is_outdated).collect();
            calls.push(latest);
            outdated
        });
    }

    fn read<T>(&self, py: Python, read: impl FnOnce(&LastCall) -> T) -> Option<T> {
        let thread = this_thread();
        self.0.with(py, |calls| {
            let own = calls.iter().rfind(|call| call.thread.as_ptr() == thread);
            own.or(calls.last()).map(read)
        })
    }
}
