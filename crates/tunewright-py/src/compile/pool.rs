//! The process's queue of compiles, and the threads that each keep one worker busy.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_engine::catch_panic;
use tunewright_engine::mutex::lock;

use super::share::CoreShare;
use super::task::{CompileHandle, CompileJob, CompileResult, CompileTask, Priority};
use super::worker::Worker;
use crate::cell::GilCell;

/// A cold step meets its kernels one right after another. After that a worker only holds on to
/// memory that the program has since changed.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// How often a waiting thread looks whether another process has given cores up.
const POLL: Duration = Duration::from_millis(100);

/// A worker runs on the stack of the thread that forked it, and compilers recurse deeply.
const STACK_BYTES: usize = 64 << 20;

/// With the process that it belongs to, since a fork has none of its threads.
static POOL: GilCell<Option<(u32, Arc<Pool>)>> = GilCell::new(None);

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Arc<CompileTask>>,
    threads: usize,
    busy: usize,
    /// Held while there is work.
    share: Option<CoreShare>,
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Queues `job`.
pub fn submit(job: CompileJob, priority: Priority) -> CompileHandle {
    let pool = Python::attach(|py| {
        POOL.with(py, |pool| {
            let process = std::process::id();
            std::mem::forget(pool.take_if(|(owner, _)| *owner != process));
            Arc::clone(&pool.get_or_insert_with(|| (process, Arc::default())).1)
        })
    });
    let (task, handle) = CompileTask::new(job, priority);
    let mut state = lock(&pool.state);
    if state.threads <= state.busy + state.queue.len() && state.threads < priority.of(cores()) {
        let pool = Arc::clone(&pool);
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        state.threads += usize::from(thread.spawn(move || pool.work()).is_ok());
    }
    let place = state.queue.partition_point(|it| it.priority <= priority);
    match state.threads {
        0 => task.end(CompileResult::NotCompiled),
        _ => state.queue.insert(place, task),
    }
    pool.changed.notify_one();
    handle
}

impl Pool {
    fn work(&self) {
        let mut worker = None;
        while let Some(task) = self.next() {
            let verdict = catch_panic(|| Worker::compile(&mut worker, &task));
            lock(&self.state).busy -= 1;
            task.end(verdict.unwrap_or(CompileResult::NotCompiled));
        }
    }

    /// `None` when there has long been nothing to do.
    fn next(&self) -> Option<Arc<CompileTask>> {
        let (began, cores) = (Instant::now(), cores());
        let mut state = lock(&self.state);
        loop {
            state.queue.retain(|task| !task.is_withdrawn());
            if let Some(priority) = state.queue.front().map(|task| task.priority) {
                let sharers = state.share.get_or_insert_with(CoreShare::new).count();
                if state.busy < priority.of(cores).div_ceil(sharers) {
                    state.busy += 1;
                    return state.queue.pop_front();
                }
            } else if state.busy == 0 {
                state.share = None;
            }
            if state.queue.is_empty() && began.elapsed() > IDLE_LIMIT {
                state.threads -= 1;
                return None;
            }
            let woken = self.changed.wait_timeout(state, POLL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
