//! The thread in a worker that ends it once it is of no more use.

use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::process::{Signal, WaitId, WaitIdOptions, kill_current_process_group, waitid};
use rustix::time::{ClockId, clock_gettime};

/// The exit code of a worker whose compile has stalled. A fork has the locks that the program's
/// other threads held just then, but not the threads that would release them.
pub const STALLED: i32 = 75;

const POLL: Duration = Duration::from_millis(50);

/// A compile has stalled if it takes less than [`MIN_PROGRESS`] of CPU time in this many polls.
const STALL_POLLS: u32 = 40;
const MIN_PROGRESS: Duration = Duration::from_millis(1);

/// Ends this process's group, and removes `folder`, when `parent` has gone. While the flag that it
/// gives is set, a stall ends the process too.
pub fn start(parent: u32, folder: PathBuf) -> std::io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    let must_progress = Arc::clone(&flag);
    std::thread::Builder::new().spawn(move || {
        let (mut mark, mut idle_polls) = (Duration::ZERO, 0);
        while parent_id() == parent {
            std::thread::sleep(POLL);
            idle_polls += 1;
            let used = cpu_time_of_other_threads();
            if !must_progress.load(Relaxed) || used >= mark + MIN_PROGRESS || has_child() {
                (mark, idle_polls) = (used, 0);
            } else if idle_polls >= STALL_POLLS {
                // SAFETY: it takes no pointer, and runs none of the program's clean-up.
                unsafe { libc::_exit(STALLED) };
            }
        }
        let _ = std::fs::remove_dir_all(folder);
        let _ = kill_current_process_group(Signal::KILL);
    })?;
    Ok(flag)
}

fn cpu_time_of_other_threads() -> Duration {
    let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    read(ClockId::ProcessCPUTime).saturating_sub(read(ClockId::ThreadCPUTime))
}

/// Such as the assembler. None is reaped.
fn has_child() -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, options).is_ok()
}
