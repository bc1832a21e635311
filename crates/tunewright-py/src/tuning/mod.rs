//! The Triton front end: hands one call to the engine, with Triton as the bench's back end.

pub mod arguments;
mod backend;
mod bucket;
mod compile_order;
mod compiler;
mod exploration;
mod footprint;
mod gpu;
pub mod host;
mod outcome;
mod progress;
mod space;
mod spec;
pub mod torch_device;
mod total_time;

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use backend::TritonBackend;
pub use backend::keeps_order;
pub use bucket::{Buckets, alignment_of};
use compile_order::longest_first;
use compiler::TritonCompiler;
pub use compiler::{MIN_BACKGROUND_DEADLINE, MIN_DEADLINE};
pub use exploration::{PyExploration, edited};
pub use gpu::{Arena, Gpu};
use host::{Host, PythonBackend};
pub use outcome::{TuningEnd, TuningReport};
use progress::ProgressTicker;
use pyo3::prelude::*;
pub use space::{PySpace, satisfy};
pub use spec::{TuningSpec, duration};
use total_time::ALLOWANCE;
pub use total_time::{Stopwatch, is_out_of_time, set_total_time};
use tunewright_core::numerics::Numerics;
use tunewright_core::strategy::StrategyKind;
use tunewright_core::{Path, Space};
use tunewright_cuda::Identity;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Preloaded, Scale, Store, Unit};
use tunewright_engine::{Baseline, Event, Job, Metric, Mode, Source, Start, catch_panic};
use tunewright_kernel::{Call, KernelBench, KernelBuilder, Method, SettingsHint, Winners};

use crate::compile;
use crate::error::value_error;
use crate::plain::Plain;
use crate::stats::Counter;

/// A close call may hold up a first call for this long, twice. It buys hundreds of samples of a
/// small kernel, and a large one is steady enough to need few.
const PATIENCE: Duration = Duration::from_millis(20);

/// A kernel of up to this many milliseconds takes about as long to check and time as a tiny one.
const SLOWEST_CHEAP_TRIAL: f64 = 5.0;

/// The most compiles that are queued before the first is needed.
const MAX_AHEAD: usize = 2048;

/// What `tunewright.preload()` read, for calls that must not touch a file.
static PRELOADED: Mutex<Option<Preloaded>> = Mutex::new(None);

thread_local! {
    /// A hook that launches another cold kernel must not start a search within this one.
    static IS_TUNING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, within which kernels may be tuned though a search is under way. That search must
/// not hold the device meanwhile.
pub fn allowing_searches<T>(work: impl FnOnce() -> T) -> T {
    let was_tuning = IS_TUNING.replace(false);
    let result = work();
    IS_TUNING.set(was_tuning);
    result
}

/// Whether this thread is checking or timing candidates.
pub fn is_tuning() -> bool {
    IS_TUNING.get()
}

/// A `Request` of `tunewright._triton` or of `tunewright._function`.
#[derive(Default, FromPyObject)]
pub struct Request {
    spec: Plain<TuningSpec>,
    /// Where the user would change a setting.
    pub hint: Plain<SettingsHint>,
    /// `None` is by the user's own `do_bench`.
    timing: Plain<Option<Method>>,
    pub gpu: Option<Py<Gpu>>,
    /// A graph is being captured, so only what was preloaded may be used.
    pub is_capturing: bool,
    /// The call only compiles.
    is_warm_up: bool,
    /// A lasting name of the function that gives the expected outputs.
    reference: Option<String>,
    resume: bool,
    /// The stored winner does not launch.
    #[pyo3(default)]
    pub retune: bool,
    /// The candidates are invented.
    #[pyo3(default)]
    pub exploration: Option<Py<PyExploration>>,
    compile_timeout: Option<f64>,
    /// Nothing is compiled, so nothing is gained by more jobs.
    interpreted: bool,
}

impl Request {
    pub fn may_measure(&self) -> bool {
        !(IS_TUNING.get() || self.is_warm_up || self.is_capturing)
    }

    pub fn numerics(&self) -> PyResult<Numerics> {
        Ok(self.spec.0.check_settings()?.numerics)
    }

    fn identity(&self) -> Option<&Identity> {
        let of_driver = self.gpu.as_ref().map(|gpu| &gpu.get().identity);
        of_driver.or(self.spec.0.gpu.as_ref())
    }

    /// Those that its search would compile ahead.
    pub fn certain_designs(&self, space: &Space) -> PyResult<Vec<Path>> {
        let job = self.job(space, self.spec.0.check_settings()?.numerics)?;
        Ok(certain_designs(&job).unwrap_or_default())
    }

    fn job<'a>(&self, space: &'a Space, numerics: Numerics) -> PyResult<Job<'a>> {
        let (Plain(spec), Plain(hint)) = (&self.spec, &self.hint);
        let mut checks = vec![numerics.to_string()];
        checks.extend(spec.rtol.map(|value| format!("rtol={value:e}")));
        checks.extend(spec.atol.map(|value| format!("atol={value:e}")));
        checks.extend(hint.ignore.iter().map(|name| format!("ignore={name}")));
        checks.extend(self.reference.iter().map(|it| format!("reference={it}")));
        let metric = match self.timing.0 {
            None => Metric::Exact,
            Some(_) => Metric::Noisy {
                patience: PATIENCE,
                shares_cpu: false,
            },
        };
        let store = match self.is_capturing {
            true => Store::in_memory(lock(&PRELOADED).clone().unwrap_or_default()),
            false => Store::from_env(),
        };
        let mut job = spec.job((space, store, self.identity()), checks.join(" "), metric)?;
        match &self.exploration {
            Some(exploration) => job.plan.own_strategy = Some(exploration.get().inner.strategy()),
            None => job.baseline = Baseline::FirstThatWorks,
        }
        job.plan.start = Start::Reuse.unless(self.retune, self.resume);
        job.plan.slowest_cheap_trial = self.timing.0.map(|_| SLOWEST_CHEAP_TRIAL);
        job.scale = Scale::time(Unit::Milliseconds);
        Ok(job)
    }
}

/// Every design, if the search is sure to try them all. They can then be compiled ahead, and
/// measured in their order. Other searches keep a trial out for each core.
fn certain_designs(job: &Job) -> Option<Vec<Path>> {
    let tries_all = matches!(
        job.plan.strategy,
        StrategyKind::Auto | StrategyKind::Exhaustive
    );
    (tries_all && job.plan.budget.time.is_none() && job.plan.own_strategy.is_none())
        .then_some(())?;
    let planned = job
        .plan
        .strategy
        .planned_trials(job.query.space, job.plan.budget)?;
    job.query.space.count_up_to(planned.min(MAX_AHEAD))?;
    Some(job.query.space.paths().collect())
}

/// Gives a strategy's name back, or raises `ValueError`.
#[pyfunction]
pub fn check_strategy(name: &str) -> PyResult<String> {
    let strategy: StrategyKind = name.parse().map_err(value_error)?;
    Ok(strategy.to_string())
}

/// Gives the proper spelling of a numerics mode, or raises `ValueError`.
#[pyfunction]
pub fn check_numerics(name: &str) -> PyResult<String> {
    name.trim()
        .parse::<Numerics>()
        .map(|mode| mode.to_string())
        .map_err(value_error)
}

/// Reads every stored winner into memory. Gives their number, or why the store cannot be read.
#[pyfunction]
pub fn preload(py: Python) -> (usize, Option<String>) {
    match py.detach(|| Store::from_env().preload()) {
        Ok(preloaded) => {
            let count = preloaded.count();
            *lock(&PRELOADED) = Some(preloaded);
            (count, None)
        }
        Err(error) => (0, Some(error.to_string())),
    }
}

pub fn has_preloaded() -> bool {
    lock(&PRELOADED).is_some()
}

/// The first design of `space` that builds for the call that `session` holds.
pub fn baseline(session: &Bound<PyAny>, space: &Space) -> PyResult<Option<Path>> {
    let mut request = Request::default();
    request.spec.0.numerics = Numerics::Close.to_string();
    request.spec.0.strategy = StrategyKind::Auto.to_string();
    let nothing = (space, &Call::default(), &Mutex::default());
    Ok(match tune(session, (&mut request, Mode::Off), nothing)?.0 {
        TuningEnd::Served(served) => Some(served.path),
        _ => None,
    })
}

/// Finds the config for the call that `session` holds.
pub fn tune(
    session: &Bound<PyAny>,
    how: (&mut Request, Mode),
    asked: (&Space, &Call, &Mutex<Winners>),
) -> PyResult<TuningReport> {
    let py = session.py();
    tune_on(py, &Host::new(py, session.clone().unbind())?, how, asked)
}

/// [`tune_on`], or its like for another kind of session.
pub type Tuner = fn(
    Python,
    &Host,
    (&mut Request, Mode),
    (&Space, &Call, &Mutex<Winners>),
) -> PyResult<TuningReport>;

/// The same as [`tune`], for the session of `host`.
pub fn tune_on(
    py: Python,
    host: &Host,
    (request, mode): (&mut Request, Mode),
    (space, work, winners): (&Space, &Call, &Mutex<Winners>),
) -> PyResult<TuningReport> {
    let deadline = duration(request.compile_timeout);
    let backend = TritonBackend {
        host,
        compiler: TritonCompiler::new(host, deadline, request.exploration.is_some()),
        gpu: request.gpu.as_ref().map(Py::get),
        is_exact: request.numerics()? == Numerics::Exact,
    };
    tune_with(
        py,
        (host, &backend),
        (request, mode),
        (space, work, winners),
    )
}

/// The same with any back end.
pub fn tune_with(
    py: Python,
    (host, backend): (&Host, &impl PythonBackend),
    (request, mode): (&Request, Mode),
    (space, work, winners): (&Space, &Call, &Mutex<Winners>),
) -> PyResult<TuningReport> {
    let mut settings = request.spec.0.check_settings()?;
    (settings.has_reference, settings.is_interpreted) =
        (request.reference.is_some(), request.interpreted);
    let numerics = settings.numerics;
    let (was_tuning, is_exploring) = (IS_TUNING.replace(true), request.exploration.is_some());
    let outcome = py.detach(|| {
        let mut job = request.job(space, numerics)?;
        job.interrupt = Some(&host.interrupted);
        let mut certain = Vec::new();
        if mode == Mode::Tune && !request.interpreted {
            match certain_designs(&job) {
                Some(all) => certain = all,
                None => job.plan.jobs = host.priority().of(compile::cores()),
            }
        }
        backend.adapt(&mut job, &mut settings, &certain);
        let (builder, hint) = (KernelBuilder::new(backend), &request.hint.0);
        let device = request.identity().map(|gpu| gpu.uuid.clone());
        let method = request.timing.0.unwrap_or(Method::ByBackend);
        let mut bench = KernelBench::new(&builder, settings, method, device);
        if is_exploring {
            bench = bench.exploring(&ALLOWANCE);
        }
        let mut known = lock(winners).clone();
        let (mut warnings, mut miss) = (Vec::new(), None);
        let ended = std::thread::scope(|scope| {
            let mut progress = ProgressTicker::new(scope, host);
            let on_event = &mut |event: Event| {
                match (&host.gate, &event) {
                    // Another key can be tuned meanwhile.
                    (Some(gate), Event::Waiting) => gate.cancel(),
                    (Some(_), _) => {}
                    (None, _) => progress.see(&event),
                }
                if matches!(event, Event::Waiting | Event::Started { .. }) {
                    host.begin_tuning();
                }
                match event {
                    Event::StoreFailed(error) => warnings.push(error.to_string()),
                    Event::Missed(reason) => miss = Some(reason.to_owned()),
                    Event::Started { .. } => {
                        let gpu = request.gpu.as_ref().map(Py::get);
                        if let Some(gpu) = gpu.filter(|_| host.gate.is_none()) {
                            builder.start_helper(gpu.free_memory());
                        }
                        backend.begin(&longest_first(space, &certain));
                    }
                    Event::Trial { .. } => Counter::Trials.bump(),
                    Event::StillWaiting => drop(host.should_stop()),
                    _ => {}
                }
            };
            let call = (work, &mut known, hint);
            catch_panic(|| tunewright_kernel::serve((job, mode), &mut bench, call, on_event))
        });
        *lock(winners) = known;
        if let Some(stopwatch) = host.stopwatch.get().filter(|_| !is_exploring) {
            stopwatch.count_against_exploring();
        }
        let has_ended = matches!(&ended, Ok(Ok(served)) if served.source != Source::Interrupted);
        if host.interrupted.load(Relaxed) && !has_ended {
            bench.close();
            return Ok((TuningEnd::CutShort, warnings, Vec::new()));
        }
        let (ending, mut others, mut notes) =
            outcome::report(ended, hint, (bench.close(), Vec::from_iter(miss)));
        // The user did not ask for any invented config, and loses nothing by its failure.
        let told = if is_exploring {
            &mut notes
        } else {
            &mut warnings
        };
        told.append(&mut others);
        PyResult::Ok((ending, warnings, notes))
    });
    IS_TUNING.set(was_tuning);
    let report = host.take_interruption().map_or(outcome, Err)?;
    if let (TuningEnd::Served(served), false) = (&report.0, request.is_capturing) {
        crate::binaries::note_served(host.session.bind(py), space, served)?;
    }
    Ok(report)
}
