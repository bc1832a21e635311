//! The front end for a compiler whose candidates are compiled and run in this process.

use std::time::Duration;

use pyo3::prelude::*;
use tunewright::client::ClientError;
use tunewright_core::numerics::Tolerances;
use tunewright_core::{Budget, Space};
use tunewright_engine::host::{DeviceKey, key_on};
use tunewright_engine::store::{Fields, Key, Store, digest};
use tunewright_engine::{Event, Job, Metric, Query, Source, Start, catch_panic};
use tunewright_kernel::{CheckSettings, KernelBench, KernelBuilder, Method};

use super::found::{Found, raised};
use super::graph_backend::GraphBackend;
use crate::error::value_error;
use crate::stats::Counter;
use crate::tuning::host::Host;
use crate::tuning::{duration, identity};

/// Little beside a compile, and hundreds of samples.
const PATIENCE: Duration = Duration::from_secs(1);

/// What is tuned, and how.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct InProcessOptions {
    name: String,
    source: Vec<String>,
    versions: Fields,
    input: Fields,
    /// The model, UUID, PCI bus id and driver.
    gpu: Option<(String, String, String, String)>,
    /// The mode with its tolerances, for the key.
    numerics: String,
    /// The same, apart.
    standard: (String, Option<f64>, Option<f64>),
    mode: String,
    strategy: String,
    trials: Option<usize>,
    time: Option<f64>,
    retune: bool,
}

impl InProcessOptions {
    fn standard(&self) -> PyResult<CheckSettings> {
        let (ref numerics, rtol, atol) = self.standard;
        Ok(CheckSettings {
            numerics: numerics.parse().map_err(value_error)?,
            tolerances: Tolerances { rtol, atol },
            has_reference: false,
            baseline_may_vary: true,
            is_interpreted: false,
        })
    }

    fn job<'a>(&self, space: &'a Space) -> PyResult<Job<'a>> {
        DeviceKey::from_env().map_err(value_error)?;
        let gpu = self.gpu.clone().map(identity);
        let key = Key {
            source: digest(&self.source),
            numerics: self.numerics.clone(),
            input: self.input.clone(),
            ..key_on(&self.name, gpu.as_ref(), self.versions.clone())
        };
        let metric = Metric::Noisy {
            patience: PATIENCE,
            shares_cpu: self.gpu.is_none(),
        };
        let mut job = Job::new(Query::new(key, space, Store::from_env()), metric);
        job.plan.strategy = self.strategy.parse().map_err(value_error)?;
        job.plan.budget = Budget {
            trials: self.trials,
            time: duration(self.time),
        };
        job.plan.start = Start::Reuse.unless(self.retune, false);
        Ok(job)
    }
}

/// Gives the stored or the newly found winner, if the mode allows one, and what the user should be
/// warned of. A search that fails raises `RuntimeError`.
#[pyfunction]
pub fn tune_in_process(
    py: Python,
    trials: Py<PyAny>,
    request: InProcessOptions,
) -> PyResult<(Option<Found>, Option<String>)> {
    let backend = GraphBackend(Host::new(py, trials)?);
    let (builder, standard) = (KernelBuilder::new(&backend), request.standard()?);
    let gpu = request.gpu.as_ref().map(|(_, uuid, ..)| uuid.clone());
    let space = Space::undiscovered();
    let mut job = request.job(&space)?;
    job.interrupt = Some(&backend.0.interrupted);
    let mode = request.mode.parse().map_err(value_error)?;
    let mut warning = None;
    let on_event = &mut |event: Event| {
        let finished = match event {
            Event::StoreFailed(error) => return warning = Some(error.to_string()),
            Event::Trial { finished, .. } => Some(finished),
            Event::StillWaiting => None,
            _ => return,
        };
        finished.inspect(|_| Counter::Trials.bump());
        (backend.0).tell(|trials| trials.call_method1("progress", (finished,)).map(drop));
    };
    let (ended, warnings) = py.detach(|| {
        let mut bench = KernelBench::new(&builder, standard, Method::ByBackend, gpu);
        let ended =
            catch_panic(|| tunewright_engine::tune(&job, mode, &builder, &mut bench, on_event));
        (ended, bench.close())
    });
    if let Some(error) = backend.0.take_interruption() {
        return Err(error);
    }
    let warning = warning
        .into_iter()
        .chain(warnings)
        .reduce(|a, b| format!("{a}\n{b}"));
    let outcome = ended.and_then(|ended| ended.map_err(|error| error.to_string()));
    let outcome = outcome.map_err(|why| raised(ClientError::Tuning(why)))?;
    match outcome.source {
        Source::Search => Counter::Tunings.bump(),
        Source::Store => Counter::DiskHits.bump(),
        Source::Untuned | Source::Interrupted => {}
    }
    let trials = outcome.trials;
    let found = outcome.finding.map(|finding| Found { finding, trials });
    Ok((found, warning))
}
