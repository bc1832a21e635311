//! `tunewright init`, `schema` and `completions`: what helps to write tune files and commands.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::{Args, DEFAULT_NAME};
use crate::exit::Error;
use crate::show::printable::printable;
use crate::tune_file::schema;

pub fn init(mut path: PathBuf) -> Result<String, Error> {
    if path.is_dir() || path.to_string_lossy().ends_with('/') {
        path.push(DEFAULT_NAME);
    }
    let shown = path.to_string_lossy();
    let failed = |error| Error::failed(format!("cannot write {shown}: {error}"));
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .map_err(failed)?;
    let mut file = File::create_new(&path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::usage(format!(
            "{shown} is there already, and is left as it is; give another name"
        )),
        _ => failed(error),
    })?;
    file.write_all(include_bytes!("../tune_file/starter.toml"))
        .map_err(failed)?;
    let quoted = shlex::try_quote(&shown).unwrap_or(shown.clone());
    Ok(printable(&format!(
        "wrote {shown}; run `tunewright tune {quoted}`"
    )))
}

pub fn schema() -> String {
    format!("{:#}", schema::of::<schema::FileKeys>().as_value())
}

pub fn completions(shell: Shell) -> String {
    // The generator panics if it cannot write, as when its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "tunewright", &mut script);
    String::from_utf8_lossy(&script).trim_end().to_owned()
}
