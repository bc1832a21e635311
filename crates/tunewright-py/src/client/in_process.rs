//! The front end for a compiler whose candidates are compiled and run in this process.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyo3::prelude::*;
use tunewright::client::ClientError;
use tunewright_core::Space;
use tunewright_engine::store::Store;
use tunewright_engine::{Event, Metric, Mode, Source, Start, catch_panic};
use tunewright_kernel::{KernelBench, KernelBuilder, Method};

use super::found::{Found, raised};
use super::graph_backend::GraphBackend;
use crate::error::value_error;
use crate::plain::Plain;
use crate::stats::Counter;
use crate::tuning::host::Host;
use crate::tuning::{TuningSpec, is_out_of_time};

/// Little beside a compile, and hundreds of samples.
const PATIENCE: Duration = Duration::from_secs(1);

/// What is tuned, and how.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct InProcessOptions {
    spec: Plain<TuningSpec>,
    /// The mode with its tolerances, for the key.
    numerics: String,
    mode: String,
    retune: bool,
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
    let (builder, Plain(spec)) = (KernelBuilder::new(&backend), request.spec);
    let (mut settings, space) = (spec.check_settings()?, Space::undiscovered());
    settings.baseline_may_vary = true;
    let gpu = spec.gpu.as_ref().map(|gpu| gpu.uuid.clone());
    let metric = Metric::Noisy {
        patience: PATIENCE,
        shares_cpu: gpu.is_none(),
    };
    let mut job = spec.job(
        (&space, Store::from_env(), spec.gpu.as_ref()),
        request.numerics,
        metric,
    )?;
    job.plan.start = Start::Reuse.unless(request.retune, false);
    job.interrupt = Some(&backend.0.interrupted);
    let mode = match request.mode.parse().map_err(value_error)? {
        Mode::Tune if is_out_of_time() => Mode::Frozen,
        mode => mode,
    };
    let mut warning = None;
    let on_event = &mut |event: Event| {
        let finished = match event {
            Event::Waiting | Event::Started { .. } => return backend.0.begin_tuning(),
            Event::StoreFailed(error) => return warning = Some(error.to_string()),
            Event::Trial { finished, .. } => Some(finished),
            Event::StillWaiting => None,
            _ => return,
        };
        finished.inspect(|_| Counter::Trials.bump());
        backend.0.should_stop();
        (backend.0).tell(|trials| trials.call_method1("progress", (finished,)).map(drop));
    };
    let (ended, warnings) = py.detach(|| {
        let mut bench = KernelBench::new(&builder, settings, Method::ByBackend, gpu);
        let ended =
            catch_panic(|| tunewright_engine::tune(&job, mode, &builder, &mut bench, on_event));
        (ended, bench.close())
    });
    if let Some(error) = backend.0.take_interruption() {
        return Err(error);
    }
    let has_ended = matches!(&ended, Ok(Ok(it)) if it.source != Source::Interrupted);
    (backend.0.session).setattr(py, "has_ended", has_ended)?;
    // `total_time` is spent. The best so far is unconfirmed, and the next run carries on.
    if backend.0.interrupted.load(Relaxed) && !has_ended {
        return Ok((None, warning));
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
