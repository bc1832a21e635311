//! One module for each subcommand.

pub mod replay;
pub mod tune;
