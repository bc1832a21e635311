//! Runs LLVM's programs, and reads and writes their files.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tunewright_program::ProgramError;

/// What a program that succeeded wrote.
pub struct Said {
    pub output: String,
    pub errors: String,
}

pub fn run(command: &mut Command) -> Result<Said, ProgramError> {
    run_for(command, ProgramError::Failed)
}

/// As [`run`], with the caller's error for a program that fails.
pub fn run_for(
    command: &mut Command,
    error: impl Fn(String) -> ProgramError,
) -> Result<Said, ProgramError> {
    let program = Path::new(command.get_program()).file_name();
    let name = program.unwrap_or_default().display().to_string();
    let ended = (command.stdin(Stdio::null()).output())
        .map_err(|why| ProgramError::failed(&format!("cannot start `{name}`: {why}")))?;
    let [output, errors] =
        [ended.stdout, ended.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if !ended.status.success() {
        return Err(error(format!("{name} failed ({})\n{errors}", ended.status)));
    }
    Ok(Said { output, errors })
}

pub fn read(path: &Path) -> Result<Vec<u8>, ProgramError> {
    fs::read(path).map_err(|why| cannot("read", path, why))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), ProgramError> {
    fs::write(path, contents).map_err(|why| cannot("write", path, why))
}

pub fn cannot(verb: &str, path: &Path, why: impl Display) -> ProgramError {
    ProgramError::Failed(format!("cannot {verb} {}: {why}", path.display()))
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let one = one.canonicalize();
    one.is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
