//! Other processes: this program again, running only the test that started them.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

const STORE: &str = "PEER_STORE";
const NUMBER: &str = "PEER_NUMBER";

/// Sets a peer's lines apart from the test harness's.
const MARK: &str = "peer says ";

/// The store and this process's number, if it is a peer.
pub fn role() -> Option<(PathBuf, usize)> {
    let number = std::env::var(NUMBER).ok()?.parse().unwrap();
    Some((std::env::var_os(STORE)?.into(), number))
}

pub fn say(number: usize) {
    let line = format!("\n{MARK}{number}\n");
    std::io::stdout().write_all(line.as_bytes()).unwrap();
}

/// Returns when the test calls [`Peer::release`], or has ended.
pub fn wait_for_release() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// Is killed when dropped.
pub struct Peer {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Peer {
    /// Must be called on the test's own thread, which has the test's name.
    pub fn start(store: &Path, number: usize) -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &test, "--nocapture"])
            .env(STORE, store)
            .env(NUMBER, number.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, output }
    }

    /// The next number that it says, or `None` once it has ended.
    pub fn hear(&mut self) -> Option<usize> {
        let mut lines = (&mut self.output).lines();
        lines.find_map(|line| line.unwrap().strip_prefix(MARK)?.parse().ok())
    }

    pub fn release(&mut self) {
        drop(self.child.stdin.take());
    }

    pub fn was_killed(&mut self) -> bool {
        self.child.wait().unwrap().code().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
