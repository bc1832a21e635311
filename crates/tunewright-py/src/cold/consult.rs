//! Asks the engine for a call's config, and puts off what may not be measured now.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tunewright_engine::Mode;
use tunewright_engine::mutex::lock;
use tunewright_kernel::{Call, Winners};

use super::keys::KeyStates;
use super::reporting::Reporter;
use super::triton_call::Candidates;
use crate::background::{self, Ended, Task};
use crate::summary::{Reason, Stage};
use crate::tuning::host::Host;
use crate::tuning::{self, Request, Tuner, TuningEnd, TuningReport};

/// One of a call's two searches.
pub struct Inquiry<'a, 'py> {
    pub stage: Stage,
    /// Calls that agree in this and in their size share a search.
    pub id: Bound<'py, PyAny>,
    pub session: &'a Bound<'py, PyAny>,
    pub candidates: &'a Candidates<'py>,
    pub work: &'a Call,
    pub winners: &'a Mutex<Winners>,
}

pub struct Answer {
    pub ending: TuningEnd,
    pub warnings: Vec<String>,
    /// They have been logged.
    pub notes: Vec<String>,
    /// How long the program was held for it.
    pub time: Duration,
}

/// The part of a cold call that kernels and functions share. See `ColdCall` for the fields.
pub struct Consultant<'a, 'py> {
    pub reporter: Reporter<'a, 'py>,
    pub keys: &'a KeyStates,
    pub tuner: Tuner,
    pub is_background: bool,
    pub may_start: bool,
    pub is_deferred: &'a Cell<bool>,
    pub task: &'a RefCell<Option<Arc<Task>>>,
}

impl<'py> Consultant<'_, 'py> {
    fn tune(
        &self,
        inquiry: &Inquiry,
        how: (&mut Request, Mode),
        may_defer: bool,
    ) -> PyResult<TuningReport> {
        let work = Call {
            may_defer,
            ..inquiry.work.clone()
        };
        let py = inquiry.session.py();
        let host = Host::new(py, inquiry.session.clone().unbind())?;
        let asked = (inquiry.candidates.space(), &work, inquiry.winners);
        (self.tuner)(py, &host, how, asked)
    }

    /// Also tells the summary and the log.
    pub fn consult(
        &self,
        inquiry: &Inquiry<'_, 'py>,
        (request, mode): (&mut Request, Mode),
    ) -> PyResult<Answer> {
        let began = Instant::now();
        let task = self.keys.task(&inquiry.id, &inquiry.work.size())?;
        // Another search would wait for its lock, and then meet the config that hangs.
        let is_background = self.is_background || task.as_ref().is_some_and(|it| it.is_stuck());
        // Its search would hold the key's lock, and gets no slices while this call waits.
        if let Some(task) = task
            .as_ref()
            .filter(|_| mode == Mode::Tune && !is_background)
        {
            self.dismiss(task, inquiry.stage)?;
        }
        let task = task.filter(|_| is_background);
        if let Some(answer) = task.as_ref().map(|it| self.collect(it, inquiry, request))
            && let Some(answer) = answer?
        {
            return Ok(answer);
        }
        let may_defer = is_background || tuning::is_out_of_time();
        // Even with its winner in the store, a search needs slices to end.
        let is_under_way = mode == Mode::Tune && task.as_ref().is_some_and(|it| it.is_under_way());
        let mode = if is_under_way { Mode::Off } else { mode };
        let mut report = self.tune(inquiry, (request, mode), may_defer)?;
        match &mut report.0 {
            TuningEnd::CutShort => report = self.tune(inquiry, (request, mode), true)?,
            TuningEnd::Served(served) => served.is_deferred |= is_under_way,
            _ => {}
        }
        let answer = self.answer(report, began.elapsed(), (inquiry, request))?;
        let task = task.filter(|task| !task.is_done());
        match &answer.ending {
            TuningEnd::Served(served) if served.is_deferred && !served.is_empty => {
                self.is_deferred.set(true);
                match is_background && !tuning::is_out_of_time() {
                    true => self.defer((task, served.finding.is_none()), inquiry, request)?,
                    false => self.run_out_of_time(task, inquiry.stage)?,
                }
            }
            // Another process has done its work.
            _ if self.may_start => {
                if let Some(task) = task.filter(|task| task.is_waiting()) {
                    self.dismiss(&task, inquiry.stage)?;
                }
            }
            _ => {}
        }
        Ok(answer)
    }

    fn dismiss(&self, task: &Task, stage: Stage) -> PyResult<()> {
        self.reporter
            .count_waiting(stage, -isize::from(!task.has_failed()))?;
        task.finish();
        Ok(())
    }

    fn answer(
        &self,
        (ending, mut warnings, notes): TuningReport,
        time: Duration,
        (inquiry, request): (&Inquiry, &Request),
    ) -> PyResult<Answer> {
        self.reporter.call.log(notes.clone())?;
        // These come last, since they may end with a line to paste.
        warnings.extend(self.reporter.report(
            (inquiry.stage, time),
            (request, inquiry.work),
            &ending,
        )?);
        Ok(Answer {
            ending,
            warnings,
            notes,
            time,
        })
    }

    /// What the task's search came to, if it has ended and that serves this call.
    fn collect(
        &self,
        task: &Task,
        inquiry: &Inquiry,
        request: &mut Request,
    ) -> PyResult<Option<Answer>> {
        let Some(Ended { report, time }) = task.collect() else {
            return Ok(None);
        };
        self.reporter.count_waiting(inquiry.stage, -1)?;
        lock(inquiry.winners).extend(std::mem::take(&mut lock(&task.winners)));
        request.retune = false;
        let mut answer = self.answer(report, time, (inquiry, request))?;
        // It may have run on a call of another class.
        let serving = (lock(inquiry.winners).serving(inquiry.work, true))
            .and_then(|[choice, _]| inquiry.candidates.space().path_of(&choice.design));
        match (&mut answer.ending, serving) {
            (TuningEnd::Served(served), _) if served.is_empty => {}
            (TuningEnd::Served(served), Some(path))
                if self.reporter.call.builds(&inquiry.candidates.at(&path)?)? =>
            {
                served.path = path;
                return Ok(Some(answer));
            }
            (TuningEnd::Served(served), None) if served.finding.is_some() => {}
            _ => task.fail(),
        }
        self.reporter.call.warn(answer.warnings).map(|()| None)
    }

    fn defer(
        &self,
        (task, needs_search): (Option<Arc<Task>>, bool),
        inquiry: &Inquiry<'_, 'py>,
        request: &mut Request,
    ) -> PyResult<()> {
        let (py, session, space) = (inquiry.id.py(), inquiry.session, &inquiry.candidates.space);
        let is_new = task.is_none();
        let enlist = || background::enlist(py, inquiry.work.size(), lock(inquiry.winners).clone());
        let task = task.unwrap_or_else(enlist);
        let mut begun = Ok(());
        if is_new {
            background::share(py)?;
            py.import("tunewright._captures")?.call_method0("watch")?;
            self.keys.add_task(&inquiry.id, &task)?;
            self.reporter.count_waiting(inquiry.stage, 1)?;
            if needs_search {
                begun = background::compile_ahead(&task, (session, request), space.get());
            }
        } else if self.may_start && task.is_waiting() {
            let asked = (space.clone().unbind(), inquiry.work.clone(), self.tuner);
            begun = background::start(&task, (session, std::mem::take(request)), asked).and_then(
                |has_room| match has_room {
                    true => Ok(()),
                    false => self
                        .reporter
                        .leave_alone(inquiry.stage, Reason::OutOfMemory),
                },
            );
        }
        if let Err(error) = begun {
            if !error.is_instance_of::<PyException>(py) {
                return Err(error);
            }
            task.fail();
            let why = error.value(py).to_string();
            let text =
                format!("it cannot be tuned in the background ({why}); the baseline is used");
            self.reporter.count_waiting(inquiry.stage, -1)?;
            self.reporter
                .leave_alone(inquiry.stage, Reason::Failed(why))?;
            match inquiry.stage {
                Stage::Listed => self.reporter.call.warn(vec![text])?,
                Stage::Explored => self.reporter.call.log(vec![text])?,
            }
        }
        self.task.replace(Some(task).filter(|it| !it.has_failed()));
        Ok(())
    }

    fn run_out_of_time(&self, task: Option<Arc<Task>>, stage: Stage) -> PyResult<()> {
        match task {
            Some(task) if task.is_waiting() => {
                task.fail();
                self.reporter.count_waiting(stage, -1)?;
            }
            // A search that is under way needs slices to end.
            task => drop(self.task.replace(task.filter(|it| !it.has_failed()))),
        }
        self.reporter.leave_alone(stage, Reason::OutOfTime)
    }
}
