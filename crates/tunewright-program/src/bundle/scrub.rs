//! Takes secrets out of a bundle, which is made to be given away.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use memchr::memmem;
use tunewright_engine::secrets::{Secrets, is_env_file};

/// Empties the `.env` files below `folder` and masks `secrets` in the others. Adds both to `changed`.
pub fn scrub(folder: &Path, secrets: &Secrets, changed: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() {
            scrub(&path, secrets, changed)?;
        } else if is_env_file(&path) {
            // An empty one lets a script that loads it go on.
            if fs::metadata(&path)?.len() > 0 {
                replace(&path, b"")?;
                changed.insert(path);
            }
        } else if kind.is_file() && mask(&path, secrets)? {
            changed.insert(path);
        }
    }
    Ok(())
}

/// The mask is as long as the secret, so that a binary stays whole.
fn mask(path: &Path, secrets: &Secrets) -> io::Result<bool> {
    let secrets = secrets.all();
    if secrets.is_empty() {
        return Ok(false);
    }
    let (mut bytes, mut is_changed) = (fs::read(path)?, false);
    for (_, value) in secrets {
        for start in Vec::from_iter(memmem::find_iter(&bytes, value)) {
            bytes[start..start + value.len()].fill(b'*');
            is_changed = true;
        }
    }
    if is_changed {
        replace(path, &bytes)?;
    }
    Ok(is_changed)
}

/// With a new file, since the old one may be read-only, or a link to one of the user's.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let permissions = fs::metadata(path)?.permissions();
    fs::remove_file(path)?;
    fs::write(path, bytes)?;
    fs::set_permissions(path, permissions)
}
