//! Measures one candidate at a time, and checks the output of every run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use tunewright::engine::{Bench, Context, Fault};
use tunewright::store::{Failure, FailureKind};

use super::result_file::SetAside;
use super::step::with_log;
use super::workspace::Workspace;
use super::{Commands, broken, check, metric};
use crate::tune_file::Template;

/// What a run's output is to the check.
#[derive(Clone, Copy)]
enum Look {
    Reference,
    First,
    Again,
}

pub struct CommandBench<'a> {
    commands: &'a Commands<'a>,
    reference: PathBuf,
    /// The in-place build whose product is there now.
    built_in_place: Option<Vec<OsString>>,
}

impl<'a> CommandBench<'a> {
    pub fn new(commands: &'a Commands<'a>) -> Self {
        Self {
            commands,
            reference: PathBuf::new(),
            built_in_place: None,
        }
    }

    fn measure(
        &mut self,
        workspace: &Workspace,
        look: Look,
        context: &Context,
    ) -> Result<f64, Fault> {
        self.build_in_place(workspace, context)?;
        let _old_results = self.set_results_aside(workspace)?;
        let commands = self.commands;
        let time = match commands.schedule.sampled {
            Some(step) => commands.execute(step, workspace, context)?,
            None => Duration::ZERO,
        };
        let judged = self
            .compare(workspace, look)
            .and_then(|()| self.value(workspace, time));
        judged.map_err(|fault| match (fault, commands.file.steps().last()) {
            (Fault::Failed(failure), Some(step)) => with_log(failure, step, workspace).into(),
            (fault, _) => fault,
        })
    }

    fn build_in_place(&mut self, workspace: &Workspace, context: &Context) -> Result<(), Fault> {
        let Some(build) = self.commands.schedule.in_place else {
            return Ok(());
        };
        let words = build.words(&workspace.config, &workspace.dir());
        if self.built_in_place.take().as_ref() != Some(&words) {
            self.commands.execute(build, workspace, context)?;
        }
        self.built_in_place = Some(words);
        Ok(())
    }

    fn set_results_aside(&self, workspace: &Workspace) -> Result<Vec<SetAside>, Fault> {
        let file = self.commands.file;
        // These are read once, in a new folder, so whatever is there is the build's own.
        let may_be_stale = |result: &&Template| !(file.is_exact() && result.uses_dir());
        let set_aside = |result: &Template| {
            let action = format!("clear {} for the next run", result.text());
            SetAside::new(&self.path(result, workspace))
                .map_err(broken(&action))
                .transpose()
        };
        file.results()
            .filter(may_be_stale)
            .filter_map(set_aside)
            .collect()
    }

    fn compare(&self, workspace: &Workspace, look: Look) -> Result<(), Fault> {
        let Some(checked) = &self.commands.file.check else {
            return Ok(());
        };
        let (kind, other) = match look {
            Look::Reference | Look::First => (FailureKind::WrongOutput, "the baseline's"),
            Look::Again => (FailureKind::UnrepeatableOutput, "its first run's"),
        };
        let output = self.written(checked, workspace, kind)?;
        let compared = match look {
            Look::Reference => check::keep_reference(&output, &self.reference).map(|()| None),
            Look::First | Look::Again => check::difference(&output, &self.reference),
        };
        match compared.map_err(broken("check the output"))? {
            Some(how) => {
                let reason = format!("{} differs from {other} {how}", checked.text());
                Err(Failure::new(kind, reason).into())
            }
            None => Ok(()),
        }
    }

    fn value(&self, workspace: &Workspace, wall_time: Duration) -> Result<f64, Fault> {
        let file = self.commands.file;
        let Some(source) = &file.metric else {
            return Ok(wall_time.as_secs_f64());
        };
        let path = self.written(&source.file, workspace, FailureKind::NoMetric)?;
        let value = metric::read(&path, source.key.as_deref()).map_err(|why| {
            Failure::new(
                FailureKind::NoMetric,
                format!("{} {why}", source.file.text()),
            )
        })?;
        Ok(file.turned(value))
    }

    fn written(
        &self,
        result: &Template,
        workspace: &Workspace,
        kind: FailureKind,
    ) -> Result<PathBuf, Failure> {
        let path = Some(self.path(result, workspace)).filter(|path| path.is_file());
        path.ok_or_else(|| {
            Failure::new(kind, format!("the command did not write {}", result.text()))
        })
    }

    fn path(&self, result: &Template, workspace: &Workspace) -> PathBuf {
        let path = result.expand(&workspace.config, &workspace.dir());
        self.commands.file.folder.join(path)
    }
}

impl Bench<Workspace> for CommandBench<'_> {
    fn set_reference(
        &mut self,
        baseline: &Workspace,
        context: &Context,
    ) -> Result<Option<f64>, Fault> {
        self.reference = baseline.reference();
        self.measure(baseline, Look::Reference, context).map(Some)
    }

    fn restore_reference(&mut self, baseline: &Workspace) -> bool {
        self.reference = baseline.reference();
        self.commands.file.check.is_none() || self.reference.is_file()
    }

    fn check(&mut self, candidate: &Workspace, context: &Context) -> Result<Option<f64>, Fault> {
        self.measure(candidate, Look::First, context).map(Some)
    }

    fn sample(
        &mut self,
        round: &[&Workspace],
        context: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let sample = |workspace: &&Workspace| match self.measure(workspace, Look::Again, context) {
            Ok(value) => Ok(Ok(value)),
            Err(Fault::Failed(failure)) => Ok(Err(failure)),
            Err(fault) => Err(fault),
        };
        round.iter().map(sample).collect()
    }
}
