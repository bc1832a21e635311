//! Finds LLVM's programs, and runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::exit::Error;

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
    pub fn find() -> Result<Self, Error> {
        Ok(Self {
            clang: find("clang")?,
            opt: find("opt")?,
            llc: find("llc")?,
            mca: find("llvm-mca")?,
            objcopy: find("llvm-objcopy")?,
        })
    }
}

fn find(name: &str) -> Result<PathBuf, Error> {
    let has_version = |path: &PathBuf| {
        run(Command::new(path).arg("--version"))
            .is_ok_and(|said| said.output.contains(&format!("version {VERSION}.")))
    };
    let found = on_path(&format!("{name}-{VERSION}"));
    let found = found.or_else(|| on_path(name).filter(has_version));
    found.ok_or_else(|| {
        Error::failed(&format!(
            "`{name}-{VERSION}` is not on PATH, nor is a `{name}` of that version\n\
             help: on Debian or Ubuntu, run `apt install clang-{VERSION} llvm-{VERSION}`"
        ))
    })
}

fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(name));
    std::path::absolute(paths.find(|path| path.is_file())?).ok()
}

/// What a program that succeeded wrote.
pub struct Said {
    pub output: String,
    pub errors: String,
}

pub fn run(command: &mut Command) -> Result<Said, Error> {
    run_for(command, |message| Error::failed(&message))
}

/// As [`run`], with the caller's error for a program that fails.
pub fn run_for(command: &mut Command, error: impl Fn(String) -> Error) -> Result<Said, Error> {
    let program = Path::new(command.get_program()).file_name();
    let name = program.unwrap_or_default().display().to_string();
    let ended = (command.stdin(Stdio::null()).output())
        .map_err(|why| Error::failed(&format!("cannot start `{name}`: {why}")))?;
    let [output, errors] =
        [ended.stdout, ended.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if !ended.status.success() {
        return Err(error(format!("{name} failed ({})\n{errors}", ended.status)));
    }
    Ok(Said { output, errors })
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|why| Error::failed(&format!("cannot read {}: {why}", path.display())))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    fs::write(path, contents)
        .map_err(|why| Error::failed(&format!("cannot write {}: {why}", path.display())))
}
