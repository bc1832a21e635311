//! One call that the warm path has no answer for, and what it leaves for the next.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tunewright_engine::Mode;
use tunewright_engine::mutex::lock;
use tunewright_kernel::{Call, Winners};

use super::consult::{Answer, Consultant, Inquiry};
use super::keys::{KeyState, KeyStates, Origin, Question, Status, TunedEntry, look_up};
use super::reporting::Reporter;
use super::triton_call::{Candidates, PyConfig, TritonCall};
use crate::background::Task;
use crate::summary::{Reason, Stage};
use crate::tuning::{self, Request};

pub struct ColdCall<'a, 'py> {
    pub triton: TritonCall<'py>,
    pub keys: &'a KeyStates,
    pub key: &'a Bound<'py, PyTuple>,
    pub state: &'a KeyState,
    pub question: Question,
    /// The kernel's `cache`, which its program may read and edit.
    pub cache: &'a Bound<'py, PyAny>,
    pub mode: Mode,
    /// The mode is `frozen` only because the kernel is not tuned live.
    pub is_withheld: bool,
    /// The mode is `tune`, but searches and checks are left to slices of later calls.
    pub is_background: bool,
    /// The call is held in one, and may start its task's search.
    pub may_start: bool,
    /// The call has its baseline in place of a search or a check.
    pub is_deferred: Cell<bool>,
    /// What will do that, if anything.
    pub task: RefCell<Option<Arc<Task>>>,
    pub explores: bool,
    pub origin: Cell<Origin>,
    /// Set once an answer that the warm path may have kept no longer holds.
    pub outdates_shortcuts: Cell<bool>,
}

/// The warm path sees a size of 0, but would take an empty grid for real work.
pub(super) fn is_visibly_empty(work: &Call) -> bool {
    work.may_be_idle() || work.shapes.iter().any(|shape| shape.contains(&0))
}

impl<'py> ColdCall<'_, 'py> {
    pub(super) fn py(&self) -> Python<'py> {
        self.key.py()
    }

    pub(super) fn status<R>(&self, access: impl FnOnce(&mut Status) -> R) -> R {
        self.state.status.with(self.py(), access)
    }

    fn reporter(&self) -> Reporter<'_, 'py> {
        Reporter {
            call: &self.triton,
            key: self.key,
            mode: self.mode,
            is_withheld: self.is_withheld,
            is_refused: self.status(|status| status.is_refused),
        }
    }

    pub(super) fn leave_alone(&self, stage: Stage, reason: Reason) -> PyResult<()> {
        self.reporter().leave_alone(stage, reason)
    }

    pub(super) fn consult(
        &self,
        inquiry: &Inquiry<'_, 'py>,
        how: (&mut Request, Mode),
    ) -> PyResult<Answer> {
        let consultant = Consultant {
            reporter: self.reporter(),
            keys: self.keys,
            tuner: tuning::tune_on,
            is_background: self.is_background,
            may_start: self.may_start,
            is_deferred: &self.is_deferred,
            task: &self.task,
        };
        consultant.consult(inquiry, how)
    }

    pub(super) fn tuned(&self) -> Option<Bound<'py, TunedEntry>> {
        self.state.tuned.get(self.py())
    }

    pub(super) fn set_tuned(
        &self,
        entry: &PyConfig<'py>,
        candidates: &Candidates<'py>,
        winners: &Arc<Mutex<Winners>>,
    ) -> PyResult<()> {
        let tuned = TunedEntry {
            entry: entry.clone().unbind(),
            candidates: candidates.object.clone().unbind(),
            winners: winners.clone(),
        };
        self.state.tuned.set(&Bound::new(self.py(), tuned)?);
        self.cache.set_item(self.key, entry)
    }

    pub(super) fn set_baseline(&self, config: &PyConfig) {
        if self
            .state
            .baseline
            .set(config)
            .is_some_and(|old| !old.is(config))
        {
            self.outdates_shortcuts.set(true);
        }
    }

    /// The first of `candidates` that builds.
    pub(super) fn baseline(&self, candidates: &Candidates<'py>) -> PyResult<PyConfig<'py>> {
        let session = self.triton.ask("session", (&candidates.object,))?;
        match tuning::baseline(&session, candidates.space())? {
            Some(path) => candidates.at(&path),
            None => Ok(candidates.first.clone()),
        }
    }

    /// Has `baseline` serve all of the key's calls in this mode.
    pub(super) fn settle_on(&self, baseline: PyConfig<'py>) -> PyResult<PyConfig<'py>> {
        self.set_baseline(&baseline);
        match self.mode {
            Mode::Off => {}
            Mode::Frozen if !self.is_withheld => self.status(|status| status.is_missed = true),
            Mode::Frozen | Mode::Tune => self.cache.set_item(self.key, &baseline)?,
        }
        Ok(baseline)
    }

    /// Has the warm path give `config` to later calls like this one.
    pub(super) fn serve(&self, config: PyConfig<'py>) -> PyResult<PyConfig<'py>> {
        let entry = self
            .tuned()
            .map(|tuned| tuned.get().entry.clone_ref(self.py()));
        let other = entry
            .as_ref()
            .map_or(&config, |entry| entry.bind(self.py()));
        if self.keys.add_divisors([&config, other])? == self.question.divisors {
            let task = self.task.borrow().clone();
            self.state
                .keep_answer(self.question, (entry, task), &config);
        }
        Ok(config)
    }

    pub(super) fn serve_empty(
        &self,
        config: PyConfig<'py>,
        work: &Call,
    ) -> PyResult<PyConfig<'py>> {
        match is_visibly_empty(work) {
            true => self.serve(config),
            false => Ok(config),
        }
    }

    /// What serves this call by the winners in memory, if that needs no check and no search.
    pub(super) fn recall(
        &self,
        entry: PyConfig<'py>,
        candidates: &Candidates<'py>,
        winners: &Arc<Mutex<Winners>>,
    ) -> PyResult<Option<PyConfig<'py>>> {
        let work = self.triton.work(candidates)?;
        if work.is_empty() {
            let builds = self.triton.builds(&entry)?;
            return builds.then(|| self.serve_empty(entry, &work)).transpose();
        }
        let serving = lock(winners)
            .serving(&work, self.mode == Mode::Tune)
            .map(|both| both.map(|choice| candidates.space().path_of(&choice.design)));
        let Some([Some(serving), Some(baseline)]) = serving else {
            return Ok(None);
        };
        let config = candidates.at(&serving)?;
        if !self.triton.builds(&config)? {
            return Ok(None);
        }
        self.set_tuned(&entry, candidates, winners)?;
        self.set_baseline(&candidates.at(&baseline)?);
        self.origin.set(Origin::Memory);
        self.serve(config).map(Some)
    }

    /// The fault may be in this one call, so the baseline is settled on only the second time.
    pub(super) fn give_up(
        &self,
        candidates: &Candidates<'py>,
        warnings: Vec<String>,
    ) -> PyResult<PyConfig<'py>> {
        let (baseline, calls) = (
            self.baseline(candidates)?,
            self.tuned().map(|_| self.question),
        );
        if self.status(|status| status.failed.insert(calls)) {
            self.triton.warn(warnings)?;
        } else if calls.is_some() {
            return self.serve(baseline);
        } else {
            self.set_baseline(&baseline);
            self.cache.set_item(self.key, &baseline)?;
        }
        Ok(baseline)
    }

    /// Gives a winner up if `error` is the driver's refusal to launch it, and says whether it did.
    pub fn withdraw(&self, config: &PyConfig<'py>, error: &PyErr) -> PyResult<bool> {
        let baseline = self.state.baseline.get(self.py());
        let is_cached = look_up(self.cache, self.key)?.is_some();
        let is_winner = baseline.is_some_and(|baseline| !baseline.is(config))
            && (is_cached || self.status(|status| status.may_borrow));
        // Triton's launcher raises a plain `RuntimeError`, so its text is all there is to go by.
        let error = error.value(self.py()).to_string();
        if !(is_winner && error.starts_with("Triton Error [")) {
            return Ok(false);
        }
        match is_cached {
            true => self.cache.del_item(self.key)?,
            false => drop(self.state.take_answer(self.py(), self.question)),
        }
        self.status(|status| (status.is_refused, status.has_refused) = (true, true));
        let warning = format!("the winner ({config}) does not launch: {error}");
        self.triton.warn(vec![warning]).map(|()| true)
    }

    /// The baseline was refused too, so the fault was the call's. The next one reads the store.
    pub fn reinstate(&self) -> PyResult<()> {
        if self.status(|status| status.is_refused) {
            self.status(|status| {
                *status = Status {
                    has_run: status.has_run,
                    ..Status::default()
                }
            });
            self.outdates_shortcuts.set(true);
            self.cache
                .call_method1("pop", (self.key, self.py().None()))?;
        }
        Ok(())
    }
}
