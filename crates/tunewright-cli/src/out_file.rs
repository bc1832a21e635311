//! Writes a command's result to a file, whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::exit::Error;

/// Less the umask, as for any file that a user makes.
const MODE: u32 = 0o666;

pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    // `report -o tune.toml` is a slip for `report tune.toml`, and would cost the user that file.
    if path.extension().is_some_and(|it| it == "toml") && path.exists() {
        return Err(Error::usage(&format!(
            "-o names the file to write, and would overwrite {}\nhelp: give a tune file without -o",
            path.display()
        )));
    }
    replace(path, text)
        .map_err(|error| Error::failed(&format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let old = path.symlink_metadata().ok();
    // Links, pipes and devices are written through.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, text);
    }
    let path = std::path::absolute(path)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(MODE))
        .tempfile_in(path.parent().unwrap_or(&path))
        // Its own text names the temporary file.
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            kind => kind.into(),
        })?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
