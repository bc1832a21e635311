//! One compile, from its request to its verdict.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Failure, FailureKind};

/// A `tunewright._triton.compiling.CompileJob`.
#[derive(FromPyObject)]
pub struct CompileJob {
    /// Compiles it, in a process that was forked after it was made. Says whether that worked,
    /// or gives a `CompileError`.
    pub(super) run: Py<PyAny>,
    /// Takes the `message` of a later job there, and gives its `run`, or `None` if it cannot.
    pub(super) revive: Py<PyAny>,
    /// Makes a fresh fork fit to compile.
    pub(super) settle: Py<PyAny>,
    /// Empty if it cannot be sent.
    pub(super) message: Vec<u8>,
    /// The settings that reach the compiler unseen. A fork made under others is of no use.
    pub(super) environment: String,
}

/// Who waits for a compile, the most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The program.
    Foreground,
    /// A search behind the program.
    Background,
    /// One that has not begun.
    Ahead,
}

impl Priority {
    /// How many of the `cores` such compiles take. Cores share caches, memory and often their
    /// arithmetic, so even the lowest priority would slow the program if it took them all.
    pub fn of(self, cores: usize) -> usize {
        match self {
            Self::Foreground => cores,
            Self::Background | Self::Ahead => cores.div_ceil(4),
        }
    }
}

pub enum CompileResult {
    /// It is in the cache. This is what the compiler printed.
    Compiled(String),
    /// It raised an exception, which is the last line that it printed.
    Raised(String),
    /// The compiler proper refused it, as it would in any process.
    Rejected { reason: String, log: String },
    /// It found no process, and may be tried in this one.
    NotCompiled,
    /// It ended its process.
    Aborted { how: String, log: String },
}

/// A compiler says what is wrong first, and then prints all of the kernel's code.
const LOG_CHARS: usize = 2000;

/// For the record of a config that did not compile.
pub fn build_failure(reason: String, log: &str) -> Failure {
    Failure {
        log: log.chars().take(LOG_CHARS).collect(),
        ..Failure::new(FailureKind::BuildError, reason)
    }
}

pub(super) struct CompileTask {
    pub job: CompileJob,
    pub priority: Priority,
    began: Mutex<Option<Instant>>,
    took: OnceLock<Duration>,
    withdrawn: AtomicBool,
    result: Sender<CompileResult>,
}

impl CompileTask {
    pub fn new(job: CompileJob, priority: Priority) -> (Arc<Self>, CompileHandle) {
        let ((result, ended), began, withdrawn) = (channel(), Mutex::default(), false.into());
        let task = Arc::new(Self {
            job,
            priority,
            began,
            took: OnceLock::new(),
            withdrawn,
            result,
        });
        (task.clone(), CompileHandle(task, ended))
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Relaxed)
    }

    /// The wait for a fork is not the compile's fault, so it has an age only while a worker has it.
    pub fn set_running(&self, is_running: bool) {
        *lock(&self.began) = is_running.then(Instant::now);
    }

    pub fn end(&self, verdict: CompileResult) {
        self.took.get_or_init(|| self.age());
        let _ = self.result.send(verdict);
    }

    fn age(&self) -> Duration {
        lock(&self.began)
            .as_ref()
            .map(Instant::elapsed)
            .unwrap_or_default()
    }
}

/// Dropping it stops the compile.
pub struct CompileHandle(Arc<CompileTask>, Receiver<CompileResult>);

impl CompileHandle {
    /// The verdict, if it comes within `time`.
    pub fn wait(&self, time: Duration) -> Option<CompileResult> {
        self.1.recv_timeout(time).ok()
    }

    pub fn has_ended(&self) -> bool {
        self.0.took.get().is_some()
    }

    /// How long a worker has had it, or how long it took if it has ended.
    pub fn age(&self) -> Duration {
        self.0.took.get().copied().unwrap_or_else(|| self.0.age())
    }
}

impl Drop for CompileHandle {
    fn drop(&mut self) {
        self.0.withdrawn.store(true, Relaxed);
    }
}
