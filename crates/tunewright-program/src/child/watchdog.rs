//! Kills the children if this process dies with no chance to do so itself. One that it
//! has started in that very moment is not listed yet, and runs on.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use rustix::process::Pid;
use tunewright_engine::mutex::lock;

/// Each line lists the live commands, as `GROUP:MARK`. However this process ends, its end of the pipe closes.
const SCRIPT: &str = r#"live=
while read -r line; do live=$line; done
for command in $live; do kill -s KILL -- "-${command%:*}"; done
read -r own _ < /proc/self/stat && [ "$own" = $$ ] || exit
for command in $live; do
    for file in $(grep -lsF -e "${command#*:}" /proc/[0-9]*/environ /proc/[0-9]*/limits); do
        file=${file#/proc/}
        kill -s KILL "${file%/*}"
    done
done"#;

/// A shell in a process group of its own. Where none can be started, tuning goes on without it.
#[derive(Default)]
pub struct Watchdog(OnceLock<Option<Mutex<Shell>>>);

struct Shell {
    process: Child,
    groups: Vec<(Pid, String)>,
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

    pub fn watch(&self, group: Pid, mark: &str) {
        self.change(|groups| groups.push((group, mark.to_owned())));
    }

    pub fn release(&self, group: Pid) {
        self.change(|groups| groups.retain(|(other, _)| *other != group));
    }

    fn change(&self, change: impl FnOnce(&mut Vec<(Pid, String)>)) {
        let Some(Some(shell)) = self.0.get() else {
            return;
        };
        let mut shell = lock(shell);
        change(&mut shell.groups);
        let groups = shell
            .groups
            .iter()
            .map(|(group, mark)| format!("{}:{mark}", group.as_raw_nonzero()));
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
