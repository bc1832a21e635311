//! A task's compiles, and the thread of its search.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyCFunction;
use tunewright_engine::mutex::lock;
use tunewright_engine::{Mode, catch_panic};
use tunewright_kernel::{Call, Gate};

use super::slice::{self, Slice};
use super::task::{MAX_REFUSALS, Phase, Task, failed};
use crate::compile::{self, CompileJob, Priority};
use crate::error::value_error;
use crate::exit::{ExitGuard, PythonThread, is_exiting};
use crate::tuning::host::Host;
use crate::tuning::{Gpu, PySpace, Request, Tuner, TuningEnd, TuningReport};

/// The copy of a call's tensors takes this part of the free memory at most, and so does the bench.
const MEMORY_PART: u64 = 8;

/// A search gives its memory back when its key's next call is overdue by this long.
const MAX_OVERDUE: Duration = Duration::from_secs(5);

/// An exit waits this long for a stalled trial to end, and as long again once it has interrupted it.
const EXIT_GRACE: Duration = Duration::from_secs(1);

const POLL: Duration = Duration::from_millis(20);

/// Python and Triton's compiler expect the stack of a main thread.
const STACK_BYTES: usize = 16 << 20;

/// Queues the compiles that the task's search is sure to need, for as long as a slice lasts.
pub fn compile_ahead(
    task: &Task,
    (session, request): (&Bound<PyAny>, &Request),
    space: &PySpace,
) -> PyResult<()> {
    let Some(slice) = Slice::on_host(slice::share(session.py())?) else {
        return Ok(());
    };
    let mut compiles = Vec::new();
    for path in request.certain_designs(&space.0)? {
        if slice.elapsed() > slice::LENGTH {
            break;
        }
        // The search meets the same error, and records it.
        let job = match session.call_method1("job", (path,)) {
            Err(error) if error.is_instance_of::<PyException>(session.py()) => continue,
            job => job?.extract::<Option<CompileJob>>()?,
        };
        compiles.extend(job.map(|job| compile::submit(job, Priority::Ahead)));
    }
    if let Some(mut progress) = task.progress() {
        progress.compiles.append(&mut compiles);
    }
    Ok(())
}

struct Search {
    task: Arc<Task>,
    gate: Arc<Gate>,
    session: Py<PyAny>,
    request: Mutex<Request>,
    space: Py<PySpace>,
    work: Call,
    tuner: Tuner,
    has_ended: AtomicBool,
    exit: Mutex<Option<ExitGuard>>,
}

/// Copies the tensors of the call that `session` holds, and starts to search on those. Says
/// whether there was room for that.
pub fn start(
    task: &Arc<Task>,
    (session, request): (&Bound<PyAny>, Request),
    (space, work, tuner): (Py<PySpace>, Call, Tuner),
) -> PyResult<bool> {
    let (py, gate) = (session.py(), Arc::new(Gate::default()));
    let gpu = request.gpu.as_ref().map(Py::get);
    let free = match gpu {
        Some(gpu) => gpu.free_memory(),
        None => (session.getattr("device")?.call_method0("free_memory")?).extract()?,
    };
    match session.call_method1("detach", (free / MEMORY_PART,)) {
        Err(error) if error.is_instance_of::<PyMemoryError>(py) => {
            task.put_off();
            return Ok(false);
        }
        detached => detached?,
    };
    gpu.map(Gpu::is_idle);
    let (exit, context) = (
        ExitGuard::new(py)?,
        (py.import("contextvars")?.call_method0("copy_context")?).unbind(),
    );
    let search = Arc::new(Search {
        task: task.clone(),
        gate: gate.clone(),
        session: session.clone().unbind(),
        request: Mutex::new(request),
        space,
        work,
        tuner,
        has_ended: AtomicBool::new(false),
        exit: Mutex::new(Some(exit)),
    });
    let session = session.clone().unbind();
    task.enter(Phase::Running {
        gate,
        free,
        session,
    });
    let run = move || {
        // The caller's context holds Triton's allocator.
        Python::attach(|py| {
            let search = search.clone();
            let run =
                PyCFunction::new_closure(py, None, None, move |args, _| search.run(args.py()));
            drop(run.and_then(|run| context.call_method1(py, "run", (run,))));
        });
        lock(&search.exit).take();
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(run)?;
    Ok(true)
}

impl Search {
    fn run(&self, py: Python) {
        slice::IS_SEARCH.set(true);
        let own_thread = PythonThread::current(py);
        let mut request = std::mem::take(&mut *lock(&self.request));
        let gpu = request
            .gpu
            .as_ref()
            .map(|gpu| gpu.get().on_default_stream());
        let ended = py.detach(|| {
            catch_panic(|| {
                thread::scope(|scope| {
                    scope.spawn(|| self.supervise(gpu.as_ref(), own_thread));
                    (gpu.as_ref()).inspect(|gpu| tunewright_cuda::compile_own_kernels(&gpu.stream));
                    let ended = catch_panic(|| self.tune(&mut request));
                    self.in_section(|session| session.call_method0("let_go").map(drop))
                        .unwrap_or_default();
                    self.has_ended.store(true, Relaxed);
                    ended
                })
            })
        });
        if let Some(mut progress) = self.task.progress() {
            progress.is_stuck = false;
        }
        let ended = ended.flatten().and_then(|it| it.map_err(|e| e.to_string()));
        match ended.unwrap_or_else(failed) {
            // Another process may be tuning its key, and the next task gets on meanwhile.
            (TuningEnd::CutShort | TuningEnd::OutOfMemory, ..) => self.task.put_off(),
            report => self.task.enter(Phase::Ended(Box::new(report))),
        }
    }

    fn in_section<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> PyResult<T> {
        let _section = self.gate.enter();
        Python::attach(|py| work(self.session.bind(py)))
    }

    fn tune(&self, request: &mut Request) -> PyResult<TuningReport> {
        if let Some(gpu) = &request.gpu {
            gpu.get().stream.make_current().map_err(value_error)?;
        }
        request.gpu =
            self.in_section(|session| Ok(session.call_method0("take_over")?.extract()?))?;
        Python::attach(|py| {
            let host = Host::new(py, self.session.clone_ref(py))?.behind(self.gate.clone());
            let asked = (&self.space.get().0, &self.work, &self.task.winners);
            (self.tuner)(py, &host, (request, Mode::Tune), asked)
        })
    }

    /// Ends a search that its key's calls no longer carry on, and lets it give its memory back.
    fn supervise(&self, gpu: Option<&Gpu>, searching: Option<PythonThread>) {
        while !self.has_ended.load(Relaxed) {
            if is_exiting() && self.task.is_stuck() {
                return self.let_exit(searching);
            }
            let is_stranded = (self.task.progress()).is_some_and(|it| {
                it.demand.overdue(Instant::now()) > MAX_OVERDUE || it.refusals >= MAX_REFUSALS
            });
            if is_exiting() {
                self.gate.release();
            } else if is_stranded {
                self.gate.cancel();
            }
            // Freeing waits for the work that is queued, so that must be seen to get on.
            if is_stranded
                && self.gate.is_awaited()
                && let Some(_slice) = Slice::on_host(1.0)
                && gpu.is_none_or(|gpu| gpu.is_idle_within(slice::MAX_DRAIN))
            {
                self.task.open(&self.gate);
            }
            thread::sleep(POLL);
        }
    }

    /// A trial that still runs Python would abort the exit. One that is blocked for good cannot.
    fn let_exit(&self, searching: Option<PythonThread>) {
        let ends = || {
            thread::sleep(EXIT_GRACE);
            self.has_ended.load(Relaxed)
        };
        if ends() {
            return;
        }
        Python::attach(|py| searching.inspect(|it| it.raise_system_exit(py)));
        if !ends() {
            lock(&self.exit).take();
        }
    }
}
