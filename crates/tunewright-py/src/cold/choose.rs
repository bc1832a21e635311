//! Finds the config of a cold call: in memory, in a bucket, in the store, or by a search.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tunewright_core::measure::quantile;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Finding, FirstRuns};
use tunewright_engine::{Mode, Source};
use tunewright_kernel::{Call, Winners};

use super::call::ColdCall;
use super::consult::{Answer, Inquiry};
use super::keys::{Chosen, Origin, SharedWinners, look_up};
use super::triton_call::{Candidates, PyConfig};
use crate::stats::Counter;
use crate::summary::{Reason, Stage};
use crate::tuning::{Request, TuningEnd};

/// A tuning that lacked memory is tried again once this much more is free.
const MORE_MEMORY: u64 = 128 << 20;

/// The quantiles that Triton reports for each config.
const QUANTILES: [f64; 3] = [0.5, 0.2, 0.8];

/// What a call chooses among, and the winners that are known there.
struct Subject<'py> {
    candidates: Candidates<'py>,
    winners: Arc<Mutex<Winners>>,
    /// What they are kept under for other keys too.
    bucket: Option<Bound<'py, PyAny>>,
}

impl<'py> ColdCall<'_, 'py> {
    pub fn choose(&self) -> PyResult<Chosen<'py>> {
        let listed = self.among_listed()?;
        let config = match self.explores && !self.is_deferred.get() {
            true => self.explore(listed)?,
            false => listed,
        };
        Ok(Chosen {
            config,
            origin: self.origin.get(),
            task: self.task.take(),
        })
    }

    fn among_listed(&self) -> PyResult<PyConfig<'py>> {
        if let Some(config) = self.in_memory()? {
            return Ok(config);
        }
        // Triton zeroes `reset_to_zero` on a key's first call, and programs come to rely on it.
        let is_first = !self.status(|status| status.has_run)
            && self.tuned().is_none()
            && self.triton.ask("reset_before_tuning", ())?;
        self.status(|status| status.has_run |= is_first);
        let config = self.among_candidates()?;
        if is_first {
            self.triton
                .0
                .call_method1("reset_after_tuning", (&config,))?;
        }
        Ok(config)
    }

    fn in_memory(&self) -> PyResult<Option<PyConfig<'py>>> {
        let (py, baseline) = (self.py(), self.state.baseline.get(self.py()));
        if self.mode == Mode::Off {
            self.leave_alone(Stage::Listed, Reason::ModeOff)?;
            return Ok(baseline);
        }
        match (look_up(self.cache, self.key)?, self.tuned()) {
            (Some(entry), Some(tuned)) if entry.eq(&tuned.get().entry)? => {
                let candidates = Candidates::new(tuned.get().candidates.bind(py).clone())?;
                self.set_tuned(&entry, &candidates, &tuned.get().winners)?;
                if let Some(config) = self.recall(entry, &candidates, &tuned.get().winners)? {
                    return Ok(Some(config));
                }
            }
            // The program has put it there, or nothing is to be tuned.
            (Some(entry), _) => {
                self.state.tuned.take(py);
                if baseline.is_none_or(|baseline| !baseline.is(&entry)) {
                    self.leave_alone(Stage::Listed, Reason::SetByProgram)?;
                }
                self.origin.set(Origin::Memory);
                let basis = (Some(entry.clone().unbind()), None);
                self.state.keep_answer(self.question, basis, &entry);
                return Ok(Some(entry));
            }
            (None, tuned) => {
                // The program has cleared it, after which Triton starts over too.
                if tuned.is_some() {
                    self.state.forget_winners(py);
                    self.status(|status| status.has_run &= status.is_refused);
                }
                let is_frozen = self.mode == Mode::Frozen && !self.is_withheld;
                if is_frozen && self.status(|status| status.is_missed) {
                    return Ok(baseline);
                }
            }
        }
        let is_still_short = match self.status(|status| status.short_of_memory) {
            Some(before) if self.mode == Mode::Tune => {
                let free: Option<u64> = self.triton.ask("free_memory", ())?;
                free.is_some_and(|free| free < before + MORE_MEMORY)
            }
            _ => false,
        };
        Ok(baseline.filter(|_| is_still_short))
    }

    fn among_candidates(&self) -> PyResult<PyConfig<'py>> {
        let (py, candidates) = (self.py(), self.triton.candidates()?);
        if !self.triton.ask("check_key", ())? {
            self.leave_alone(Stage::Listed, Reason::UnusableKey)?;
            return self.baseline(&candidates);
        }
        if self.mode == Mode::Off {
            return self.settle_on(self.baseline(&candidates)?);
        }
        let mut bucket: Option<Bound<PyAny>> = match self.triton.ask("bucket", ()) {
            Ok(bucket) => bucket,
            Err(error) => return self.give_up_after(error, &candidates),
        };
        let (buckets, tuned) = (self.keys.buckets.bind(py), self.tuned());
        if self.status(|status| status.is_refused) {
            buckets.call_method1("pop", (&bucket, py.None()))?;
        }
        if candidates.object.getattr("is_single")?.is_truthy()? {
            if !self.explores {
                self.leave_alone(Stage::Listed, Reason::OneConfig)?;
            }
            if self.explores && tuned.is_none() {
                self.set_tuned(&candidates.first, &candidates, &Arc::default())?;
                self.set_baseline(&candidates.first);
            }
            return match self.tuned() {
                Some(_) => self.serve(candidates.first),
                None => self.settle_on(candidates.first),
            };
        }
        let mut winners = match (&tuned, buckets.get_item(&bucket)?) {
            (Some(tuned), _) => tuned.get().winners.clone(),
            (None, Some(shared)) => shared.cast::<SharedWinners>()?.get().0.clone(),
            (None, None) => Arc::default(),
        };
        let mut shared = lock(&winners).first().filter(|_| tuned.is_none()).cloned();
        if self.is_background && shared.is_some() {
            // A winner that cannot serve the call yet is not compiled for it.
            let work = self.triton.work(&candidates)?;
            shared.take_if(|_| lock(&winners).serving(&work, true).is_none());
        }
        if let Some(entry) = shared.map_or(Ok(None), |choice| candidates.find(&choice))? {
            if !self.triton.builds(&entry)? {
                // A value that is compiled in may make a bucket's winner too large.
                (bucket, winners) = (None, Arc::default());
            } else if let Some(config) = self.recall(entry, &candidates, &winners)? {
                return Ok(config);
            }
        }
        let work = Call {
            may_borrow: self.mode == Mode::Frozen && !self.is_withheld,
            ..self.triton.work(&candidates)?
        };
        if work.is_empty() {
            self.leave_alone(Stage::Listed, Reason::NoWork)?;
            return self.serve_empty(self.baseline(&candidates)?, &work);
        }
        let subject = Subject {
            candidates,
            winners,
            bucket,
        };
        self.ask_the_engine(&subject, &work)
    }

    fn give_up_after(&self, error: PyErr, candidates: &Candidates<'py>) -> PyResult<PyConfig<'py>> {
        if !error.is_instance_of::<PyException>(self.py()) {
            return Err(error);
        }
        let error = error.value(self.py()).repr()?;
        self.leave_alone(Stage::Listed, Reason::Failed(error.to_string()))?;
        let warning = format!("tuning failed ({error}); the baseline is used");
        self.give_up(candidates, vec![warning])
    }

    fn ask_the_engine(&self, subject: &Subject<'py>, work: &Call) -> PyResult<PyConfig<'py>> {
        let candidates = &subject.candidates;
        let described = (&candidates.object, subject.bucket.is_some());
        let (session, mut request): (Bound<PyAny>, Request) =
            match self.triton.ask("request", described) {
                Ok(both) => both,
                Err(error) => return self.give_up_after(error, candidates),
            };
        let may_measure = self.mode == Mode::Tune && request.may_measure();
        let is_refused = self.status(|status| status.is_refused);
        request.retune = is_refused && may_measure;
        let mode = match (may_measure, is_refused) {
            (true, _) => Mode::Tune,
            (false, false) => Mode::Frozen,
            (false, true) => Mode::Off,
        };
        let inquiry = Inquiry {
            stage: Stage::Listed,
            id: (subject.bucket.as_ref().unwrap_or(self.key)).clone(),
            session: &session,
            candidates,
            work,
            winners: &subject.winners,
        };
        let Answer {
            ending,
            mut warnings,
            time,
            ..
        } = self.consult(&inquiry, (&mut request, mode))?;

        let served = match ending {
            TuningEnd::Served(served) => *served,
            // Launching it raises Triton's own error.
            TuningEnd::Unbuildable => return Ok(candidates.first.clone()),
            TuningEnd::Failed(_) | TuningEnd::CutShort => {
                return self.give_up(candidates, warnings);
            }
            TuningEnd::OutOfMemory => {
                let baseline = self.baseline(candidates)?;
                let free = self.triton.ask("free_memory", ())?;
                self.set_baseline(&baseline);
                self.status(|status| status.short_of_memory = free);
                return self.triton.warn(warnings).map(|()| baseline);
            }
        };
        let config = candidates.at(&served.path)?;
        let origin = match served.source {
            _ if served.was_known => Origin::Memory,
            Source::Search => Origin::Search,
            Source::Store => Origin::Store,
            Source::Untuned | Source::Interrupted => Origin::Baseline,
        };
        let is_borrowed = served.lender().is_some();
        let has_neighbours = served.miss.is_some_and(|miss| miss.has_neighbours);
        match served.finding.filter(|_| origin != Origin::Baseline) {
            _ if served.is_empty => drop(self.serve_empty(config.clone(), work)?),
            _ if served.is_deferred => {
                self.set_baseline(&config);
                self.serve(config.clone())?;
            }
            Some(finding) => {
                let winner = self.remember(subject, &finding, origin)?;
                // What could not be checked now, as during a capture, is checked by a later call.
                if self.mode != Mode::Tune || may_measure {
                    self.serve(config.clone())?;
                }
                let seconds = (origin == Origin::Search).then_some(time.as_secs_f64());
                if origin == Origin::Search
                    && request.gpu.is_some()
                    && let Some(FirstRuns::InProcess(reason)) = &finding.first_runs
                {
                    (self.triton).ask::<Py<PyAny>>("report_unprotected", (reason,))?;
                }
                if origin != Origin::Memory {
                    let trials = trials(candidates, &finding)?;
                    let advice: Vec<String> =
                        (self.triton).ask("announce", (session, winner, trials, seconds))?;
                    warnings.splice(..0, advice);
                }
            }
            None if request.is_capturing && !is_borrowed => {
                Counter::CaptureMisses.bump();
                warnings.push(
                    "no winner is in memory during CUDA graph capture, so the baseline is \
                     recorded; call the kernel or tunewright.preload() before capturing"
                        .to_owned(),
                );
            }
            None if self.mode == Mode::Tune => {}
            None if self.tuned().is_some() => drop(self.serve(config.clone())?),
            None if has_neighbours => {
                self.set_baseline(&self.baseline(candidates)?);
                self.serve(config.clone())?;
                if !self.status(|status| std::mem::replace(&mut status.may_borrow, true)) {
                    Counter::FrozenMisses.bump();
                }
            }
            None => {
                self.settle_on(config.clone())?;
                self.status(|status| status.is_withheld |= self.is_withheld);
                if !(self.is_withheld || self.status(|status| status.may_borrow)) {
                    Counter::FrozenMisses.bump();
                }
            }
        }
        self.triton.warn(warnings).map(|()| config)
    }

    /// Gives the winner.
    fn remember(
        &self,
        subject: &Subject<'py>,
        finding: &Finding,
        origin: Origin,
    ) -> PyResult<PyConfig<'py>> {
        let (py, candidates) = (self.py(), &subject.candidates);
        let winner = candidates.find(&finding.winner)?;
        let winner = winner.unwrap_or_else(|| candidates.first.clone());
        // A new entry has every shape looked at again, so only a search replaces one.
        let entry = match self.tuned().filter(|_| origin != Origin::Search) {
            Some(tuned) => tuned.get().entry.bind(py).clone(),
            None => winner.clone(),
        };
        self.set_tuned(&entry, candidates, &subject.winners)?;
        self.origin.set(origin);
        self.keys.add_divisors([&winner, &winner])?;
        self.status(|status| (status.short_of_memory, status.is_refused) = (None, false));
        if let Some(baseline) = &finding.held_to {
            (self.keys.keeps_arithmetic.bind(py)).set_item((baseline, &winner), true)?;
        }
        if let Some(baseline) = candidates.find(&finding.baseline)? {
            self.set_baseline(&baseline);
        }
        if let Some(bucket) = &subject.bucket {
            let shared = SharedWinners(subject.winners.clone());
            (self.keys.buckets.bind(py)).call_method1("setdefault", (bucket, shared))?;
        }
        Ok(winner)
    }
}

/// A config that was tried, its quantiles in milliseconds, and why it failed if it did.
type TrialSummary<'py> = (PyConfig<'py>, [f64; 3], Option<String>);

fn trials<'py>(
    candidates: &Candidates<'py>,
    finding: &Finding,
) -> PyResult<Vec<TrialSummary<'py>>> {
    let mut summaries = Vec::new();
    for trial in &finding.trials {
        let failure = trial.failure.as_ref().map(ToString::to_string);
        let samples = failure.as_ref().map_or(&trial.samples[..], |_| &[]);
        let quantiles = QUANTILES.map(|level| quantile(samples, level));
        summaries.extend(
            candidates
                .find(&trial.choice)?
                .map(|it| (it, quantiles, failure)),
        );
    }
    Ok(summaries)
}
