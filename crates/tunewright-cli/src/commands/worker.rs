//! `tunewright worker`: what `connect` starts on another machine.

use tunewright_program::machines::worker;

use crate::exit::Error;
use crate::signals::Interrupt;

pub fn run() -> Result<u8, Error> {
    let interrupt = Interrupt::listen().map_err(Interrupt::refused)?;
    worker::serve(interrupt.flag()).map_err(|error| Error::failed(&error.to_string()))?;
    Ok(interrupt.exit_code())
}
