//! Failures of a command that say nothing about its candidate.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use tunewright_engine::{Context, Fault};

use crate::Stage;

/// A shutdown or a job scheduler signals one process after another, and may reach this one last.
const SIGNAL_GRACE: Duration = Duration::from_secs(2);

/// Shells report a program that a signal ended as this plus the signal's number.
const SIGNAL_EXIT_BASE: i32 = 128;

const FULL: &str = "a disk is full";
const LIMITED: &str = "a file reached the limit on its size (`ulimit -f`)";

/// How the C library words each, in lower case.
const COMPLAINTS: [(&str, &str); 4] = [
    ("no space left on device", FULL),
    ("quota exceeded", FULL),
    ("file too large", LIMITED),
    ("file size limit exceeded", LIMITED),
];

/// What ends the search in place of a command's ending with `status`, having written into `dir`.
pub(super) fn excuse(
    (status, output): (ExitStatus, &str),
    stage: Stage,
    dir: &Path,
    context: &Context,
) -> Option<Fault> {
    let signal = (status.signal()).or(status.code().map(|code| code - SIGNAL_EXIT_BASE));
    if matches!(signal, Some(SIGTERM | SIGINT | SIGHUP)) {
        context.pause(SIGNAL_GRACE);
    }
    if !status.success() && context.should_stop() {
        return Some(Fault::Stopped);
    }
    let complaint = || {
        let output = output.to_ascii_lowercase();
        let mut complaints = COMPLAINTS.iter();
        complaints.find_map(|(words, cause)| output.contains(words).then_some(*cause))
    };
    let cause = match signal {
        Some(SIGXFSZ) => LIMITED,
        // Many programs take no notice of a write that fails.
        _ if is_full(dir) => FULL,
        _ if status.success() => return None,
        _ => complaint()?,
    };
    Some(Fault::Broken(format!(
        "[{}] could not write, because {cause}; it was writing into {}\nhelp: once there is room, \
         the same command carries on after the trials that have finished",
        stage.name(),
        dir.display()
    )))
}

fn is_full(dir: &Path) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    rustix::fs::statvfs(dir).is_ok_and(|disk| {
        disk.f_blocks > 0 && if is_root { disk.f_bfree } else { disk.f_bavail } == 0
    })
}
