//! The Triton front end: hands one call to the engine, with Triton as the bench's back end.

pub mod arguments;
mod backend;
mod bucket;
mod compiler;
mod gpu;
pub mod host;
mod outcome;
mod progress;
mod space;
pub mod torch_device;

use std::sync::Mutex;
use std::time::Duration;

use backend::TritonBackend;
pub use backend::keeps_order;
pub use bucket::{Buckets, alignment_of};
use compiler::TritonCompiler;
pub use gpu::{Arena, Gpu};
use host::Host;
pub use outcome::Ending;
use outcome::Report;
use progress::ProgressTicker;
use pyo3::prelude::*;
pub use space::{PySpace, satisfy};
use tunewright_core::numerics::{Numerics, Tolerances};
use tunewright_core::strategy::StrategyKind;
use tunewright_core::{Budget, Path, Space};
use tunewright_cuda::Identity;
use tunewright_engine::host::{DeviceKey, key_on};
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Fields, Key, Preloaded, Scale, Store, Unit, digest};
use tunewright_engine::{Baseline, Event, Job, Metric, Mode, Query, Start, catch_panic};
use tunewright_kernel::{
    Call, CheckSettings, KernelBench, KernelBuilder, Method, SettingsHint, SettingsOrigin, Winners,
};

use crate::compile;
use crate::error::value_error;
use crate::stats::Counter;

/// A close call may hold up a first call for this long, twice. It buys hundreds of samples of a
/// small kernel, and a large one is steady enough to need few.
const PATIENCE: Duration = Duration::from_millis(20);

/// The most compiles that are queued before the first is needed.
const MAX_AHEAD: usize = 2048;

/// What `tunewright.preload()` read, for calls that must not touch a file.
static PRELOADED: Mutex<Option<Preloaded>> = Mutex::new(None);

/// A `tunewright._triton.request.Request`.
#[derive(Default, FromPyObject)]
pub struct Request {
    name: String,
    source: Vec<String>,
    versions: Fields,
    input: Fields,
    gpu: Option<Py<Gpu>>,
    /// The model, UUID, PCI bus id and driver of a GPU that is reached through torch.
    torch_identity: Option<(String, String, String, String)>,
    /// A graph is being captured, so only what was preloaded may be used.
    pub is_capturing: bool,
    /// The call only compiles.
    pub is_warm_up: bool,
    numerics: String,
    rtol: Option<f64>,
    atol: Option<f64>,
    ignore: Vec<String>,
    reset_to_zero: Vec<String>,
    /// A lasting name of the function that gives the expected outputs.
    reference: Option<String>,
    /// Where the user would change a setting, and the kernel's name there.
    origin: String,
    pattern: String,
    user_timed: bool,
    timing: String,
    strategy: String,
    trials: Option<usize>,
    time: Option<f64>,
    resume: bool,
    /// The stored winner does not launch.
    #[pyo3(default)]
    pub retune: bool,
    compile_timeout: Option<f64>,
    /// Nothing is compiled, so nothing is gained by more jobs.
    interpreted: bool,
}

impl Request {
    fn identity(&self) -> Option<Identity> {
        let through_torch = self.torch_identity.clone().map(identity);
        self.gpu
            .as_ref()
            .map(|gpu| gpu.get().identity.clone())
            .or(through_torch)
    }

    fn key(&self, numerics: Numerics) -> Key {
        let settings = [("rtol", self.rtol), ("atol", self.atol)].into_iter();
        let settings = settings.filter_map(|(name, value)| Some(format!(" {name}={:e}", value?)));
        let ignored = self.ignore.iter().map(|name| format!(" ignore={name}"));
        let ignored = ignored.chain(
            self.reference
                .iter()
                .map(|name| format!(" reference={name}")),
        );
        Key {
            source: digest(&self.source),
            numerics: format!("{numerics}{}", settings.chain(ignored).collect::<String>()),
            input: self.input.clone(),
            ..key_on(&self.name, self.identity().as_ref(), self.versions.clone())
        }
    }

    fn check_settings(&self, numerics: Numerics) -> CheckSettings {
        CheckSettings {
            numerics,
            tolerances: Tolerances {
                rtol: self.rtol,
                atol: self.atol,
            },
            has_reference: self.reference.is_some(),
            baseline_may_vary: false,
            is_interpreted: self.interpreted,
        }
    }

    fn settings_hint(&self) -> SettingsHint {
        SettingsHint {
            origin: match self.origin.as_str() {
                "patch" => SettingsOrigin::Patch,
                "run" => SettingsOrigin::Run,
                _ => SettingsOrigin::Decorator,
            },
            pattern: self.pattern.clone(),
            ignore: self.ignore.clone(),
            reset_to_zero: self.reset_to_zero.clone(),
        }
    }

    fn method(&self) -> PyResult<Method> {
        match self.timing.as_str() {
            _ if self.user_timed => Ok(Method::ByBackend),
            "cold" => Ok(Method::Cold),
            "cold_and_warm" => Ok(Method::ColdAndWarm),
            "in_graph" => Ok(Method::InGraph),
            other => Err(value_error(format!("`{other}` is no way of timing"))),
        }
    }

    fn job<'a>(&self, space: &'a Space, numerics: Numerics) -> PyResult<Job<'a>> {
        DeviceKey::from_env().map_err(value_error)?;
        let metric = match self.user_timed {
            true => Metric::Exact,
            false => Metric::Noisy {
                patience: PATIENCE,
                shares_cpu: false,
            },
        };
        let preloaded = || lock(&PRELOADED).clone().unwrap_or_default();
        let store = if self.is_capturing {
            Store::in_memory(preloaded())
        } else {
            Store::from_env()
        };
        let mut job = Job::new(Query::new(self.key(numerics), space, store), metric);
        job.baseline = Baseline::FirstThatWorks;
        job.plan.strategy = self.strategy.parse().map_err(value_error)?;
        job.plan.budget = Budget {
            trials: self.trials,
            time: duration(self.time),
        };
        job.plan.start = Start::Reuse.unless(self.retune, self.resume);
        job.scale = Scale::time(Unit::Milliseconds);
        Ok(job)
    }
}

/// A GPU as torch describes it.
pub fn identity((model, uuid, pci_bus_id, driver): (String, String, String, String)) -> Identity {
    Identity {
        model,
        uuid,
        pci_bus_id,
        driver,
    }
}

/// A time too long to count is no limit.
pub fn duration(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?).ok()
}

/// Every design, if the search is sure to try them all. They can then be compiled ahead, and
/// measured in their order. Other searches keep a trial out for each core.
fn certain_designs(job: &Job) -> Option<Vec<Path>> {
    let tries_all = matches!(
        job.plan.strategy,
        StrategyKind::Auto | StrategyKind::Exhaustive
    );
    (tries_all && job.plan.budget.time.is_none()).then_some(())?;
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

/// The first design of `space` that builds for the call that `session` holds.
pub fn baseline(session: &Bound<PyAny>, space: &Space) -> PyResult<Option<Path>> {
    let request = Request {
        numerics: Numerics::Close.to_string(),
        strategy: StrategyKind::Auto.to_string(),
        user_timed: true,
        ..Request::default()
    };
    let nothing = (space, &Call::default(), &Mutex::default());
    Ok(match tune(session, (&request, Mode::Off), nothing)?.0 {
        Ending::Served(served) => Some(served.path),
        _ => None,
    })
}

/// Finds the config for the call that `session` holds.
pub fn tune(
    session: &Bound<PyAny>,
    (request, mode): (&Request, Mode),
    (space, work, winners): (&Space, &Call, &Mutex<Winners>),
) -> PyResult<Report> {
    let py = session.py();
    let numerics = request.numerics.parse().map_err(value_error)?;
    let host = Host::new(py, session.clone().unbind())?;
    let outcome = py.detach(|| {
        let mut job = request.job(space, numerics)?;
        job.interrupt = Some(&host.interrupted);
        let mut certain = Vec::new();
        if mode == Mode::Tune && !request.interpreted {
            match certain_designs(&job) {
                Some(all) => certain = all,
                None => job.plan.jobs = compile::cores(),
            }
        }
        let backend = TritonBackend {
            host: &host,
            compiler: TritonCompiler::new(&host, duration(request.compile_timeout)),
            gpu: request.gpu.as_ref().map(Py::get),
            is_exact: numerics == Numerics::Exact,
        };
        let (builder, hint) = (KernelBuilder::new(&backend), request.settings_hint());
        let (settings, device) = (request.check_settings(numerics), request.identity());
        let device = device.map(|gpu| gpu.uuid);
        let mut bench = KernelBench::new(&builder, settings, request.method()?, device);
        let mut known = lock(winners).clone();
        let (mut warnings, mut miss) = (Vec::new(), None);
        let ended = std::thread::scope(|scope| {
            let mut progress = ProgressTicker::new(scope, &host);
            let on_event = &mut |event: Event| {
                progress.see(&event);
                match event {
                    Event::StoreFailed(error) => warnings.push(error.to_string()),
                    Event::Missed(reason) => miss = Some(reason.to_owned()),
                    Event::Started { .. } => backend.compiler.begin(&certain),
                    Event::Trial { .. } => Counter::Trials.bump(),
                    Event::StillWaiting => drop(host.should_stop()),
                    _ => {}
                }
            };
            let call = (work, &mut known, &hint);
            catch_panic(|| tunewright_kernel::tune((job, mode), &mut bench, call, on_event))
        });
        warnings.extend(bench.close());
        *lock(winners) = known;
        PyResult::Ok(outcome::report(
            ended,
            &hint,
            (warnings, Vec::from_iter(miss)),
        ))
    });
    host.take_interruption().map_or(outcome, Err)
}
