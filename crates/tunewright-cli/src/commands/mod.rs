//! One module for each subcommand.

pub mod apply;
pub mod bundle;
pub mod emit;
pub mod replay;
pub mod run;
pub mod setup;
pub mod space;
pub mod tune;
pub mod worker;

use tunewright_engine::{Event, Mode};
use tunewright_program::Searched;

use crate::exit::Error;
use crate::show::printable::printable;
use crate::show::terminal;
use crate::tune_file::TuneFile;

/// The stored winner, or else the baseline. No command runs.
fn look_up(file: &TuneFile, mode: Mode) -> Result<Searched, Error> {
    let (found, miss) = look_up_quietly(file, mode)?;
    miss.iter().for_each(|reason| terminal::tell(reason));
    Ok(found)
}

/// The same, with the reason for a miss left to the caller.
fn look_up_quietly(file: &TuneFile, mode: Mode) -> Result<(Searched, Option<String>), Error> {
    let mut miss = None;
    let mode = if mode == Mode::Off {
        mode
    } else {
        Mode::Frozen
    };
    let found = file.tune(&file.search, mode, None, &mut |event| match event {
        Event::Missed(reason) => miss = Some(printable(reason)),
        Event::StoreFailed(error) => terminal::warn(error),
        _ => {}
    });
    Ok((found?, miss))
}
