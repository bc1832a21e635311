//! `tunewright worker`: what `connect` starts on another machine.

use tunewright_program::machines::worker;

use crate::exit::Error;
use crate::signals::Interrupt;

pub fn run() -> Result<u8, Error> {
    let interrupt = Interrupt::listen()?;
    worker::serve(interrupt.flag()).map_err(Error::failed)?;
    Ok(interrupt.exit_code())
}
