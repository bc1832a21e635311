//! A function's code cannot be read, so each candidate first runs once to show what it does.
//!
//! That run is also how its kernels are found. It stops at one that is not compiled, and starts
//! over once a worker has done that. Meanwhile other candidates run, all on the search's thread.

mod baseline;
mod control;

use std::collections::BTreeMap;
use std::time::Duration;

use pyo3::prelude::*;
use tunewright_core::Path;
use tunewright_core::check::Usage;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Candidate, Context, Fault, blame};
use tunewright_kernel::{Argument, Copies, Gate};

use self::control::Control;
use super::compiles::Compiles;
use super::launches::{Launched, Launches};
use super::place::Place;
use crate::compile::CompileJob;
use crate::tuning::allowing_searches;
use crate::tuning::arguments::TensorFacts;
use crate::tuning::host::Host;

/// How often a wait for one compile looks at the others.
const POLL: Duration = Duration::from_millis(5);

/// A function that needs more compiles than this makes up a new one each time.
const MAX_STOPS: usize = 32;

/// A `tunewright._function.session.FirstRun`.
#[derive(FromPyObject)]
struct FirstRun {
    /// It stopped for this compile.
    needs: Option<(String, CompileJob)>,
    /// How its results differ from the baseline's in more than their arrays and floats.
    misfit: Option<String>,
    /// The name, type and size in bytes of a buffer for each part of its results. The last is
    /// the digest of their form.
    results: Vec<(String, String, u64)>,
    has_results: bool,
    /// The bits of mantissa that a library has been allowed to round to.
    precision: Option<u32>,
}

enum Progress {
    /// For the compile with this key, having stopped so often.
    Waiting(String, usize),
    Ran(Result<Vec<Usage>, Failure>),
}

pub struct FirstRuns<'a> {
    host: &'a Host,
    place: &'a Place<'a>,
    is_checked: bool,
    launches: Py<Launches>,
    copies: Copies,
    compiles: Compiles,
    candidates: BTreeMap<Path, (Candidate, Progress)>,
    /// The call's arrays, and then the buffers of the baseline's results.
    pub arguments: Vec<Argument>,
    /// What the baseline does with each. Empty until it has run.
    baseline: Vec<Usage>,
    /// How a candidate broke the device's context. Nothing works after that.
    fatal_crash: Option<String>,
    /// Only behind a program.
    control: Option<Control>,
}

impl<'a> FirstRuns<'a> {
    pub fn new(host: &'a Host, place: &'a Place<'a>, is_checked: bool) -> Result<Self, Fault> {
        let (facts, launches): (Vec<TensorFacts>, _) = host.own(|session| {
            let launches = Py::new(session.py(), Launches::default())?;
            Ok((session.call_method0("arrays")?.extract()?, launches))
        })?;
        let arguments = Vec::from_iter(facts.into_iter().map(Argument::from));
        // For these copies, the helper's and the bench's, with as much again to spare.
        let wanted = 6 * arguments.iter().map(|it| it.span.length).sum::<u64>();
        let copies = Copies::new(place.open(host, &arguments, wanted)?, arguments)?;
        let memory = place.share(copies.copies())?;
        host.own(|session| (session.call_method1("move", ("first", memory))).map(drop))?;
        Ok(Self {
            host,
            place,
            is_checked,
            launches,
            copies,
            compiles: Compiles::new(host.priority()),
            candidates: BTreeMap::new(),
            arguments: Vec::new(),
            baseline: Vec::new(),
            fatal_crash: None,
            control: None,
        })
    }

    pub fn has_baseline(&self) -> bool {
        !self.baseline.is_empty()
    }

    /// What a candidate that has run does with each of the arguments.
    pub fn usages(&self, path: &Path) -> Result<Vec<Usage>, Fault> {
        match self.candidates.get(path) {
            Some((_, Progress::Ran(usages))) => Ok(usages.clone()?),
            _ => Err(Fault::Broken("a candidate has not run yet".to_owned())),
        }
    }

    /// Runs the candidate that the others are held to.
    pub fn run_baseline(&mut self, baseline: &Candidate, context: &Context) -> Result<(), Fault> {
        self.baseline.clear();
        self.candidates.clear();
        self.control = None;
        lock(&self.launches.get().0).limit = None;
        context.at_risk(&baseline.choice, || self.observe_baseline(&baseline.path))?;
        self.note(baseline, Progress::Ran(Ok(self.baseline.clone())));
        Ok(())
    }

    /// Lets a program that the search is behind go on during `wait`, and if its slice is over.
    fn outside(gate: Option<&Gate>, wait: impl FnOnce()) {
        match gate {
            Some(gate) => gate.outside(wait),
            None => wait(),
        }
    }

    /// Takes `candidate` as far as it goes without waiting.
    pub fn start(&mut self, candidate: &Candidate, context: &Context) -> Result<(), Fault> {
        match self.candidates.contains_key(&candidate.path) {
            true => Ok(()),
            false => self.advance(candidate, 0, context),
        }
    }

    /// Takes it to its end, and others on as their compiles end.
    pub fn finish(&mut self, candidate: &Candidate, context: &Context) -> Result<(), Fault> {
        self.start(candidate, context)?;
        loop {
            let waiting = self.candidates.values().filter_map(|entry| match entry {
                (other, Progress::Waiting(key, stops)) => {
                    Some((other.clone(), key.clone(), *stops))
                }
                _ => None,
            });
            let mut awaited = None;
            for (other, key, stops) in Vec::from_iter(waiting) {
                match self.compiles.wait(&key, Duration::ZERO) {
                    Some(Ok(())) => self.advance(&other, stops, context)?,
                    Some(Err(failure)) => self.note(&other, Progress::Ran(Err(failure))),
                    None => {}
                }
                // Work on the host is timed while nothing compiles.
                let holds_up = other.path == candidate.path || self.place.is_host();
                if holds_up && let (_, Progress::Waiting(key, _)) = &self.candidates[&other.path] {
                    awaited = Some(key.clone());
                }
            }
            let Some(key) = awaited else {
                let usages = self.usages(&candidate.path);
                return usages.and_then(|_| self.is_alive());
            };
            if self.host.should_stop() || context.should_stop() {
                return Err(Fault::Stopped);
            }
            Self::outside(self.host.gate.as_deref(), || {
                drop(self.compiles.wait(&key, POLL))
            });
        }
    }

    fn note(&mut self, candidate: &Candidate, progress: Progress) {
        (self.candidates).insert(candidate.path.clone(), (candidate.clone(), progress));
    }

    fn advance(&mut self, it: &Candidate, stops: usize, context: &Context) -> Result<(), Fault> {
        let gate = self.host.gate.as_deref();
        Self::outside(gate, || ());
        if gate.is_some() && self.host.should_stop() {
            return Err(Fault::Stopped);
        }
        let ran = context.at_risk(&it.choice, || {
            self.is_alive()?;
            self.copies.load()?;
            let kind = if stops < MAX_STOPS { "ahead" } else { "whole" };
            let (mut found, launched) = self.run(&it.path, kind)?;
            if let Some((key, job)) = found.needs.take() {
                self.compiles.submit(&key, job);
                return Ok(Progress::Waiting(key, stops + 1));
            }
            if let Some(how) = found.misfit.take().filter(|_| self.is_checked) {
                return Err(Failure::new(FailureKind::WrongOutput, how).into());
            }
            let written = self.written(&launched)?;
            let usages = self.usages_of(&written, &launched, &found);
            Ok(Progress::Ran(Ok(usages)))
        });
        let ran = blame(ran)?;
        if ran.is_err() && self.fatal_crash.is_none() {
            self.confirm_baseline()?;
        }
        self.note(it, ran.unwrap_or_else(|f| Progress::Ran(Err(f))));
        Ok(())
    }

    fn is_alive(&self) -> Result<(), Fault> {
        self.fatal_crash.as_ref().map_or(Ok(()), |reason| {
            Err(Fault::Broken(format!(
                "a config broke the device's context ({reason}), and a restart will leave it out"
            )))
        })
    }

    /// One run on the copies. `kind` is as in the session's `first_run`.
    fn run(&mut self, path: &Path, kind: &str) -> Result<(FirstRun, Launched), Fault> {
        self.is_alive()?;
        let run = |session: &Bound<PyAny>| {
            let arguments = (path, kind, &self.launches, self.compiles.ended());
            session.call_method1("first_run", arguments)?.extract()
        };
        // The tuned kernels that it calls are tuned now, so that it is timed as it will run.
        let found = allowing_searches(|| self.host.on_behalf(FailureKind::BuildError, run));
        let mut launched = std::mem::take(&mut lock(&self.launches.get().0).launched);
        match self.place.wait().and(self.copies.device().synchronize()) {
            Err(Fault::Broken(reason)) => {
                self.fatal_crash = Some(reason.clone());
                return Err(Failure::new(FailureKind::Crash, reason).into());
            }
            synchronized => synchronized?,
        }
        match (found, self.copies.overrun()?, launched.fault.take()) {
            (Err(Fault::Stopped), ..) => Err(Fault::Stopped),
            (_, Some(overrun), _) => Err(Failure::new(FailureKind::Crash, overrun).into()),
            (.., Some(fault)) => Err(fault),
            // It may be the only one that needs so much.
            (Err(Fault::OutOfMemory), ..) if self.has_baseline() => {
                Err(Failure::new(FailureKind::OutOfResources, "it ran out of memory").into())
            }
            (found, ..) => Ok((found?, launched)),
        }
    }

    fn written(&mut self, launched: &Launched) -> Result<Vec<bool>, Fault> {
        let mut written = self.copies.written()?;
        for (address, _) in launched.pointers.iter().filter(|(_, usage)| usage.written) {
            self.copies.at(*address).for_each(|it| written[it] = true);
        }
        Ok(written)
    }

    /// What flows where is not known, so how any value is rounded counts for all.
    fn usages_of(&self, written: &[bool], launched: &Launched, found: &FirstRun) -> Vec<Usage> {
        let kernels = (launched.pointers.iter()).fold(Usage::default(), |a, (_, b)| a.and(*b));
        let wide = self.arguments.iter().filter(|it| it.element.bytes > 1);
        let types = wide.map(|it| Some(it.element.float?.mantissa_bits));
        let rounded = [kernels.read_precision, kernels.working_precision];
        let precision = types.chain(rounded).chain([found.precision]);
        let precision = precision.flatten().min();
        let usage = |place: usize| Usage {
            read: place < written.len(),
            written: written.get(place).is_none_or(|is_so| *is_so)
                || self.baseline.get(place).is_some_and(|it| it.written),
            read_precision: precision,
            working_precision: precision,
            unordered: kernels.unordered,
            sum_precision: kernels.sum_precision.filter(|_| kernels.unordered),
            ..Usage::default()
        };
        (0..self.arguments.len()).map(usage).collect()
    }
}
