//! Exit codes, and the errors that end a command.

use std::fmt::Display;

use itertools::Itertools;
use tunewright_engine::store::StoreError;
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
    pub fn failed(message: impl Display) -> Self {
        Self::new(FAILED, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(USAGE, message)
    }

    fn new(code: u8, message: impl Display) -> Self {
        let text = format!(
            "error: {}",
            message.to_string().lines().map(printable).join("\n")
        );
        Self { code, text }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::BadExport { .. } => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<ProgramError> for Error {
    fn from(error: ProgramError) -> Self {
        match error {
            ProgramError::Input(message) => Self::usage(message),
            ProgramError::Failed(message) => Self::failed(message),
        }
    }
}
