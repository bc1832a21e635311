//! Measures one candidate at a time, and has the output of every run checked.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tunewright_core::check::REPEATS;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Failure, FailureKind, Finding};
use tunewright_engine::{Bench, Builder, Candidate, Context, Fault, blame};

use super::blame::broken;
use super::checker::OutputChecker;
use super::cutoff::RunTimes;
use super::leftovers::Leftovers;
use super::step::with_log;
use super::workspace::Workspace;
use super::{Commands, run};
use crate::Template;
use crate::machines::Link;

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

/// What all the benches of a search hold their candidates to.
#[derive(Default)]
pub struct Reference<'a> {
    standard: Mutex<Standard<'a>>,
    time_budget: Option<Duration>,
}

impl Reference<'_> {
    pub fn new(time_budget: Option<Duration>) -> Self {
        Self {
            standard: Mutex::default(),
            time_budget,
        }
    }
}

#[derive(Default)]
struct Standard<'a> {
    /// There once the baseline is known, if anything is checked.
    checker: Option<OutputChecker<'a>>,
    baseline_dir: PathBuf,
    /// The baseline's output has been kept.
    is_adopted: bool,
    has_no_points: bool,
    leftovers: Leftovers,
    times: RunTimes,
}

pub struct CommandBench<'a, 'l> {
    commands: &'a Commands<'a>,
    reference: &'l Reference<'a>,
    /// The worker that runs the candidates, if this process does not.
    link: Option<&'l mut Link>,
    /// What its values are multiplied by.
    scale: f64,
}

impl<'a, 'l> CommandBench<'a, 'l> {
    pub fn new(commands: &'a Commands<'a>, reference: &'l Reference<'a>) -> Self {
        Self {
            commands,
            reference,
            link: None,
            scale: 1.0,
        }
    }

    pub(super) fn on(self, link: &'l mut Link, scale: f64) -> Self {
        let link = Some(link);
        Self {
            link,
            scale,
            ..self
        }
    }

    fn standard(&self) -> MutexGuard<'l, Standard<'a>> {
        lock(&self.reference.standard)
    }

    fn begin(&self, baseline: &Workspace) {
        let check = self.commands.file.active_check();
        let standard = &mut *self.standard();
        // Another machine may have begun already.
        if standard.baseline_dir == baseline.dir() {
            return;
        }
        *standard = Standard {
            checker: check.map(|check| OutputChecker::new(self.commands, check, baseline)),
            baseline_dir: baseline.dir(),
            is_adopted: false,
            has_no_points: baseline.choice.design.is_empty(),
            leftovers: Leftovers::since_the_start_of(baseline),
            times: RunTimes::beside(baseline, self.reference.time_budget),
        };
    }

    fn measure(
        &mut self,
        workspace: &Workspace,
        look: Look,
        context: &Context,
    ) -> Result<f64, Fault> {
        let commands = self.commands;
        let (is_baseline, cutoff) = {
            let standard = self.standard();
            let is_baseline = match look {
                Look::Reference => true,
                Look::First => false,
                Look::Again(first) => first.dir() == standard.baseline_dir,
            };
            let (is_first, is_remote) = (matches!(look, Look::First), self.link.is_some());
            let cutoff = standard.times.cutoff(commands.file, is_first, is_remote);
            (is_baseline, cutoff.filter(|_| !is_baseline))
        };
        let cutoff = cutoff.as_ref();
        let remote = self.link.as_mut().zip(commands.sampled(cutoff));
        let returned = remote.map(|(link, step)| commands.run_on(link, step, workspace, context));
        let returned = returned.transpose()?;
        // Results may have the same path for every candidate, so one is checked at a time.
        let _writing = workspace
            .files
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        let standard = &mut *self.standard();
        let run = match returned.zip(commands.sampled(cutoff)) {
            Some((returned, step)) => commands
                .take_in(returned, step, workspace, context)
                .map_err(|fault| run::explain(cutoff, fault)),
            None => commands.run_here(workspace, cutoff, &mut standard.leftovers, context),
        };
        let checked = run.and_then(|run| {
            self.compare(standard, workspace, look, context)?;
            let value = self.value(workspace, run.time)?;
            standard.times.add(value, run.time, is_baseline);
            drop(run.old_results);
            Ok(value)
        });
        if self.link.is_some() {
            // `{dir}` travels with the next run.
            run::reset(workspace)?;
        }
        checked.map_err(|fault| match (fault, commands.file.steps().last()) {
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

    fn compare(
        &self,
        standard: &mut Standard,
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
        let Some(checker) = &mut standard.checker else {
            return Ok(());
        };
        match look {
            Look::Reference if standard.is_adopted => checker.observe(workspace, context),
            Look::Reference => {
                checker.adopt(workspace, context)?;
                standard.is_adopted = true;
                Ok(())
            }
            Look::First => checker.admit(workspace, context),
            Look::Again(first) if first.dir() == standard.baseline_dir => {
                checker.observe(workspace, context)
            }
            Look::Again(first) => checker.hold(workspace, first, context),
        }
    }

    fn value(&self, workspace: &Workspace, wall_time: Duration) -> Result<f64, Fault> {
        let value = match &self.commands.file.metric {
            Some(source) => self.commands.read(source, workspace)?,
            None => wall_time.as_secs_f64(),
        };
        Ok(value * self.scale)
    }

    pub(super) fn remove_before_each_run(&self, files: Vec<PathBuf>) {
        self.standard().leftovers.known.extend(files);
    }

    /// A value of a candidate that has run before.
    pub(super) fn sample_one(
        &mut self,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<f64, Fault> {
        // Outside `{dir}`, the file that was there before is back in its place.
        let mut files = self.commands.file.metric.iter().flat_map(|it| &it.files);
        if workspace.has_built_results() && self.link.is_none() && files.all(Template::uses_dir) {
            return self.value(workspace, Duration::ZERO);
        }
        self.measure(workspace, Look::Again(workspace), context)
    }
}

impl Bench<Workspace> for CommandBench<'_, '_> {
    fn set_reference(
        &mut self,
        baseline: &Workspace,
        context: &Context,
    ) -> Result<Option<f64>, Fault> {
        self.begin(baseline);
        let value = self.measure(baseline, Look::Reference, context)?;
        if self.commands.file.active_check().is_some() {
            (0..REPEATS).try_for_each(|_| self.run_again(baseline, context))?;
        }
        self.standard()
            .checker
            .as_ref()
            .map_or(Ok(()), OutputChecker::save)?;
        baseline.mark_checked();
        Ok(Some(value))
    }

    fn restore_reference(&mut self, baseline: &Workspace) -> bool {
        self.begin(baseline);
        self.standard()
            .checker
            .as_mut()
            .is_none_or(OutputChecker::restore)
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
        if self.standard().checker.is_none() {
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
        (self.standard().checker.as_ref()).is_some_and(|checker| checker.checker.keeps_baseline())
    }

    fn annotate(&self, finding: &mut Finding) {
        let standard = self.standard();
        let checked = standard.checker.iter().flat_map(OutputChecker::warnings);
        let pointless = standard.has_no_points.then(|| NO_POINTS.to_owned());
        finding.notes.extend(checked.chain(pointless));
        finding.notes.extend(self.commands.rebuilds.warning());
    }

    fn sample(
        &mut self,
        round: &[&Workspace],
        context: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let sample = |workspace: &&Workspace| blame(self.sample_one(workspace, context));
        round.iter().map(sample).collect()
    }
}
