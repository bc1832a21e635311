//! The door for a compiler whose candidates are compiled and run in this process.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use tunewright::client::ClientError;
use tunewright::engine::{
    self, Bench, Builder, Candidate, Context, Event, Facts, Fault, Job, Metric, Source, catch_panic,
};
use tunewright::host::{DeviceKey, DeviceLock, cpu_identity, gpu_identity};
use tunewright::store::{Failure, FailureKind, Fields, Key, digest};
use tunewright_core::numerics::Element;
use tunewright_core::{Budget, Space};
use tunewright_cuda::Identity;

use super::{Found, Session, limit, raised};
use crate::stats::Counter;
use crate::value_error;

/// Little beside a compile, and hundreds of samples.
const PATIENCE: Duration = Duration::from_secs(1);

/// The rest of a budget is left to the strategy.
const MOST_LEADS: usize = 4;

/// An exception's message is cut to this many characters.
const REASON_CHARS: usize = 300;

/// What is tuned, and how.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    name: String,
    source: Vec<String>,
    versions: Fields,
    input: Fields,
    /// The model, UUID, PCI bus id and driver.
    gpu: Option<(String, String, String, String)>,
    numerics: String,
    mode: String,
    strategy: String,
    trials: Option<usize>,
    time: Option<f64>,
    retune: bool,
}

impl Request {
    fn job<'a>(&self, space: &'a Space) -> PyResult<Job<'a>> {
        DeviceKey::from_env().map_err(value_error)?;
        let mut key = Key {
            name: self.name.clone(),
            device: cpu_identity(),
            versions: self.versions.clone(),
            source: digest(&self.source),
            numerics: self.numerics.clone(),
            input: self.input.clone(),
            ..Key::default()
        };
        if let Some((model, uuid, pci_bus_id, driver)) = self.gpu.clone() {
            key.versions.insert("driver".to_owned(), driver.clone());
            key.device = gpu_identity(&Identity {
                model,
                uuid,
                pci_bus_id,
                driver,
            });
        }
        let metric = Metric::Noisy {
            patience: PATIENCE,
            shares_cpu: self.gpu.is_none(),
        };
        Ok(Job {
            strategy: self.strategy.parse().map_err(value_error)?,
            budget: Budget {
                trials: self.trials,
                time: limit(self.time),
            },
            retune: self.retune,
            ..Job::new(key, space, self.mode.parse().map_err(value_error)?, metric)
        })
    }
}

struct Door {
    /// A `tunewright._inductor.trials.Trials`.
    trials: Py<PyAny>,
    gpu: Option<String>,
    /// An exception that is not an error, such as Ctrl-C. It is raised again once the loop ends.
    interruption: OnceLock<PyErr>,
    interrupted: AtomicBool,
}

impl Door {
    /// Python work for a candidate, which fails with `kind` if that raises.
    fn call<T>(
        &self,
        kind: FailureKind,
        work: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> Result<T, Fault> {
        Python::attach(|py| {
            work(self.trials.bind(py)).map_err(|error| {
                if !error.is_instance_of::<PyException>(py) {
                    self.interruption.get_or_init(|| error);
                    self.interrupted.store(true, Relaxed);
                    return Fault::Stopped;
                }
                let text = error.to_string();
                let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
                let reason: String = line.chars().take(REASON_CHARS).collect();
                // It may be another program's doing, so nothing is held against the design.
                match error.is_instance_of::<PyMemoryError>(py) {
                    true => Fault::Broken(reason),
                    false => Failure::new(kind, reason).into(),
                }
            })
        })
    }

    fn run<T: for<'a, 'py> FromPyObject<'a, 'py>>(
        &self,
        method: &str,
        built: &Py<PyAny>,
    ) -> Result<T, Fault> {
        self.call(FailureKind::Crash, |trials| {
            let answer = trials.call_method1(method, (built,))?;
            answer.extract().map_err(Into::into)
        })
    }
}

impl Builder for Door {
    type Built = Py<PyAny>;

    fn build(&self, candidate: &Candidate, context: &Context) -> Result<Self::Built, Fault> {
        self.attempt(candidate, context).0
    }

    fn attempt(&self, candidate: &Candidate, _: &Context) -> (Result<Self::Built, Fault>, Facts) {
        let mut facts = Facts::default();
        let built = self.call(FailureKind::BuildError, |trials| {
            let session = Bound::new(trials.py(), Session::candidate(&candidate.choice.design))?;
            let built = trials.call_method1("build", (&session,));
            facts = session.try_borrow_mut()?.facts.take().unwrap_or_default();
            facts.leads.truncate(MOST_LEADS);
            let (built, code): (Py<PyAny>, Option<String>) = built?.extract()?;
            facts.product = code.map(|code| digest([code]));
            Ok(built)
        });
        (built, facts)
    }

    fn discard(&self, built: Self::Built) {
        Python::attach(|py| built.drop_ref(py));
    }
}

impl Bench<Py<PyAny>> for &Door {
    fn set_reference(&mut self, baseline: &Py<PyAny>, _: &Context) -> Result<Option<f64>, Fault> {
        self.run("set_reference", baseline)
    }

    fn check(&mut self, candidate: &Py<PyAny>, context: &Context) -> Result<Option<f64>, Fault> {
        context.note_risk();
        match self.run::<Option<String>>("difference", candidate)? {
            Some(reason) => Err(Failure::new(FailureKind::WrongOutput, reason).into()),
            None => Ok(None),
        }
    }

    fn sample(
        &mut self,
        round: &[&Py<PyAny>],
        _: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let _alone = self.gpu.as_deref().map(DeviceLock::acquire);
        let sample = |built: &&Py<PyAny>| match self.run("sample", built) {
            Err(Fault::Failed(failure)) => Ok(Err(failure)),
            other => other.map(Ok),
        };
        round.iter().map(sample).collect()
    }
}

/// Gives the stored or the newly found winner, if the mode allows one, and what the user should be
/// warned of. A search that fails raises `RuntimeError`.
#[pyfunction]
pub fn tune_in_process(
    py: Python,
    trials: Py<PyAny>,
    request: Request,
) -> PyResult<(Option<Found>, Option<String>)> {
    let door = Door {
        trials,
        gpu: request.gpu.as_ref().map(|(_, uuid, ..)| uuid.clone()),
        interruption: OnceLock::new(),
        interrupted: AtomicBool::new(false),
    };
    let space = Space::undiscovered();
    let mut job = request.job(&space)?;
    job.interrupt = Some(&door.interrupted);
    let mut warning = None;
    let on_event = &mut |event: Event| {
        let finished = match event {
            Event::StoreFailed(error) => return warning = Some(error.to_string()),
            Event::Trial { finished, .. } => Some(finished),
            Event::StillWaiting => None,
            _ => return,
        };
        finished.inspect(|_| Counter::Trials.bump());
        // Only an interruption matters.
        let _ = door.call(FailureKind::Crash, |trials| {
            trials.call_method1("progress", (finished,)).map(drop)
        });
    };
    let ended = py.detach(|| catch_panic(|| engine::tune(&job, &door, &mut &door, on_event)));
    if let Some(error) = door.interruption.get() {
        return Err(error.clone_ref(py));
    }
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

/// For the float type that torch calls `name`: its default relative tolerance, and the size from
/// which its values are masks.
#[pyfunction]
pub fn float_limits(name: &str) -> Option<(f64, f64)> {
    let element = Element::named(name)?;
    Some((element.float?.rtol, element.sentinel_size()))
}
