//! A tuned function, and its warm call.

use std::sync::Arc;

use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::checksum::Parameters;
use super::cold::{Chosen, ColdCall, KeyStates, count_failure};
use crate::background::{self, Task, Turn};
use crate::cell::{GilCell, Slot, visit_all};
use crate::cold::{self, TritonCall, add_divisors, untraced};
use crate::dispatch::LastCalls;
use crate::mode::{self, LaunchMode};
use crate::tuning;

/// Past this many answers, all are worked out afresh.
const MAX_ANSWERS: usize = 1 << 16;

type Arguments<'a, 'py> = (&'a Bound<'py, PyTuple>, Option<&'a Bound<'py, PyDict>>);

/// A config, and the task that it stands in for the winner of.
type Answer = (Py<PyDict>, Option<Arc<Task>>);

#[derive(Default)]
struct Answers {
    /// The odd numbers that divide a value of a config in use. Checksums tell sizes apart by them.
    divisors: Arc<[u64]>,
    by_checksum: HashMap<(LaunchMode, u64), Answer>,
}

/// The base of `tunewright._function.wrapper.Tunable`, which supplies `_cold_call`.
#[pyclass(frozen, subclass, module = "tunewright._native")]
pub struct Tunable {
    function: Slot,
    parameters: Parameters,
    answers: GilCell<Answers>,
    keys: KeyStates,
    tasks: cold::KeyStates,
    last_calls: Py<LastCalls>,
}

#[pymethods]
impl Tunable {
    #[new]
    fn new(function: &Bound<PyAny>, parameters: Parameters) -> PyResult<Self> {
        let tunable = Self {
            function: Slot::default(),
            parameters,
            answers: GilCell::default(),
            keys: KeyStates::default(),
            tasks: cold::KeyStates::new(function.py(), None)?,
            last_calls: Py::new(function.py(), LastCalls::default())?,
        };
        tunable.function.set(function);
        Ok(tunable)
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, this, given) = (slf.py(), slf.get(), (args, kwargs));
        let question = this.question(mode::governing(py, false)?, given);
        let answer = this.answers.with(py, |answers| {
            let (config, task) = answers.by_checksum.get(&question?)?;
            Some((config.bind(py).clone(), task.clone()))
        });
        match answer {
            Some((config, None)) => this.call(given, &config),
            Some((config, Some(task))) => attend(slf, given, (&config, &task)),
            None => cold_call(slf, given, true),
        }
    }

    fn __get__<'py>(
        slf: &Bound<'py, Self>,
        instance: Option<&Bound<'py, PyAny>>,
        _owner: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static METHOD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        match instance.filter(|instance| !instance.is_none()) {
            Some(instance) => {
                (METHOD.import(slf.py(), "types", "MethodType")?).call1((slf, instance))
            }
            None => Ok(slf.clone().into_any()),
        }
    }

    /// The config of this thread's last call. If it has made none, that of any thread's.
    #[getter]
    fn best_config(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.last_calls.get().config(py)?.call_method0(py, "copy")
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.function.traverse(&visit)?;
        visit.call(&self.last_calls)?;
        (self.answers)
            .traverse(|answers| visit_all(&visit, answers.by_checksum.values().map(|it| &it.0)))
    }

    fn __clear__(&self, py: Python) {
        let _dropped = (
            self.function.take(py),
            self.answers.with(py, std::mem::take),
        );
    }
}

impl Tunable {
    /// `None` for arguments that cannot be read, whose calls are then never warm.
    #[inline]
    fn question(&self, mode: LaunchMode, given: Arguments) -> Option<(LaunchMode, u64)> {
        let divisors = (self.answers).with(given.0.py(), |answers| answers.divisors.clone());
        Some((mode, self.parameters.checksum(given, &divisors).ok()?))
    }

    #[inline]
    fn call<'py>(
        &self,
        (args, kwargs): Arguments<'_, 'py>,
        config: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = args.py();
        let function = (self.function.get(py)).unwrap_or_else(|| py.None().into_bound(py));
        self.last_calls.get().record(config, None);
        let Some(kwargs) = kwargs else {
            return function.call(args, Some(config));
        };
        let keywords = config.copy()?;
        keywords.update(kwargs.as_mapping())?;
        function.call(args, Some(&keywords))
    }

    fn remember(&self, mode: LaunchMode, given: Arguments, chosen: &Chosen) -> PyResult<()> {
        let (py, config) = (given.0.py(), chosen.config.cast::<PyDict>()?);
        let values = Vec::from_iter(config.values().iter().flat_map(|it| it.extract::<i64>()));
        let _outdated = self.answers.with(py, |answers| {
            let mut divisors = answers.divisors.to_vec();
            add_divisors(&mut divisors, values);
            let are_outdated =
                divisors.len() > answers.divisors.len() || answers.by_checksum.len() >= MAX_ANSWERS;
            answers.divisors = divisors.into();
            let is_outdated = |(mode, _): &(LaunchMode, u64), _: &mut _| {
                are_outdated || (chosen.is_news && *mode != LaunchMode::Tune)
            };
            let any = are_outdated || chosen.is_news;
            any.then(|| Vec::from_iter(answers.by_checksum.extract_if(is_outdated)))
        });
        if let Some(question) = self.question(mode, given) {
            let answer = (config.clone().unbind(), chosen.task.clone());
            let _replaced = self.answers.with(py, |all| match chosen.lasts {
                true => all.by_checksum.insert(question, answer),
                false => all.by_checksum.remove(&question),
            });
        }
        Ok(())
    }

    /// `may_start` is as in [`ColdCall`].
    fn choose<'py>(
        &self,
        (call, given): (&TritonCall<'py>, Arguments<'_, 'py>),
        may_start: bool,
    ) -> PyResult<Chosen<'py>> {
        let (mode, _) = mode::afresh(call.0.py(), false)?;
        let cold = ColdCall {
            call,
            candidates: call.candidates()?,
            keys: &self.keys,
            key: call.ask("key", (mode == LaunchMode::Off,))?,
            mode: mode.for_engine(),
            tasks: &self.tasks,
            is_background: mode == LaunchMode::Background,
            may_start,
        };
        let chosen = cold.choose()?;
        self.remember(mode, given, &chosen).map(|()| chosen)
    }

    fn call_chosen<'py>(
        &self,
        (call, given): (&TritonCall<'py>, Arguments<'_, 'py>),
        chosen: Chosen<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let result = self.call(given, chosen.config.cast()?)?;
        if let Some((key, warnings)) = chosen.failure {
            count_failure(result.py(), &self.keys, key);
            untraced(result.py(), || call.warn(warnings))?;
        }
        Ok(result)
    }
}

/// A `tunewright._function.cold_call.ColdCall`.
fn in_python<'py>(
    function: &Bound<'py, Tunable>,
    given: Arguments<'_, 'py>,
) -> PyResult<TritonCall<'py>> {
    function.call_method1("_cold_call", given).map(TritonCall)
}

/// A call that `is_new` has not been counted for a task yet.
#[cold]
fn cold_call<'py>(
    function: &Bound<'py, Tunable>,
    given: Arguments<'_, 'py>,
    is_new: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, this) = (function.py(), function.get());
    let (call, chosen) = untraced(py, || {
        let call = in_python(function, given)?;
        let choose = || this.choose((&call, given), false);
        // Another thread's tuning may be waiting for the device that this one holds.
        let chosen = match tuning::is_tuning() {
            true => choose(),
            false => call.alone(choose),
        };
        chosen.map(|chosen| (call, chosen))
    })?;
    match chosen.task.as_ref().filter(|_| is_new) {
        // Calls that never repeat a shape are all cold, and carry their bucket's search on.
        Some(task) => attend(function, given, (chosen.config.cast()?, task)),
        None => this.call_chosen((&call, given), chosen),
    }
}

/// A call that runs `config` until `task` has ended, and does for that what is due.
#[cold]
fn attend<'py>(
    function: &Bound<'py, Tunable>,
    given: Arguments<'_, 'py>,
    (config, task): (&Bound<'py, PyDict>, &Arc<Task>),
) -> PyResult<Bound<'py, PyAny>> {
    let (py, this) = (function.py(), function.get());
    let device = || in_python(function, given)?.0.call_method0("device");
    let started = match background::attend(py, task, || untraced(py, device))? {
        Turn::Launch => None,
        Turn::TimeLaunch(_timer) => return this.call(given, config),
        Turn::Choose => return cold_call(function, given, false),
        // The slice holds the device, which a thread that holds the function may be waiting for.
        Turn::Start(_slice) => untraced(py, || {
            let call = in_python(function, given)?;
            let chosen = call.if_alone(|| this.choose((&call, given), true))?;
            Ok(chosen.map(|chosen| (call, chosen)))
        })?,
    };
    match started {
        Some((call, chosen)) => this.call_chosen((&call, given), chosen),
        None => this.call(given, config),
    }
}
