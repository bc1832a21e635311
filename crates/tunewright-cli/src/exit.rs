//! Exit codes, and the errors that end a command.

use tunewright_program::ProgramError;

use crate::show::printable::printable;

/// There is a result, also when the baseline stays.
pub const RESULT: u8 = 0;
/// The run failed.
pub const FAILED: u8 = 1;
/// Bad usage or a bad input file.
pub const USAGE: u8 = 2;

/// Why a command has no result.
#[derive(Debug)]
pub struct Error {
    pub code: u8,
    /// Ready for the terminal.
    pub text: String,
}

impl Error {
    pub fn failed(message: &str) -> Self {
        Self::new(FAILED, message)
    }

    pub fn usage(message: &str) -> Self {
        Self::new(USAGE, message)
    }

    fn new(code: u8, message: &str) -> Self {
        let lines: Vec<String> = message.lines().map(printable).collect();
        let text = format!("error: {}", lines.join("\n"));
        Self { code, text }
    }
}

impl From<ProgramError> for Error {
    fn from(error: ProgramError) -> Self {
        match error {
            ProgramError::Input(message) => Self::usage(&message),
            ProgramError::Failed(message) => Self::failed(&message),
        }
    }
}
