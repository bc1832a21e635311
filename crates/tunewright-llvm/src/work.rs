//! The work folder, which holds the saved state that every candidate starts from.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tunewright_program::ProgramError;

use crate::tools;
use crate::tools::cannot;

pub const STAGES: &str = "stages.json";
pub const SITES: &str = "loops.json";

pub struct WorkFolder {
    /// Absolute.
    pub path: PathBuf,
    _temporary: Option<TempDir>,
}

impl WorkFolder {
    /// One that is kept must be empty, or have been a work folder before.
    pub fn new(kept: Option<&Path>) -> Result<Self, ProgramError> {
        let Some(path) = kept else {
            let folder = TempDir::with_prefix("tunewright-").map_err(refused)?;
            return Ok(Self {
                path: absolute(folder.path())?,
                _temporary: Some(folder),
            });
        };
        fs::create_dir_all(path).map_err(refused)?;
        if !path.join(STAGES).exists() && fs::read_dir(path).map_err(refused)?.next().is_some() {
            return Err(ProgramError::input(&format!(
                "--keep: {} is not empty",
                path.display()
            )));
        }
        // This marks it as ours, even if the run fails early.
        tools::write(&path.join(STAGES), "")?;
        Ok(Self {
            path: absolute(path)?,
            _temporary: None,
        })
    }
}

/// A folder in `work` that goes when it is dropped.
pub fn scratch(work: &Path) -> Result<TempDir, ProgramError> {
    TempDir::new_in(work).map_err(refused)
}

fn refused(why: io::Error) -> ProgramError {
    ProgramError::failed(&format!("cannot make a work folder: {why}"))
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<(), ProgramError> {
    let text = serde_json::to_vec(value).map_err(|why| cannot("write", path, why))?;
    tools::write(path, text)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T, ProgramError> {
    serde_json::from_slice(&tools::read(path)?).map_err(|why| cannot("read", path, why))
}

pub fn absolute(path: &Path) -> Result<PathBuf, ProgramError> {
    path.canonicalize().map_err(|why| cannot("find", path, why))
}

pub fn folder_of(file: &Path) -> &Path {
    let folder = file
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    folder.unwrap_or(".".as_ref())
}
