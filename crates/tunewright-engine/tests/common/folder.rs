//! A temporary folder that can hold a store.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use tempfile::{Builder, TempDir};

/// Private whatever the umask, since a store refuses a folder that its group can write.
pub fn tempdir() -> std::io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    Builder::new().permissions(private).tempdir()
}
