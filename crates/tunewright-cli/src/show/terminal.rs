//! Writing that never panics, and never lets a child's text steer the terminal.

use std::fmt::Display;
use std::io;
use std::io::{IsTerminal, Write};

use super::printable::{harmless, printable};
use crate::exit::Error;

pub fn wants_colour() -> bool {
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    !refused && io::stderr().is_terminal()
}

/// Writes printable text to standard error.
pub fn tell(text: &str) {
    // There is nowhere left to report a failure, and it is no reason to stop tuning.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Writes a line from any thread, over the progress bar if there is one.
pub fn interject(text: &str) {
    let erase = if io::stderr().is_terminal() {
        "\r\x1b[K"
    } else {
        ""
    };
    tell(&format!("{erase}{}", printable(text)));
}

pub fn warn(message: impl Display) {
    tell(&format!("warning: {}", printable(&message.to_string())));
}

pub fn unwritable(error: impl Display) -> Error {
    Error::failed(format!("cannot write the result: {error}"))
}

/// Writes a result to standard output. A reader that has gone away did not want it.
pub fn print(text: &str) -> Result<(), Error> {
    // Other results are printable already, and stay as they are.
    write_line(&harmless(text))
}

/// The same for text that another program reads, and that has no escapes for control characters.
pub fn print_verbatim(text: &str) -> Result<(), Error> {
    match io::stdout().is_terminal() {
        true => print(text),
        false => write_line(text),
    }
}

fn write_line(text: &str) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(unwritable(error)),
        _ => Ok(()),
    }
}
