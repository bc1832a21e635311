//! Goes on from a call's listed winner to the best of the configs that can be invented around it.

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use tunewright_engine::mutex::lock;
use tunewright_engine::{Mode, Source};
use tunewright_kernel::Call;

use super::call::{ColdCall, is_visibly_empty};
use super::consult::Inquiry;
use super::keys::Origin;
use super::triton_call::{Candidates, PyConfig};
use crate::stats::Counter;
use crate::summary::{Reason, Stage};
use crate::tuning::{PyExploration, Request, TuningEnd};

impl<'py> ColdCall<'_, 'py> {
    /// The kernel's `cache` keeps `listed`, since libraries and `torch.compile` read it.
    pub(super) fn explore(&self, listed: PyConfig<'py>) -> PyResult<PyConfig<'py>> {
        // What the program has put in `cache`, or a failure has, stays as it is.
        let is_open = self.mode != Mode::Off && self.tuned().is_some();
        if !is_open {
            return Ok(listed);
        }
        if self.status(|status| status.has_refused) {
            self.leave_alone(Stage::Explored, Reason::Refused)?;
            return Ok(listed);
        }
        let is_lasting = self.state.take_answer(self.py(), self.question);
        let (config, is_settled) = match self.beyond(&listed) {
            Err(error) if error.is_instance_of::<PyException>(self.py()) => {
                self.triton
                    .log(vec![format!("exploring failed: {error}")])?;
                self.leave_alone(Stage::Explored, Reason::Failed(error.to_string()))?;
                (listed, true)
            }
            found => found?,
        };
        match is_lasting && is_settled {
            true => self.serve(config),
            false => Ok(config),
        }
    }

    /// The candidates around a listed winner, or `None` if the kernel has to be left alone.
    fn invented(&self, beyond: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        match beyond.call_method0("candidates") {
            Err(error) if error.is_instance_of::<PyValueError>(self.py()) => {
                let why = error.value(self.py()).to_string();
                (self.triton).log(vec![format!("it is not explored, since {why}")])?;
                self.leave_alone(Stage::Explored, Reason::Unexplorable(why))?;
                Ok(None)
            }
            candidates => candidates.map(Some),
        }
    }

    /// Also says whether a later call would get the same.
    fn beyond(&self, listed: &PyConfig<'py>) -> PyResult<(PyConfig<'py>, bool)> {
        let beyond: Bound<PyAny> = self.triton.ask("beyond", (listed,))?;
        let (known, key) = (
            self.keys.explorations.bind(self.py()),
            beyond.getattr("key")?,
        );
        if !known.contains(&key)? {
            known.set_item(&key, self.invented(&beyond)?)?;
        }
        let Some(candidates) = known.get_item(&key)?.filter(|it| !it.is_none()) else {
            return Ok((listed.clone(), true));
        };
        let exploration: Bound<PyExploration> = candidates.getattr("exploration")?.cast_into()?;
        let (candidates, winners) = (Candidates::new(candidates)?, &exploration.get().winners);
        let mut work = Call {
            options: Vec::from_iter(exploration.get().inner.options().map(str::to_owned)),
            is_explored: true,
            ..self.triton.work(&candidates)?
        };
        (work.constants).extend(beyond.getattr("constants")?.extract::<Vec<String>>()?);
        let admits = |config| beyond.call_method1("admits", (&candidates.object, config));
        let recalled = (lock(winners).serving(&work, self.mode == Mode::Tune))
            .and_then(|[choice, _]| candidates.space().path_of(&choice.design));
        if let Some(config) = recalled.map(|path| candidates.at(&path)).transpose()?
            && admits(config.clone())?.is_truthy()?
            && self.triton.builds(&config)?
        {
            return Ok((config, true));
        }
        if work.is_empty() {
            self.leave_alone(Stage::Explored, Reason::NoWork)?;
            return Ok((listed.clone(), is_visibly_empty(&work)));
        }

        let (session, mut request): (Bound<PyAny>, Request) =
            (beyond.call_method1("request", (&candidates.object,))?).extract()?;
        request.exploration = Some(exploration.clone().unbind());
        let may_measure = self.mode == Mode::Tune && request.may_measure();
        let mode = if may_measure {
            Mode::Tune
        } else {
            Mode::Frozen
        };
        let inquiry = Inquiry {
            stage: Stage::Explored,
            id: key.clone(),
            session: &session,
            candidates: &candidates,
            work: &work,
            winners,
        };
        let answer = self.consult(&inquiry, (&mut request, mode))?;
        self.triton.warn(answer.warnings)?;
        if self.is_deferred.get() {
            return Ok((listed.clone(), true));
        }
        let TuningEnd::Served(served) = answer.ending else {
            known.set_item(key, self.py().None())?;
            return Ok((listed.clone(), true));
        };
        let config = candidates.at(&served.path)?;
        if served.source == Source::Search {
            beyond.call_method1("announce", (&config, answer.time.as_secs_f64()))?;
            self.origin.set(Origin::Search);
        }
        if served.is_empty {
            return Ok((listed.clone(), is_visibly_empty(&work)));
        }
        match served.finding {
            None if request.is_capturing => Counter::CaptureMisses.bump(),
            None if self.mode == Mode::Frozen && !self.is_withheld => Counter::FrozenMisses.bump(),
            _ => {}
        }
        Ok((config, may_measure || self.mode != Mode::Tune))
    }
}
