//! What a failed command is reported with: the reason, and the end of what it printed.

use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::{fs, io};

use signal_hook::low_level::signal_name;
use tunewright_engine::store::Failure;

use super::workspace::Workspace;
use crate::CommandStep;

/// About a screenful. Every failure's log is stored, so it must stay small.
const STORED_LOG_BYTES: usize = 4096;

/// A reason has to fit in a table.
const QUOTED_CHARS: usize = 160;

/// The last whole lines that a log has room for. Nothing if they are not text.
pub fn end_of(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (fs::File::open(path)?, Vec::new());
    let start = file
        .metadata()?
        .len()
        .saturating_sub(2 * STORED_LOG_BYTES as u64);
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().filter(|_| !bytes.contains(&0));
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

/// Adds the command, and the end of what it printed.
pub fn with_log(failure: Failure, step: &CommandStep, workspace: &Workspace) -> Failure {
    let line = step.for_shell(&workspace.choice.config);
    let log = format!("$ {line}\n{}", end_of_log(step, workspace));
    Failure { log, ..failure }
}

pub fn end_of_log(step: &CommandStep, workspace: &Workspace) -> String {
    let output = fs::read(workspace.log(step.stage)).unwrap_or_default();
    let start = output.len().saturating_sub(STORED_LOG_BYTES);
    let gap = if start > 0 { "..." } else { "" };
    format!("{gap}{}", String::from_utf8_lossy(&output[start..]))
}

pub fn exit_reason(status: ExitStatus, output: &str) -> String {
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

pub fn cannot_start(program: &str, error: &io::Error) -> String {
    let why = match error.kind() {
        io::ErrorKind::NotFound if program.split('/').next().is_some_and(|it| it.contains('=')) => {
            "no shell is used; to set a variable, put `env` before it".to_owned()
        }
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
