//! Finds the config of a function's call that is not warm: in memory, in the store, or by a search.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use pyo3::exceptions::{PyException, PyValueError, PyWarning};
use pyo3::prelude::*;
use tunewright_core::Path;
use tunewright_engine::mutex::lock;
use tunewright_engine::{Mode, Source};
use tunewright_kernel::{Call, Served, Winners};

use super::backend::tune_on;
use super::place::Place;
use crate::background::Task;
use crate::cell::GilCell;
use crate::cold::{self, Answer, Candidates, Consultant, Inquiry, Reporter, TritonCall};
use crate::stats::Counter;
use crate::summary::{Reason, Stage};
use crate::tuning::{Request, TuningEnd};

/// The fault may be in one call, so a key is given up only when its tuning has failed so often.
const MAX_FAILURES: usize = 2;

#[derive(Default)]
pub struct KeyState {
    winners: Arc<Mutex<Winners>>,
    failures: usize,
    is_missed: bool,
}

/// By the text of each key.
pub type KeyStates = GilCell<HashMap<String, KeyState>>;

/// What a call runs.
pub struct Chosen<'py> {
    pub config: Bound<'py, PyAny>,
    /// It serves later calls like this one too.
    pub lasts: bool,
    /// There is a new winner, so what earlier calls were given may not be the best.
    pub is_news: bool,
    /// Why tuning failed. If the call itself raises, that is all that the user needs to see.
    pub failure: Option<(String, Vec<String>)>,
    /// What it stands in for the winner of.
    pub task: Option<Arc<Task>>,
}

pub struct ColdCall<'a, 'py> {
    /// A `tunewright._function.cold_call.ColdCall`.
    pub call: &'a TritonCall<'py>,
    pub candidates: Candidates<'py>,
    pub keys: &'a KeyStates,
    pub key: Bound<'py, PyAny>,
    pub mode: Mode,
    /// Of these only the tasks are used.
    pub tasks: &'a cold::KeyStates,
    /// Searches and checks are left to slices of later calls.
    pub is_background: bool,
    /// The call is held in one, and may start its task's search.
    pub may_start: bool,
}

/// Counts a failure of [`Chosen::failure`], once the call has worked.
pub fn count_failure(py: Python, keys: &KeyStates, key: String) {
    keys.with(py, |keys| keys.entry(key).or_default().failures += 1);
}

impl<'py> ColdCall<'_, 'py> {
    pub fn choose(&self) -> PyResult<Chosen<'py>> {
        let reason = match self.mode {
            Mode::Off => Reason::ModeOff,
            _ if self.candidates.object.getattr("is_single")?.is_truthy()? => Reason::OneConfig,
            _ if self.key.is_none() => Reason::UnusableKey,
            _ => return self.among_candidates().or_else(|error| self.give_up(error)),
        };
        self.reporter().leave_alone(Stage::Listed, reason)?;
        Ok(self.baseline(true))
    }

    fn reporter(&self) -> Reporter<'_, 'py> {
        Reporter {
            call: self.call,
            key: &self.key,
            mode: self.mode,
            is_withheld: false,
            is_refused: false,
        }
    }

    fn state<T>(&self, access: impl FnOnce(&mut KeyState) -> T) -> T {
        let (py, key) = (self.key.py(), self.key.to_string());
        (self.keys).with(py, |keys| access(keys.entry(key).or_default()))
    }

    fn baseline(&self, lasts: bool) -> Chosen<'py> {
        Chosen {
            config: self.candidates.first.clone(),
            lasts,
            is_news: false,
            failure: None,
            task: None,
        }
    }

    fn at(&self, path: &Path, lasts: bool) -> PyResult<Chosen<'py>> {
        let config = self.candidates.at(path)?;
        Ok(Chosen {
            config,
            ..self.baseline(lasts)
        })
    }

    fn failed(&self, warnings: Vec<String>) -> Chosen<'py> {
        Chosen {
            failure: Some((self.key.to_string(), warnings)),
            ..self.baseline(false)
        }
    }

    /// A bad setting, and a warning that the user has made an error, are the caller's to see.
    fn give_up(&self, error: PyErr) -> PyResult<Chosen<'py>> {
        let py = self.key.py();
        let is_meant =
            error.is_instance_of::<PyValueError>(py) || error.is_instance_of::<PyWarning>(py);
        if is_meant || !error.is_instance_of::<PyException>(py) {
            return Err(error);
        }
        let text = error.value(py).to_string();
        (self.reporter()).leave_alone(Stage::Listed, Reason::Failed(text.clone()))?;
        Ok(self.failed(vec![format!(
            "tuning failed ({text}); the baseline is used"
        )]))
    }

    fn among_candidates(&self) -> PyResult<Chosen<'py>> {
        let (winners, failures) = self.state(|state| (state.winners.clone(), state.failures));
        if failures >= MAX_FAILURES {
            return Ok(self.baseline(true));
        }
        let work = Call {
            may_borrow: self.mode == Mode::Frozen,
            may_hide_blocks: true,
            ..self.call.work(&self.candidates)?
        };
        if work.is_empty() {
            self.reporter().leave_alone(Stage::Listed, Reason::NoWork)?;
            return Ok(self.baseline(true));
        }
        let known = (lock(&winners).serving(&work, self.mode != Mode::Frozen))
            .and_then(|[serving, _]| self.candidates.space().path_of(&serving.design));
        match known {
            Some(path) => self.at(&path, true),
            None => self.ask_the_engine(&work, &winners),
        }
    }

    fn ask_the_engine(&self, work: &Call, winners: &Mutex<Winners>) -> PyResult<Chosen<'py>> {
        let (session, mut request): (Bound<PyAny>, Request) = self.call.ask("request", ())?;
        request.is_capturing |= request.gpu.is_none() && Place::of(None).is_capturing();
        let mode = match request.may_measure() {
            true => self.mode,
            false => Mode::Frozen,
        };
        let (is_deferred, task) = (Cell::new(false), RefCell::new(None));
        let consultant = Consultant {
            reporter: self.reporter(),
            keys: self.tasks,
            tuner: tune_on,
            is_background: self.is_background,
            may_start: self.may_start,
            is_deferred: &is_deferred,
            task: &task,
        };
        let inquiry = Inquiry {
            stage: Stage::Listed,
            id: self.key.clone(),
            session: &session,
            candidates: &self.candidates,
            work,
            winners,
        };
        let Answer {
            ending,
            mut warnings,
            notes,
            ..
        } = consultant.consult(&inquiry, (&mut request, mode))?;

        let served = match ending {
            TuningEnd::Served(_) if is_deferred.get() => {
                self.call.warn(warnings)?;
                return Ok(Chosen {
                    task: task.take(),
                    ..self.baseline(true)
                });
            }
            TuningEnd::Served(served) => *served,
            TuningEnd::CutShort => return self.call.warn(warnings).map(|()| self.baseline(false)),
            TuningEnd::Unbuildable => {
                let why = notes.concat().replacen("builds", "runs on copies", 1);
                return Ok(self.failed(vec![format!("{why}; the baseline is used")]));
            }
            TuningEnd::Failed(_) | TuningEnd::OutOfMemory => return Ok(self.failed(warnings)),
        };
        let has_winner = matches!(served.source, Source::Search | Source::Store);
        if !has_winner {
            warnings.extend(self.count_miss(&request, &served));
        }
        self.call.warn(warnings)?;
        // What could not be checked or read now, as during a capture, is left to a later call.
        let lasts = match self.mode {
            Mode::Frozen => has_winner || !request.is_capturing,
            _ => has_winner && request.may_measure(),
        };
        Ok(Chosen {
            is_news: has_winner && !served.was_known,
            ..self.at(&served.path, lasts)?
        })
    }

    /// Gives a warning, if it calls for one.
    fn count_miss(&self, request: &Request, served: &Served) -> Option<String> {
        if request.is_capturing && served.lender().is_none() {
            Counter::CaptureMisses.bump();
            return Some(
                "no winner is in memory during CUDA graph capture, so the baseline is recorded; \
                 call the function or tunewright.preload() before capturing"
                    .to_owned(),
            );
        }
        let is_new = || !self.state(|state| std::mem::replace(&mut state.is_missed, true));
        if self.mode == Mode::Frozen && is_new() {
            Counter::FrozenMisses.bump();
        }
        None
    }
}
