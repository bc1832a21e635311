//! Measures one candidate at a time, and has the output of every run judged.

use std::path::PathBuf;
use std::time::Duration;

use crate::engine::{Bench, Builder, Candidate, Context, Fault};
use crate::store::{Failure, FailureKind};

use super::judge::Judge;
use super::step::with_log;
use super::workspace::{Unjudged, Workspace};
use super::{Commands, broken};
use crate::program::Template;

/// Further runs of the baseline, and of an exact metric's winner, to see if their output changes.
const REPEATS: usize = 2;

const NO_POINTS: &str = "there was nothing to choose: no parameters are given, and the command wrote \
                         no decision point to TUNEWRIGHT_TRACE";

/// What a run's output is to the check.
#[derive(Clone, Copy)]
enum Look<'a> {
    Reference,
    First,
    /// A later run of the candidate that first ran in this workspace.
    Again(&'a Workspace),
}

pub struct CommandBench<'a> {
    commands: &'a Commands<'a>,
    /// There once the baseline is known, if anything is checked.
    judge: Option<Judge<'a>>,
    baseline_dir: PathBuf,
    has_no_points: bool,
}

impl<'a> CommandBench<'a> {
    pub fn new(commands: &'a Commands<'a>) -> Self {
        Self {
            commands,
            judge: None,
            baseline_dir: PathBuf::new(),
            has_no_points: false,
        }
    }

    fn begin(&mut self, baseline: &Workspace) {
        let check = self.commands.file.active_check();
        self.judge = check.map(|check| Judge::new(self.commands, check, baseline));
        self.baseline_dir = baseline.dir();
        self.has_no_points = baseline.choice.design.is_empty();
    }

    fn measure(
        &mut self,
        workspace: &Workspace,
        look: Look,
        context: &Context,
    ) -> Result<f64, Fault> {
        let commands = self.commands;
        let Unjudged {
            time,
            old_results: _old_results,
        } = match workspace.take_first_run() {
            Some(made) => made,
            None => self.run(workspace, context)?,
        };
        let judged = self
            .compare(workspace, look, context)
            .and_then(|()| self.value(workspace, time));
        judged.map_err(|fault| match (fault, commands.file.steps().last()) {
            (Fault::Failed(failure), Some(step)) if failure.log.is_empty() => {
                with_log(failure, step, workspace).into()
            }
            (fault, _) => fault,
        })
    }

    /// Runs a candidate again for the sake of its output alone.
    fn run_again(&mut self, first: &Workspace, context: &Context) -> Result<(), Fault> {
        let commands = self.commands;
        if commands.schedule.sampled.is_some() && !first.has_built_results() {
            return self.measure(first, Look::Again(first), context).map(drop);
        }
        let spare = first
            .spare()
            .map_err(broken("make a folder for a candidate"))?;
        let built = commands.build_ahead(&spare, context);
        let measured = built.and_then(|()| self.measure(&spare, Look::Again(first), context));
        spare.remove();
        measured.map(drop)
    }

    fn run(&self, workspace: &Workspace, context: &Context) -> Result<Unjudged, Fault> {
        let commands = self.commands;
        commands.build_in_place(workspace, context)?;
        // A build's own results are read after one run only, so they cannot be stale.
        let may_be_stale =
            |result: &&Template| !(result.uses_dir() && workspace.has_built_results());
        let old_results =
            commands.set_aside(commands.file.results().filter(may_be_stale), workspace)?;
        let time = match commands.schedule.sampled {
            Some(step) => commands.execute(step, workspace, context)?,
            None => Duration::ZERO,
        };
        Ok(Unjudged { time, old_results })
    }

    fn compare(
        &mut self,
        workspace: &Workspace,
        look: Look,
        context: &Context,
    ) -> Result<(), Fault> {
        let kind = match look {
            Look::Reference | Look::First => FailureKind::WrongOutput,
            Look::Again(_) => FailureKind::UnrepeatableOutput,
        };
        if let Some(checked) = self.commands.file.checked_file()
            && !self.commands.path(checked, workspace).is_file()
        {
            let reason = format!("the command did not write {}", checked.text());
            return Err(Failure::new(kind, reason).into());
        }
        let Some(judge) = &mut self.judge else {
            return Ok(());
        };
        match look {
            Look::Reference => judge.adopt(workspace, context),
            Look::First => judge.admit(workspace, context),
            Look::Again(first) if first.dir() == self.baseline_dir => {
                judge.observe(workspace, context)
            }
            Look::Again(first) => judge.hold(workspace, first, context),
        }
    }

    fn value(&self, workspace: &Workspace, wall_time: Duration) -> Result<f64, Fault> {
        Ok(match &self.commands.file.metric {
            Some(source) => self.commands.read(source, workspace)?,
            None => wall_time.as_secs_f64(),
        })
    }

    /// A value of a candidate that has run before.
    fn sample_one(&mut self, workspace: &Workspace, context: &Context) -> Result<f64, Fault> {
        if workspace.has_built_results() {
            return self.value(workspace, Duration::ZERO);
        }
        self.measure(workspace, Look::Again(workspace), context)
    }
}

impl Bench<Workspace> for CommandBench<'_> {
    fn set_reference(
        &mut self,
        baseline: &Workspace,
        context: &Context,
    ) -> Result<Option<f64>, Fault> {
        self.begin(baseline);
        let value = self.measure(baseline, Look::Reference, context)?;
        if self.judge.is_some() {
            (0..REPEATS).try_for_each(|_| self.run_again(baseline, context))?;
        }
        self.judge.as_ref().map_or(Ok(()), Judge::save)?;
        baseline.mark_checked();
        Ok(Some(value))
    }

    fn restore_reference(&mut self, baseline: &Workspace) -> bool {
        self.begin(baseline);
        self.judge.as_mut().is_none_or(Judge::restore)
    }

    fn check(&mut self, candidate: &Workspace, context: &Context) -> Result<Option<f64>, Fault> {
        let value = self.measure(candidate, Look::First, context)?;
        candidate.mark_checked();
        Ok(Some(value))
    }

    fn repeat(
        &mut self,
        winner: &Candidate,
        built: Option<Workspace>,
        context: &Context,
    ) -> Result<(), Fault> {
        if self.judge.is_none() {
            return Ok(());
        }
        let first = match built.or_else(|| self.commands.restore(winner, context)) {
            Some(first) => first,
            None => {
                let rebuilt = self.commands.build(winner, context)?;
                self.check(&rebuilt, context)?;
                rebuilt
            }
        };
        (0..REPEATS).try_for_each(|_| self.run_again(&first, context))
    }

    fn keeps_baseline(&self) -> bool {
        (self.judge.as_ref()).is_some_and(|judge| judge.findings.keeps_baseline)
    }

    fn notes(&self) -> Vec<String> {
        let judge = self.judge.iter();
        let checked = judge.flat_map(|judge| judge.findings.warnings());
        checked
            .chain(self.has_no_points.then(|| NO_POINTS.to_owned()))
            .collect()
    }

    fn sample(
        &mut self,
        round: &[&Workspace],
        context: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let sample = |workspace: &&Workspace| match self.sample_one(workspace, context) {
            Ok(value) => Ok(Ok(value)),
            Err(Fault::Failed(failure)) => Ok(Err(failure)),
            Err(fault) => Err(fault),
        };
        round.iter().map(sample).collect()
    }
}
