//! `tunewright run` patches Python from within, so the native binary hands it to the package.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::exit::Error;

const CURE: &str = "`tunewright run` needs the Python package: install it with pip, into the \
                    environment that has Triton";

/// Python's own complaint about a missing module would name no cure.
const ENTRY: &str = "\
import importlib.util, runpy, sys
cure = sys.argv.pop(1)
importlib.util.find_spec('tunewright') or sys.exit(f'error: {cure}')
runpy.run_module('tunewright', run_name='__main__')";

/// Becomes the `python3` on `PATH`, and so returns only with an error.
pub fn run(words: &[OsString]) -> Result<u8, Error> {
    let mut python = Command::new("python3");
    let error = python.args(["-c", ENTRY, CURE, "run"]).args(words).exec();
    Err(Error::failed(format!(
        "cannot start python3: {error}\n{CURE}"
    )))
}
