//! Kills the children if this process dies with no chance to do so itself. One that it
//! has started in that very moment is not listed yet, and runs on.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use rustix::process::Pid;

use crate::mutex::lock;

/// Each line lists the live groups. However this process ends, its end of the pipe closes.
const SCRIPT: &str = r#"live=
while read -r line; do live=$line; done
for group in $live; do kill -s KILL -- "-$group"; done"#;

/// A shell in a process group of its own. Where none can be started, tuning goes on without it.
#[derive(Default)]
pub struct Watchdog(OnceLock<Option<Mutex<Shell>>>);

struct Shell {
    process: Child,
    groups: Vec<Pid>,
}

impl Watchdog {
    /// Starts the shell unless it is running.
    pub fn start(&self) {
        self.0.get_or_init(|| {
            let process = Command::new("/bin/sh")
                .args(["-c", SCRIPT, "tunewright-watchdog"])
                .process_group(0)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok()?;
            let groups = Vec::new();
            Some(Mutex::new(Shell { process, groups }))
        });
    }

    pub fn watch(&self, group: Pid) {
        self.change(|groups| groups.push(group));
    }

    pub fn release(&self, group: Pid) {
        self.change(|groups| groups.retain(|other| *other != group));
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Pid>)) {
        let Some(Some(shell)) = self.0.get() else {
            return;
        };
        let mut shell = lock(shell);
        change(&mut shell.groups);
        let groups = shell
            .groups
            .iter()
            .map(|group| group.as_raw_nonzero().to_string());
        let line = groups.collect::<Vec<_>>().join(" ") + "\n";
        if let Some(pipe) = &mut shell.process.stdin {
            // Someone may have killed the shell.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.process.wait();
    }
}
