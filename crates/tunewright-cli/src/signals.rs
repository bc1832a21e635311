//! Turns the signals that ask a program to end into a flag, so that it can end tidily.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use tunewright_engine::Context;
use tunewright_program::ProgramError;

use crate::exit::Error;

/// Shells report a program that a signal ended as this plus the signal's number.
const SIGNAL_EXIT_BASE: usize = 128;

#[derive(Default)]
pub struct Interrupt {
    raised: Arc<AtomicBool>,
    exit_code: Arc<AtomicUsize>,
}

impl Interrupt {
    pub fn listen() -> Result<Self, Error> {
        let refused = |error| Error::failed(format!("cannot handle signals: {error}"));
        let interrupt = Self::default();
        let hangup = Some(SIGHUP).filter(|_| !runs_under_nohup());
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            let code = SIGNAL_EXIT_BASE + signal as usize;
            flag::register_usize(signal, Arc::clone(&interrupt.exit_code), code)
                .map_err(refused)?;
            flag::register(signal, Arc::clone(&interrupt.raised)).map_err(refused)?;
        }
        Ok(interrupt)
    }

    /// Runs `work` outside a search. A signal ends it, and gives its own exit code.
    pub fn during<T>(work: impl FnOnce(&Context) -> Result<T, ProgramError>) -> Result<T, Error> {
        let interrupt = Self::listen()?;
        work(&Context::new(Some(interrupt.flag()))).map_err(|error| match interrupt.exit_code() {
            0 => error.into(),
            code => Error {
                code,
                ..error.into()
            },
        })
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.raised
    }

    /// The exit code for the signal that came, or 0 if none did.
    pub fn exit_code(&self) -> u8 {
        self.exit_code.load(Ordering::SeqCst) as u8
    }
}

/// Whether this process was started with SIGHUP ignored, so as to outlive its terminal.
fn runs_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & (1 << (SIGHUP - 1)) != 0)
}
