//! A Python function, as the bench's back end. It calls a `tunewright._function.session.Session`.
//!
//! To the bench it is a kernel whose arguments are the call's arrays, and a buffer for each part of
//! what it returns.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use tunewright_core::numerics::Numerics;
use tunewright_core::{Path, Space};
use tunewright_engine::mutex::lock;
use tunewright_engine::store::FailureKind;
use tunewright_engine::{Candidate, Context, Facts, Fault, Job, Mode};
use tunewright_kernel::{
    Argument, ArgumentCopy, Call, CheckSettings, Description, Gate, HelperCommand, KernelBackend,
    KernelDevice, Span, Winners,
};

use super::first_runs::FirstRuns;
use super::place::Place;
use crate::tuning::host::{Host, PythonBackend};
use crate::tuning::{self, Request, TuningReport};

/// The most candidates that run ahead of their trials.
const MAX_AHEAD: usize = 256;

/// A [`tuning::Tuner`].
pub fn tune_on(
    py: Python,
    host: &Host,
    (request, mode): (&mut Request, Mode),
    asked: (&Space, &Call, &Mutex<Winners>),
) -> PyResult<TuningReport> {
    let place = Place::of(request.gpu.as_ref().map(Py::get));
    let backend = FunctionBackend {
        host,
        place: &place,
        is_checked: request.numerics()? != Numerics::Unchecked,
        compiles: host.session.getattr(py, "compiles")?.extract(py)?,
        is_searching: AtomicBool::new(false),
        has_paused: AtomicBool::new(false),
        first_runs: Mutex::default(),
        buffers: Mutex::default(),
    };
    let report = tuning::tune_with(py, (host, &backend), (request, mode), asked);
    // Freeing the copies waits for the device.
    if lock(&backend.first_runs).is_some() {
        py.detach(|| {
            let _section = backend.gate().map(Gate::enter);
            Python::attach(|_| drop(lock(&backend.first_runs).take()));
        });
    }
    report
}

struct FunctionBackend<'a> {
    host: &'a Host,
    place: &'a Place<'a>,
    is_checked: bool,
    /// A library is loaded whose kernels can be compiled ahead.
    compiles: bool,
    is_searching: AtomicBool,
    /// The program may have gone on since the last check.
    has_paused: AtomicBool,
    /// Made for the first run, since a stored winner needs no copies.
    first_runs: Mutex<Option<FirstRuns<'a>>>,
    /// Where the bench compares results.
    buffers: Mutex<Vec<Span>>,
}

impl<'a> FunctionBackend<'a> {
    fn run(&self, config: &Py<PyAny>, is_checked: bool) -> Result<(), Fault> {
        self.host.on_behalf(FailureKind::Crash, |session| {
            (session.call_method1("launch", (config, is_checked))).map(drop)
        })?;
        self.place.wait()
    }

    fn with_first_runs<T>(
        &self,
        work: impl FnOnce(&mut FirstRuns<'a>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let _section = self.gate().map(Gate::enter);
        self.host.begin_tuning();
        work(match &mut *lock(&self.first_runs) {
            Some(first_runs) => first_runs,
            none => none.insert(FirstRuns::new(self.host, self.place, self.is_checked)?),
        })
    }
}

impl PythonBackend for FunctionBackend<'_> {
    fn adapt(&self, job: &mut Job, settings: &mut CheckSettings, certain: &[Path]) {
        (settings.baseline_may_vary, settings.may_keep_memory) = (true, true);
        job.plan.repeats_winner = true;
        // Its code may depend on its thread, and another's would hold the GIL during samples.
        job.plan.simulates_jobs = true;
        job.plan.jobs = match self.compiles {
            // Trials keep their order, so some cores would wait behind each slow compile.
            true => (job.plan.jobs * 3 / 2).max(certain.len()).min(MAX_AHEAD),
            false => 1,
        };
        // Neighbouring sizes tend to have the same winner, whose kernels are compiled already.
        job.plan.tries_earlier_winners = certain.is_empty();
    }

    fn begin(&self, _: &[Path]) {
        self.is_searching.store(true, Relaxed);
    }
}

impl KernelBackend for FunctionBackend<'_> {
    type Compiled = Candidate;
    /// The config, as keywords.
    type Bound = Py<PyAny>;

    fn compile(&self, it: &Candidate, context: &Context) -> (Result<Candidate, Fault>, Facts) {
        let has_baseline =
            || (lock(&self.first_runs).as_ref()).is_some_and(FirstRuns::has_baseline);
        let started = match self.compiles && self.is_searching.load(Relaxed) && has_baseline() {
            true => self.with_first_runs(|runs| runs.start(it, context)),
            false => Ok(()),
        };
        (started.map(|()| it.clone()), Facts::default())
    }

    fn prepare(&self, it: &Candidate, is_baseline: bool, context: &Context) -> Result<(), Fault> {
        self.with_first_runs(|runs| match is_baseline {
            true => runs.run_baseline(it, context),
            false => runs.finish(it, context),
        })
    }

    fn describe(&self, candidate: &Candidate) -> Result<Description, Fault> {
        self.with_first_runs(|runs| runs.usages(&candidate.path).map(Description::of_usages))
    }

    fn arguments(&self, _: &Description) -> Result<Vec<Argument>, Fault> {
        self.with_first_runs(|runs| Ok(runs.arguments.clone()))
    }

    fn open_device(
        &self,
        arguments: &[Argument],
        wanted: u64,
    ) -> Result<Box<dyn KernelDevice + '_>, Fault> {
        Ok(self.place.open(self.host, arguments, wanted)?)
    }

    fn use_copies(&self, copies: Vec<Option<ArgumentCopy>>) -> Result<(), Fault> {
        let memory = self.place.share(copies)?;
        let spans = memory
            .iter()
            .map(|&(_, address, length, _)| Span { address, length });
        let mut spans = Vec::from_iter(spans);
        let arrays: usize = (self.host)
            .own(|session| session.call_method1("move", ("bench", memory))?.extract())?;
        *lock(&self.buffers) = spans.split_off(arrays.min(spans.len()));
        Ok(())
    }

    fn bind(&self, candidate: &Candidate) -> Result<Py<PyAny>, Fault> {
        (self.host).own(|it| Ok(it.call_method1("config", (&candidate.path,))?.unbind()))
    }

    fn launch(&self, config: &Py<PyAny>) -> Result<(), Fault> {
        self.run(config, false)
    }

    fn launch_to_check(&self, config: &Py<PyAny>) -> Result<(), Fault> {
        if self.has_paused.swap(false, Relaxed) {
            self.with_first_runs(FirstRuns::confirm_baseline)?;
        }
        self.run(config, true)
    }

    fn after(&self, config: &Py<PyAny>) -> Result<(), Fault> {
        let results: Result<Vec<(u64, u64)>, _> = (self.host).on_behalf(FailureKind::Crash, |it| {
            it.call_method0("results")?.extract()
        });
        let copied = results.and_then(|results| {
            let buffers = lock(&self.buffers);
            (buffers.iter().zip(results)).try_for_each(|(buffer, (address, length))| {
                // SAFETY: the session holds the bench's buffers, and these arrays until `rewind`.
                unsafe { self.place.copy(*buffer, Span { address, length }) }
            })
        });
        self.after_sample(config).and(copied)
    }

    fn after_sample(&self, _: &Py<PyAny>) -> Result<(), Fault> {
        (self.host).own(|session| session.call_method0("rewind").map(drop))
    }

    fn helper(&self) -> Result<HelperCommand, String> {
        Err("a function is Python; only its Triton kernels are tried in a helper".to_owned())
    }

    fn has_kept_arrays(&self) -> Result<bool, Fault> {
        (self.host).own(|session| session.call_method0("has_kept_arrays")?.extract())
    }

    fn gate(&self) -> Option<&Gate> {
        self.host.gate.as_deref()
    }

    fn alone(&self, work: &mut dyn FnMut()) {
        self.has_paused.store(true, Relaxed);
        Python::attach(|_| self.place.is_idle().then(work));
    }

    fn should_stop(&self) -> bool {
        self.host.should_stop()
    }
}
