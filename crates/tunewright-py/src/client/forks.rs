//! Copies of an enumerating process, one for each plan, so that the work before a point is done once.
//!
//! A process waits while its copy works, so a run never takes more than the one job it counts as.

use std::os::fd::RawFd;
use std::{fs, io};

use libc::pid_t;
use pyo3::prelude::*;

/// Calls `fork` for each of `plans`, and in each copy gives its plan. What is not forked is left to
/// further runs.
pub fn branch(plans: Vec<usize>, fork: &Bound<PyAny>) -> Option<usize> {
    if plans.is_empty() || !can_be_copied().unwrap_or(false) {
        return None;
    }
    for plan in plans {
        match fork.call0().and_then(|pid| pid.extract()).ok()? {
            0 => return Some(plan),
            copy => ends_well(copy),
        };
    }
    None
}

/// In a fork that is exiting, calls `report` if its exit code is 0. Python tells no handler that
/// code, so a last copy does the exiting and this process watches it.
pub fn on_success(report: impl FnOnce()) {
    if !has_one_thread().unwrap_or(false) {
        return;
    }
    // SAFETY: with one thread, the copy inherits no lock that another holds.
    let copy = unsafe { libc::fork() };
    if copy > 0 {
        if ends_well(copy) {
            report();
        }
        // SAFETY: the copy has done all the cleaning up.
        unsafe { libc::_exit(0) }
    }
}

/// Whether a copy would have all that this process has, and share nothing that either changes.
/// A device's context shows as threads, open files and shared memory.
fn can_be_copied() -> io::Result<bool> {
    Ok(has_one_thread()? && !has_children() && !shares_memory()? && !shares_files()?)
}

fn has_one_thread() -> io::Result<bool> {
    Ok(fs::read_dir("/proc/self/task")?.count() == 1)
}

fn has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid `siginfo_t`, which outlives the call. No child is reaped.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}

fn shares_memory() -> io::Result<bool> {
    let maps = fs::read("/proc/self/maps")?;
    Ok(String::from_utf8_lossy(&maps).lines().any(|line| {
        let rights = line.split(' ').nth(1).unwrap_or_default();
        rights.contains('w') && rights.contains('s')
    }))
}

/// Copies share the position in an open file, and all that is written to it.
fn shares_files() -> io::Result<bool> {
    let open: Vec<RawFd> = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: it only reads flags, and fails for the listing's own file, now closed.
    let is_open = |fd| unsafe { libc::fcntl(fd, libc::F_GETFL) } >= 0;
    Ok((open.into_iter()).any(|fd| fd > libc::STDERR_FILENO && is_open(fd)))
}

/// Waits for a child.
fn ends_well(pid: pid_t) -> bool {
    let mut status = 0;
    loop {
        // SAFETY: `status` outlives the call.
        match unsafe { libc::waitpid(pid, &raw mut status, 0) } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            ended => return ended == pid && status == 0,
        }
    }
}
