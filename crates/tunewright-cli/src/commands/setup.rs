//! `tunewright init`, `schema` and `completions`: what helps to write tune files and commands.

use std::fs::File;
use std::io::{ErrorKind, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::{Args, DEFAULT_NAME, InitArgs};
use crate::exit::{self, Error};
use crate::show::printable::printable;
use crate::show::terminal;
use crate::tune_file::schema;

pub fn init(args: &InitArgs) -> Result<u8, Error> {
    let names_folder = args.file.is_dir() || args.file.to_string_lossy().ends_with('/');
    let path = match names_folder {
        true => args.file.join(DEFAULT_NAME),
        false => args.file.clone(),
    };
    let shown = path.to_string_lossy();
    let failed = |error| Error::failed(&format!("cannot write {shown}: {error}"));
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .map_err(failed)?;
    let mut file = File::create_new(&path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::usage(&format!(
            "{shown} is there already, and is left as it is; give another name"
        )),
        _ => failed(error),
    })?;
    file.write_all(include_bytes!("../tune_file/starter.toml"))
        .map_err(failed)?;
    let quoted = shlex::try_quote(&shown).unwrap_or(shown.clone());
    terminal::print(&printable(&format!(
        "wrote {shown}; run `tunewright tune {quoted}`"
    )))?;
    Ok(exit::RESULT)
}

pub fn schema() -> Result<u8, Error> {
    terminal::print(&format!(
        "{:#}",
        schema::of::<schema::FileKeys>().as_value()
    ))?;
    Ok(exit::RESULT)
}

pub fn completions(shell: Shell) -> Result<u8, Error> {
    // The generator panics if it cannot write, as when its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "tunewright", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())?;
    Ok(exit::RESULT)
}
