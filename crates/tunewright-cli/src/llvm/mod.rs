//! `tunewright llvm`: tunes the loops of a C file.

use crate::exit::Error;

#[derive(Debug, clap::Args)]
pub struct LlvmArgs {}

pub fn run(_args: &LlvmArgs) -> Result<u8, Error> {
    Err(Error::usage("no C file was given"))
}
