//! Runs one of a program's commands for a candidate, and says why if it failed.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, io};

use signal_hook::low_level::signal_name;
use tunewright_core::space;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault, instability};

use super::Commands;
use super::blame::{broken, excuse};
use super::workspace::{Purpose, Workspace};
use crate::child::{ChildCommand, End, Finished};
use crate::protocol::Line;
use crate::{CommandStep, Stage, Substitutions, protocol};

/// About a screenful. Every failure's log is stored, so it must stay small.
const STORED_LOG_BYTES: usize = 4096;

/// A reason has to fit in a table.
const QUOTED_CHARS: usize = 160;

impl Commands<'_> {
    /// Gives the command's wall time.
    pub fn execute(
        &self,
        step: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Duration, Fault> {
        let words = step.words(workspace.substitutions());
        self.execute_as(&words, step, workspace, context)
    }

    /// As [`Commands::execute`], with the placeholders already filled in.
    pub(super) fn execute_as(
        &self,
        words: &[OsString],
        step: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Duration, Fault> {
        if context.should_stop() {
            return Err(Fault::Stopped);
        }
        let files = self.hand_over(step, workspace);
        let files = files.map_err(broken("write a design"))?;
        let variables = variables(step, workspace, files.as_ref());
        let launch = ChildCommand {
            words,
            folder: self.file.folder_of(step),
            variables: &variables,
            timeout: step.timeout,
        };
        let finished = self.launch(&launch, step, workspace, context)?;
        self.conclude(finished, step, workspace, context)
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

    /// Keeps a command's log, and gives its wall time or what went wrong.
    pub(super) fn conclude(
        &self,
        finished: Finished,
        step: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Duration, Fault> {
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
            End::Exited(status, time) if status.success() => {
                let first = workspace.trace.as_ref().filter(|_| self.decides(step));
                return first
                    .map_or(Ok(()), |first| repeats(first, workspace))
                    .map(|()| time);
            }
            End::Stopped => return Err(Fault::Stopped),
            End::Exited(status, _) => Failure::new(kind, exit_reason(status, &finished.output)),
            End::NotStarted(error) if step.stage == Stage::Check => {
                let reason = start_reason(step, workspace, &error);
                return Err(Fault::Broken(format!("[check] {reason}")));
            }
            End::NotStarted(error) => Failure::new(kind, start_reason(step, workspace, &error)),
            End::TimedOut => {
                let (name, limit) = (step.stage.name(), humantime::format_duration(step.timeout));
                Failure::new(
                    FailureKind::Timeout,
                    format!("[{name}] ran past its timeout of {limit}"),
                )
            }
        };
        Err(with_log(failure, step, workspace).into())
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

/// Adds the command, and the end of what it printed.
pub fn with_log(failure: Failure, step: &CommandStep, workspace: &Workspace) -> Failure {
    let output = fs::read(workspace.log(step.stage)).unwrap_or_default();
    let start = output.len().saturating_sub(STORED_LOG_BYTES);
    let gap = if start > 0 { "..." } else { "" };
    let end = String::from_utf8_lossy(&output[start..]);
    let log = format!("$ {}\n{gap}{end}", step.for_shell(&workspace.choice.config));
    Failure { log, ..failure }
}

fn exit_reason(status: ExitStatus, output: &str) -> String {
    let signal = status.signal().and_then(signal_name);
    let ending = match (status.code(), signal) {
        (Some(code), _) => format!("exit code {code}"),
        (None, Some(signal)) => format!("killed by {signal}"),
        (None, None) => status.to_string(),
    };
    let lines = output.lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty());
    let is_error = |line: &&str| line.to_ascii_lowercase().contains("error:");
    match lines.clone().find(is_error).or_else(|| lines.next_back()) {
        Some(line) => format!("{ending}: {line:.QUOTED_CHARS$}"),
        None => ending,
    }
}

fn start_reason(step: &CommandStep, workspace: &Workspace, error: &io::Error) -> String {
    let words = step.words(Substitutions::shown(&workspace.choice.config, "{dir}"));
    let program = words
        .first()
        .map(|word| word.to_string_lossy())
        .unwrap_or_default();
    let why = match error.kind() {
        io::ErrorKind::NotFound if !program.contains('/') => {
            format!("it is not on PATH; for a file beside the tune file, write ./{program}")
        }
        io::ErrorKind::NotFound => {
            "it, or the interpreter that it names, does not exist".to_owned()
        }
        io::ErrorKind::PermissionDenied => "it is not executable".to_owned(),
        _ => error.to_string(),
    };
    format!("cannot start `{program}`: {why}")
}
