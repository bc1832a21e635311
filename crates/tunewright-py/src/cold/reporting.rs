//! Tells the summary, the log and the user how a cold call went.

use std::time::Duration;

use pyo3::prelude::*;
use tunewright_engine::{Mode, Source};
use tunewright_kernel::{Call, Length, Rejections, Served, as_source};

use super::triton_call::TritonCall;
use crate::summary::{self, Detail, KernelSummary, Outcome, Reason, Stage, gain_of};
use crate::tuning::{self, Request, TuningEnd};

/// What a report says of the call besides its ending.
pub struct Reporter<'a, 'py> {
    pub call: &'a TritonCall<'py>,
    pub key: &'a Bound<'py, PyAny>,
    pub mode: Mode,
    /// The mode is `frozen` only because the kernel is not tuned live.
    pub is_withheld: bool,
    /// The driver would not launch the winner.
    pub is_refused: bool,
}

impl<'py> Reporter<'_, 'py> {
    fn py(&self) -> Python<'py> {
        self.key.py()
    }

    fn summarize(&self, update: impl FnOnce(&mut KernelSummary)) -> PyResult<()> {
        let name: String = self.call.0.getattr("name")?.extract()?;
        summary::update(self.py(), &name, update);
        Ok(())
    }

    fn count(&self, stage: Stage, outcome: Outcome) -> PyResult<()> {
        self.summarize(|kernel| kernel.tally(stage).count(outcome))
    }

    fn add_detail(&self, detail: Detail) -> PyResult<()> {
        let key = self.key.to_string();
        self.summarize(|kernel| kernel.details.push((key, detail)))
    }

    pub fn leave_alone(&self, stage: Stage, reason: Reason) -> PyResult<()> {
        self.count(stage, Outcome::LeftAlone(reason))
    }

    pub(super) fn count_waiting(&self, stage: Stage, change: isize) -> PyResult<()> {
        self.summarize(|kernel| {
            let waiting = &mut kernel.tally(stage).waiting;
            *waiting = waiting.saturating_add_signed(change);
        })
    }

    /// Gives the warnings that the ending calls for.
    pub fn report(
        &self,
        (stage, time): (Stage, Duration),
        (request, work): (&Request, &Call),
        ending: &TuningEnd,
    ) -> PyResult<Vec<String>> {
        self.summarize(|kernel| kernel.tally(stage).time += time)?;
        let reason = match ending {
            TuningEnd::Unbuildable => Reason::Unbuildable,
            TuningEnd::OutOfMemory => Reason::OutOfMemory,
            TuningEnd::CutShort => Reason::OutOfTime,
            TuningEnd::Failed(error) => Reason::Failed(error.clone()),
            TuningEnd::Served(served) if served.is_empty => Reason::NoWork,
            TuningEnd::Served(served) if served.is_deferred => return Ok(Vec::new()),
            TuningEnd::Served(served) => match served.source {
                Source::Search | Source::Store => {
                    return self.report_winner(stage, request, served);
                }
                _ if request.is_capturing && served.lender().is_none() => {
                    self.count(stage, Outcome::MissedInCapture)?;
                    // Unless the store was read ahead, it may well have a winner.
                    let is_missing = self.mode == Mode::Frozen && tuning::has_preloaded();
                    let miss = served.miss.as_ref().filter(|_| is_missing);
                    let miss = miss.filter(|it| summary::is_new_miss(self.py(), &it.key));
                    return Ok(Vec::from_iter(
                        miss.and_then(|it| summary::write_miss(it, work).err()),
                    ));
                }
                _ if self.is_refused => Reason::Refused,
                _ if self.is_withheld => Reason::NotLive,
                _ if self.mode == Mode::Frozen => return self.report_miss(stage, work, served),
                _ if request.may_measure() && work.is_explored => Reason::NoTime,
                _ => Reason::CannotMeasure,
            },
        };
        self.leave_alone(stage, reason).map(|()| Vec::new())
    }

    fn report_miss(&self, stage: Stage, work: &Call, served: &Served) -> PyResult<Vec<String>> {
        let Some(miss) = served
            .miss
            .as_ref()
            .filter(|it| summary::is_new_miss(self.py(), &it.key))
        else {
            return Ok(Vec::new());
        };
        let outcome = served
            .lender()
            .map_or(Outcome::Missed, |_| Outcome::Borrowed);
        self.count(stage, outcome)?;
        Ok(Vec::from_iter(summary::write_miss(miss, work).err()))
    }

    fn report_winner(
        &self,
        stage: Stage,
        request: &Request,
        served: &Served,
    ) -> PyResult<Vec<String>> {
        let (is_search, mut warnings) = (served.source == Source::Search, Vec::new());
        if let Some(finding) = served.finding.as_ref().filter(|_| !served.was_known) {
            let outcome = match stage {
                Stage::Explored if finding.trial_count() < 2 => Outcome::LeftAlone(Reason::NoTime),
                _ if is_search => Outcome::Tuned,
                _ => Outcome::Stored,
            };
            self.summarize(|kernel| kernel.tally(stage).add(outcome, finding))?;
            if matches!(stage, Stage::Explored) && finding.is_tuned() {
                let source = as_source(&finding.winner.config, &finding.baseline.config);
                let gain = gain_of(finding);
                self.add_detail(Detail::Changed { source, gain })?;
            }
            if let Some(rejections) = Rejections::in_search(finding) {
                warnings.extend(self.reject(stage, request, rejections, is_search)?);
            }
        }
        if let Some(rejections) = served.gave_way.clone() {
            self.summarize(|kernel| kernel.tally(stage).rejected += 1)?;
            warnings.extend(self.reject(stage, request, rejections, true)?);
        }
        Ok(warnings)
    }

    /// Gives a warning for the first that are new in this process.
    fn reject(
        &self,
        stage: Stage,
        request: &Request,
        rejections: Rejections,
        are_new: bool,
    ) -> PyResult<Option<String>> {
        let hint = &request.hint.0;
        if are_new {
            self.call.log(vec![rejections.text(hint, Length::Full)])?;
        }
        // The user did not ask for any invented config, and loses nothing by its failure.
        if matches!(stage, Stage::Explored) {
            return Ok(None);
        }
        let warns = are_new && summary::is_first_rejection(self.py());
        let warning = warns.then(|| rejections.text(hint, Length::Warning));
        self.add_detail(Detail::Rejected(Box::new((rejections, hint.clone()))))?;
        Ok(warning)
    }
}
