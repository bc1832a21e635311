//! The work folder, which holds the saved state that every candidate starts from.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::tools;
use crate::exit::Error;

pub const STAGES: &str = "stages.json";
pub const SITES: &str = "loops.json";

pub struct Work {
    /// Absolute.
    pub path: PathBuf,
    _temporary: Option<TempDir>,
}

impl Work {
    /// One that is kept must be empty, or have been a work folder before.
    pub fn new(kept: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = kept else {
            let folder = TempDir::with_prefix("tunewright-").map_err(refused)?;
            return Ok(Self {
                path: absolute(folder.path())?,
                _temporary: Some(folder),
            });
        };
        fs::create_dir_all(path).map_err(refused)?;
        if !path.join(STAGES).exists() && fs::read_dir(path).map_err(refused)?.next().is_some() {
            return Err(Error::usage(&format!(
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
pub fn scratch(work: &Path) -> Result<TempDir, Error> {
    TempDir::new_in(work).map_err(refused)
}

fn refused(why: io::Error) -> Error {
    Error::failed(&format!("cannot make a work folder: {why}"))
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let text = serde_json::to_vec(value)
        .map_err(|why| Error::failed(&format!("cannot write {}: {why}", path.display())))?;
    tools::write(path, text)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_json::from_slice(&tools::read(path)?)
        .map_err(|why| Error::failed(&format!("cannot read {}: {why}", path.display())))
}

pub fn absolute(path: &Path) -> Result<PathBuf, Error> {
    (path.canonicalize())
        .map_err(|why| Error::failed(&format!("cannot find {}: {why}", path.display())))
}

pub fn folder_of(file: &Path) -> &Path {
    let folder = file
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    folder.unwrap_or(".".as_ref())
}
