//! Runs one of a program's commands for a candidate, and says why if it failed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tunewright_core::space;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault, instability};

use super::Commands;
use super::blame::{broken, excuse};
use super::log::{cannot_start, end_of, end_of_log, exit_reason};
use super::workspace::{Purpose, Workspace};
use crate::child::{ChildCommand, End, Finished, Usage};
use crate::protocol::Line;
use crate::{CommandStep, Resource, Stage, Substitutions, Template, protocol};

impl Commands<'_> {
    pub fn execute(
        &self,
        step: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Usage, Fault> {
        self.execute_with(workspace.substitutions(), step, workspace, context)
    }

    pub(super) fn execute_with(
        &self,
        substitutions: Substitutions,
        step: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Usage, Fault> {
        if context.should_stop() {
            return Err(Fault::Stopped);
        }
        let files = self.hand_over(step, workspace);
        let files = files.map_err(broken("write a design"))?;
        let own = step.variables(substitutions);
        let own = own.iter().map(|(name, value)| (*name, value.as_deref()));
        let variables = Vec::from_iter(own.chain(variables(step, workspace, files.as_ref())));
        let folder = self.file.in_folder(step.cwd(substitutions));
        if step.cwd.as_ref().is_some_and(Template::uses_dir) {
            fs::create_dir_all(&folder).map_err(broken("make the folder for `cwd`"))?;
        }
        let stdin = step.stdin.as_ref().map(|file| self.path(file, workspace));
        let stdout = self.kept_stdout(step, workspace);
        let shared = ChildCommand {
            variables: &variables,
            stdin: stdin.as_deref(),
            stdout: stdout.as_deref(),
            measures_memory: self.measures_memory(step),
            ..ChildCommand::new(&[], &folder, step.timeout)
        };
        let finished = self.launch(
            (&step.words(substitutions), &shared),
            step,
            workspace,
            context,
        )?;
        self.conclude(finished, step, workspace, context)
    }

    /// The file that takes the standard output of `step`, if that is read.
    pub(super) fn kept_stdout(&self, step: &CommandStep, workspace: &Workspace) -> Option<PathBuf> {
        let stdout = self.file.results().find(|it| it.is_stdout());
        Some(self.path(stdout.filter(|_| self.file.is_last(step))?, workspace))
    }

    pub(super) fn measures_memory(&self, step: &CommandStep) -> bool {
        self.file.is_last(step) && self.file.measures(Resource::PeakMemory)
    }

    /// `[retry]` on this machine. A command that timed out gets no further attempt, since each
    /// would cost as much again.
    pub(super) fn retrying<T>(
        &self,
        context: &Context,
        mut attempt: impl FnMut() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Some(retry) = &self.file.retry else {
            return attempt();
        };
        for _ in 1..retry.attempts {
            match attempt() {
                Err(Fault::Failed(failure)) if failure.kind != FailureKind::Timeout => {}
                ended => return ended,
            }
            context.pause(retry.cooldown);
        }
        attempt()
    }

    fn decides(&self, step: &CommandStep) -> bool {
        let deciding = self.file.deciding_step();
        deciding.is_some_and(|deciding| deciding.stage == step.stage)
    }

    /// For a step with decision points, writes the design and an empty trace, and gives their paths.
    pub(super) fn hand_over(
        &self,
        step: &CommandStep,
        workspace: &Workspace,
    ) -> io::Result<Option<[PathBuf; 2]>> {
        if !self.decides(step) {
            return Ok(None);
        }
        let (design, trace) = (workspace.design_file(), workspace.trace_file());
        fs::write(&design, serde_json::to_vec(&workspace.choice.design)?)?;
        fs::write(&trace, "")?;
        Ok(Some([design, trace]))
    }

    /// Keeps a command's log, and gives what it took or what went wrong.
    pub(super) fn conclude(
        &self,
        mut finished: Finished,
        step: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Usage, Fault> {
        let untimed = step.sequence.untimed_key(finished.place);
        if let Some(stdout) = self
            .kept_stdout(step, workspace)
            .filter(|_| untimed.is_none())
        {
            let (printed, errors) = (end_of(&stdout).unwrap_or_default(), &finished.output);
            let heading = if errors.is_empty() {
                ""
            } else {
                "[standard error]\n"
            };
            finished.output = format!("{printed}{heading}{errors}");
        }
        if let End::Exited(status, _) = finished.end
            && let Some(fault) = excuse(
                (status, &finished.output),
                step.stage,
                &workspace.dir(),
                context,
            )
        {
            return Err(fault);
        }
        fs::write(workspace.log(step.stage), &finished.output).map_err(broken("write a log"))?;

        let kind = match step.stage {
            Stage::Prepare | Stage::Build => FailureKind::BuildError,
            Stage::Run => FailureKind::Crash,
            Stage::Check => FailureKind::WrongOutput,
        };
        let failure = match finished.end {
            End::Exited(status, usage) if status.success() => {
                let first = workspace.trace.as_ref().filter(|_| self.decides(step));
                return first
                    .map_or(Ok(()), |first| repeats(first, workspace))
                    .map(|()| usage);
            }
            End::Stopped => return Err(Fault::Stopped),
            End::Exited(status, _) => Failure::new(kind, exit_reason(status, &finished.output)),
            End::NotStarted(error) if step.stage == Stage::Check => {
                let reason = self.start_reason((step, finished.place), workspace, &error);
                return Err(Fault::Broken(format!("[check] {reason}")));
            }
            End::NotStarted(error) => Failure::new(
                kind,
                self.start_reason((step, finished.place), workspace, &error),
            ),
            End::TimedOut => {
                let limit = untimed.map_or(step.timeout, |_| step.sequence.untimed_timeout);
                let (name, limit) = (step.stage.name(), humantime::format_duration(limit));
                Failure::new(
                    FailureKind::Timeout,
                    format!("[{name}] ran past its timeout of {limit}"),
                )
            }
        };
        let reason = match untimed {
            Some(key) => format!("in `{key}`, {}", failure.reason),
            None => failure.reason,
        };
        let line = step.line(&workspace.choice.config, Some(finished.place));
        let log = format!("$ {line}\n{}", end_of_log(step, workspace));
        Err(Failure {
            reason,
            log,
            ..failure
        }
        .into())
    }

    fn start_reason(
        &self,
        (step, place): (&CommandStep, usize),
        workspace: &Workspace,
        error: &io::Error,
    ) -> String {
        for (key, path) in [("cwd", &step.cwd), ("stdin", &step.stdin)] {
            if let Some(path) = path
                .as_ref()
                .filter(|it| !self.path(it, workspace).exists())
            {
                return format!("there is no {} for `{key}`", path.text());
            }
        }
        let words = step.words(Substitutions::shown(&workspace.choice.config, "{dir}"));
        let program = words.commands().nth(place).and_then(|it| it.first());
        cannot_start(
            &program.map(|it| it.to_string_lossy()).unwrap_or_default(),
            error,
        )
    }
}

/// Every variable of the protocol, so that none that this process was given reaches a child.
pub(super) fn variables<'a>(
    step: &CommandStep,
    workspace: &'a Workspace,
    files: Option<&'a [PathBuf; 2]>,
) -> [(&'static str, Option<&'a OsStr>); 7] {
    let flag = |is_set: bool| (is_set && files.is_some()).then_some(OsStr::new("1"));
    let prepared = workspace.prepared.as_deref().map(Path::as_os_str);
    let prepares = step.stage == Stage::Prepare;
    [
        (
            protocol::DESIGN,
            files.map(|[design, _]| design.as_os_str()),
        ),
        (protocol::TRACE, files.map(|[_, trace]| trace.as_os_str())),
        (
            protocol::ENUMERATE,
            flag(workspace.purpose != Purpose::Build),
        ),
        (
            protocol::FORK,
            flag(workspace.purpose == Purpose::Enumerate { may_fork: true }),
        ),
        (
            protocol::DIR,
            Some(workspace.substitutions().dir.as_os_str()),
        ),
        (protocol::PREPARE, prepared.filter(|_| prepares)),
        (protocol::PREPARED, prepared.filter(|_| !prepares)),
    ]
}

/// Holds a later run of a design to the decisions of its `first`.
fn repeats(first: &[space::Step], workspace: &Workspace) -> Result<(), Fault> {
    let (lines, _) = protocol::read_trace(&workspace.trace_file());
    let again: Vec<space::Step> = lines.iter().map(Line::step).collect();
    let mut depths = 0..first.len().max(again.len());
    let Some(depth) = depths.find(|&depth| first.get(depth) != again.get(depth)) else {
        return Ok(());
    };
    let [first, again] = [first, &again].map(|trace| trace.get(depth).map(|step| &step.point));
    Err(Fault::Broken(instability(depth, first, again)))
}
