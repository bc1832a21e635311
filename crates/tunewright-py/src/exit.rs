//! Python ends a daemon thread wherever it stands, which inside a tuning would abort the process.
//! So an exit first stops the tunings of other threads, as Ctrl-C would, and waits for them.

use std::ffi::c_ulong;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;
use std::thread::ThreadId;
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PySystemExit};
use pyo3::prelude::*;
use tunewright_engine::catch_panic;

const POLL: Duration = Duration::from_millis(5);

/// The thread that runs the exit handlers. A later one of those may still tune.
static EXITING: OnceLock<ThreadId> = OnceLock::new();

/// The process that [`RUNNING`] is for. A fork has none of its parent's threads.
static OWNER: AtomicU32 = AtomicU32::new(0);
static RUNNING: AtomicU32 = AtomicU32::new(0);

pub fn is_exiting() -> bool {
    EXITING.get().is_some()
}

/// Holds an exit back while it lives.
pub struct ExitGuard(ThreadId);

impl ExitGuard {
    pub fn new(_: Python) -> PyResult<Self> {
        if OWNER.swap(std::process::id(), Relaxed) != std::process::id() {
            RUNNING.store(0, Relaxed);
        }
        RUNNING.fetch_add(1, Relaxed);
        let guard = Self(thread::current().id());
        guard.check().map(|()| guard)
    }

    /// `SystemExit`, which ends a thread in silence, once another thread exits.
    pub fn check(&self) -> PyResult<()> {
        match EXITING.get() {
            Some(exiting) if *exiting != self.0 => Err(PySystemExit::new_err(())),
            _ => Ok(()),
        }
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Relaxed);
    }
}

/// A thread as Python knows it.
#[derive(Clone, Copy)]
pub struct PythonThread(c_ulong);

impl PythonThread {
    pub fn current(py: Python) -> Option<Self> {
        let id = py.import("threading").ok()?.call_method0("get_ident");
        id.ok()?.extract().ok().map(Self)
    }

    /// It is raised when the thread next runs Python code, which may then leave a lock held.
    #[allow(unsafe_code)]
    pub fn raise_system_exit(self, py: Python) {
        let class = py.get_type::<PySystemExit>();
        // SAFETY: this thread is attached, `class` is an exception's, and an unknown id is ignored.
        unsafe { pyo3::ffi::PyThreadState_SetAsyncExc(self.0 as _, class.as_ptr()) };
    }
}

/// Runs `work` on another thread, while this one runs Python's signal handlers. If one raises, the
/// flag that `work` is given is set.
pub fn interruptibly<T: Send>(
    py: Python,
    work: impl FnOnce(&AtomicBool) -> T + Send,
) -> PyResult<T> {
    let (exit, interrupted) = (ExitGuard::new(py)?, &AtomicBool::new(false));
    py.detach(|| {
        thread::scope(|scope| {
            let run = || catch_panic(|| work(interrupted));
            let worker = thread::Builder::new().spawn_scoped(scope, run)?;
            while !worker.is_finished() {
                let checked = Python::attach(|py| py.check_signals()).and(exit.check());
                checked.inspect_err(|_| interrupted.store(true, Relaxed))?;
                thread::sleep(POLL);
            }
            let ended = worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            ended.map_err(PyRuntimeError::new_err)
        })
    })
}

/// For `atexit`.
#[pyfunction]
pub fn stop_tunings(py: Python) -> PyResult<()> {
    EXITING.get_or_init(|| thread::current().id());
    while OWNER.load(Relaxed) == std::process::id() && RUNNING.load(Relaxed) > 0 {
        py.detach(|| thread::sleep(POLL));
        py.check_signals()?;
    }
    Ok(())
}
