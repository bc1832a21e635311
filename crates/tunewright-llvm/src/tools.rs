//! Finds LLVM's programs, and runs them.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use tunewright_program::ProgramError;

/// The text of IR, remarks and pass lists changes between releases.
const VERSION: u32 = 19;

#[derive(Deserialize, Serialize)]
pub struct Tools {
    pub clang: PathBuf,
    pub opt: PathBuf,
    pub llc: PathBuf,
    pub mca: PathBuf,
    pub objcopy: PathBuf,
}

impl Tools {
    pub fn find() -> Result<Self, ProgramError> {
        Ok(Self {
            clang: find("clang")?,
            opt: find("opt")?,
            llc: find("llc")?,
            mca: find("llvm-mca")?,
            objcopy: find("llvm-objcopy")?,
        })
    }
}

fn find(name: &str) -> Result<PathBuf, ProgramError> {
    let has_version = |path: &PathBuf| {
        run(Command::new(path).arg("--version"))
            .is_ok_and(|said| said.output.contains(&format!("version {VERSION}.")))
    };
    let on_path = |name: &str| std::path::absolute(which::which(name).ok()?).ok();
    let found = on_path(&format!("{name}-{VERSION}"));
    let found = found.or_else(|| on_path(name).filter(has_version));
    found.ok_or_else(|| {
        ProgramError::failed(&format!(
            "`{name}-{VERSION}` is not on PATH, nor is a `{name}` of that version\n\
             help: on Debian or Ubuntu, run `apt install clang-{VERSION} llvm-{VERSION}`"
        ))
    })
}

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
