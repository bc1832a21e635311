//! The session of this process.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use tunewright_engine::mutex::lock;
use tunewright_program::ClientError;

use super::session::{Role, Session};

struct Process {
    /// Spares a process that is not being tuned the lock.
    is_off: AtomicBool,
    session: Mutex<Result<Session, ClientError>>,
}

static PROCESS: LazyLock<Process> = LazyLock::new(|| {
    let session = Session::from_env();
    Process {
        is_off: AtomicBool::new(session.as_ref().is_ok_and(|s| s.role() == Role::Off)),
        session: Mutex::new(session),
    }
});

#[inline]
pub(super) fn is_off() -> bool {
    PROCESS.is_off.load(Ordering::Relaxed)
}

/// Lends out the session that this module's functions share, for a binding to another language.
/// `work` must not call those functions. A new [`Misfit`](super::Misfit) is reported on standard error.
pub fn with_session<T>(
    work: impl FnOnce(&mut Session) -> Result<T, ClientError>,
) -> Result<T, ClientError> {
    let mut session = lock(&PROCESS.session);
    let session = session.as_mut().map_err(|error| error.clone())?;
    let fitted = session.misfit().is_none();
    let result = work(session);
    PROCESS
        .is_off
        .store(session.role() == Role::Off, Ordering::Relaxed);
    if let Some(misfit) = session.misfit().filter(|_| fitted) {
        warn(misfit);
    }
    result
}

pub(super) fn warn(message: impl Display) {
    // A closed standard error is no reason to stop compiling.
    let _ = writeln!(std::io::stderr(), "tunewright: warning: {message}");
}
