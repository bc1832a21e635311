//! What a command took.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The CPU's time is that of all processes that were waited for, and the memory that of the largest.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Usage {
    pub wall_time: Duration,
    pub cpu_time: Duration,
    /// In bytes.
    pub peak_memory: u64,
}

impl Usage {
    pub(super) fn new(wall_time: Duration, used: wait4::ResourceUsage) -> Self {
        Self {
            wall_time,
            cpu_time: used.utime + used.stime,
            peak_memory: used.maxrss,
        }
    }

    /// That of two commands in a row.
    pub(super) fn then(self, next: Self) -> Self {
        Self {
            wall_time: self.wall_time + next.wall_time,
            cpu_time: self.cpu_time + next.cpu_time,
            peak_memory: self.peak_memory.max(next.peak_memory),
        }
    }
}

/// A child's peak starts at what it held before `exec`. After `vfork` that is our own peak, and
/// after `fork` only our heap as it is now.
#[expect(unsafe_code, reason = "only a hook makes the library use `fork`")]
pub(super) fn start_small(command: &mut Command) {
    // SAFETY: the hook does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
}
