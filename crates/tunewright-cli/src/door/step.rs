//! Runs one of a tune file's commands for a candidate, and says why if it failed.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use tunewright::engine::{Context, Fault};
use tunewright::store::{Failure, FailureKind};

use super::workspace::Workspace;
use super::{Commands, broken};
use crate::child::{End, Launch};
use crate::tune_file::{Stage, Step};

/// About a screenful. Every failure's log is stored, so it must stay small.
const STORED_LOG_BYTES: usize = 4096;

/// A reason has to fit in a table.
const QUOTED_CHARS: usize = 160;

impl Commands<'_> {
    /// Gives the command's wall time.
    pub(super) fn execute(
        &self,
        step: &Step,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Duration, Fault> {
        let words = step.words(&workspace.config, &workspace.dir());
        self.execute_as(&words, step, workspace, context)
    }

    /// As [`Commands::execute`], with the placeholders already filled in.
    pub(super) fn execute_as(
        &self,
        words: &[OsString],
        step: &Step,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Duration, Fault> {
        if context.should_stop() {
            return Err(Fault::Stopped);
        }
        let launch = Launch {
            words,
            folder: &self.file.folder,
            timeout: step.timeout,
        };
        let run = || self.children.run(&launch, || context.should_stop());
        let finished = self.outputs.around(step.stage, &workspace.config, run);
        let finished = finished.map_err(broken("run a command"))?;
        fs::write(workspace.log(step.stage), &finished.output).map_err(broken("write a log"))?;

        let kind = match step.stage {
            Stage::Build => FailureKind::BuildError,
            Stage::Run => FailureKind::Crash,
            Stage::Check => FailureKind::WrongOutput,
        };
        let failure = match finished.end {
            End::Exited(status, time) if status.success() => return Ok(time),
            End::Stopped => return Err(Fault::Stopped),
            // A job scheduler signals the children too, and that is no fault of theirs.
            End::Exited(..) if context.should_stop() => return Err(Fault::Stopped),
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

/// Adds the command, and the end of what it printed.
pub fn with_log(failure: Failure, step: &Step, workspace: &Workspace) -> Failure {
    let output = fs::read(workspace.log(step.stage)).unwrap_or_default();
    let start = output.len().saturating_sub(STORED_LOG_BYTES);
    let gap = if start > 0 { "..." } else { "" };
    let end = String::from_utf8_lossy(&output[start..]);
    let log = format!("$ {}\n{gap}{end}", step.for_shell(&workspace.config));
    Failure { log, ..failure }
}

fn exit_reason(status: ExitStatus, output: &str) -> String {
    let ending = match (
        status.code(),
        status
            .signal()
            .and_then(signal_hook::low_level::signal_name),
    ) {
        (Some(code), _) => format!("exit code {code}"),
        (None, Some(signal)) => format!("killed by {signal}"),
        (None, None) => status.to_string(),
    };
    let lines = || {
        output
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
    };
    let first_error = lines().find(|line| line.to_ascii_lowercase().contains("error:"));
    match first_error.or_else(|| lines().next_back()) {
        Some(line) => format!(
            "{ending}: {}",
            line.chars().take(QUOTED_CHARS).collect::<String>()
        ),
        None => ending,
    }
}

fn start_reason(step: &Step, workspace: &Workspace, error: &io::Error) -> String {
    let words = step.words(&workspace.config, "{dir}".as_ref());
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
