//! The `tunewright` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(tunewright_cli::run(std::env::args_os()))
}
