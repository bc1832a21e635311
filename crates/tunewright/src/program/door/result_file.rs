//! A file that a command must write anew, so that an old one is never taken for its result.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// An old file, moved out of a command's way. Dropping this deletes it if the command wrote a new
/// one, and otherwise puts it back: a mistaken path in a tune file must not cost anyone their data.
pub struct SetAside {
    path: PathBuf,
    aside: PathBuf,
}

impl SetAside {
    /// `None` if there is no old file.
    pub fn new(path: &Path) -> io::Result<Option<Self>> {
        match path.symlink_metadata() {
            Err(_) => return Ok(None),
            Ok(found) if !found.is_file() => {
                return Err(io::Error::other("it is not a plain file"));
            }
            Ok(_) => {}
        }
        let mut aside = path.as_os_str().to_owned();
        aside.push(".tunewright-old");
        fs::rename(path, &aside)?;
        Ok(Some(Self {
            path: path.to_owned(),
            aside: aside.into(),
        }))
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        let _ = if self.path.exists() {
            fs::remove_file(&self.aside)
        } else {
            fs::rename(&self.aside, &self.path)
        };
    }
}
