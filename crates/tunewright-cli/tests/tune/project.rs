//! A folder with a tune file, shell scripts for its commands, and a store of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

/// Only a failing test waits this long.
const GIVE_UP: Duration = Duration::from_secs(60);

pub const TUNE_FILE: &str = r#"name = "demo"
inputs = ["data.txt"]

[parameters]
X = [5, 3, 1, 4]

[build]
command = ["./build.sh", "{X}", "{dir}"]

[run]
command = ["sh", "run.sh", "{dir}"]

[metric]
file = "{dir}/metrics.json"
key = "cost.total"
exact = true

[check]
file = "{dir}/out"
"#;

/// A line for a script: starts a grandchild, notes both ids in `pids`, and hangs.
pub const HANG: &str = r#"sleep 120 & echo "$$ $!" > pids.new; mv pids.new pids; wait"#;

pub struct Project(TempDir);

impl Project {
    /// The metric is `X`, and every candidate's output is right.
    pub fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("")).unwrap();
        project.write("tune.toml", TUNE_FILE);
        project.write("data.txt", "data");
        project.on_build("");
        project.on_run("");
        project
    }

    /// The same, with a metric that is raced and confirmed.
    pub fn noisy() -> Self {
        let project = Self::new();
        project.edit("exact = true", "exact = false");
        project
    }

    /// Ends the build with `lines`, which see `$x` and `$dir`.
    pub fn on_build(&self, lines: &str) {
        let start = r#"x=$1 dir=$2; echo $x >> builds; echo $x > "$dir/x""#;
        self.script("build.sh", &format!("{start}\n{lines}"));
    }

    /// Puts `lines` before the run writes `$cost` and `$out`.
    pub fn on_run(&self, lines: &str) {
        let start = r#"dir=$1; read x < "$dir/x"; echo $x >> runs; cost=$x out=right"#;
        let metric = r#"echo "{\"cost\": {\"total\": $cost}}" > "$dir/metrics.json""#;
        self.write(
            "run.sh",
            format!("{start}\n{lines}\n{metric}\necho $out > \"$dir/out\"\n"),
        );
    }

    /// Replaces the keys of `[check]`, from its line 19 on.
    pub fn check(&self, keys: &str) {
        let text = self.read("tune.toml");
        let (before, _) = text.split_once("[check]").unwrap();
        self.write("tune.toml", format!("{before}[check]\n{keys}\n"));
    }

    /// Has X=5, 3, 1 and 4, in that order, write one of `outputs` each to `{dir}/name`.
    pub fn outputs(&self, name: &str, outputs: [impl AsRef<[u8]>; 4]) {
        for (x, output) in [5, 3, 1, 4].into_iter().zip(outputs) {
            self.write(&format!("output-{x}"), output);
        }
        self.on_run(&format!(r#"cp output-$x "$dir/{name}""#));
    }

    pub fn script(&self, name: &str, lines: &str) {
        self.write(name, format!("#!/bin/sh\n{lines}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("my projéct").join(name)
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("the cache")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The words in a file, sorted.
    pub fn words(&self, name: &str) -> Vec<String> {
        let mut words: Vec<String> = self.read(name).split_whitespace().map(Into::into).collect();
        words.sort();
        words
    }

    pub fn edit(&self, old: &str, new: &str) {
        let text = self.read("tune.toml");
        assert!(text.contains(old), "the tune file has no `{old}`");
        self.write("tune.toml", text.replacen(old, new, 1));
    }

    /// `program`, in another folder than the tune file's, and in a group of its own as a shell's
    /// jobs are.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env("TUNEWRIGHT_CACHE_DIR", self.cache())
            .env_remove("TUNEWRIGHT_MODE")
            .env_remove("TUNEWRIGHT_NUMERICS")
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        self.subcommand("tune", flags)
    }

    pub fn subcommand(&self, name: &str, flags: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_tunewright"));
        command.args([name, "my projéct/tune.toml"]).args(flags);
        command
    }

    pub fn run(&self, subcommand: &str, flags: &[&str]) -> Ended {
        Ended::of(&mut self.subcommand(subcommand, flags))
    }

    pub fn tune(&self, flags: &[&str]) -> Ended {
        Ended::of(&mut self.command(flags))
    }

    /// The result of a run that must succeed.
    pub fn json(&self, flags: &[&str]) -> Value {
        self.tune(&[flags, &["--json"]].concat()).exits(0).json()
    }

    /// Runs `command` until a script reaches [`HANG`], and then signals it as a terminal would.
    pub fn signal_at_hang(&self, command: &mut Command, signal: Signal) -> Child {
        let child = command.spawn().unwrap();
        wait_until("a script hangs", || self.path("pids").exists());
        kill_process_group(Pid::from_child(&child), signal).unwrap();
        child
    }

    pub fn assert_hung_processes_end(&self) {
        let pids = self.words("pids");
        assert!(!pids.is_empty());
        for pid in pids {
            let stat = || fs::read_to_string(format!("/proc/{pid}/stat"));
            wait_until("a child ends", || {
                stat().ok().is_none_or(|stat| stat.contains(") Z "))
            });
        }
    }
}

pub fn wait_until(what: &str, happened: impl Fn() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < GIVE_UP, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        Self::wait(command.spawn().unwrap())
    }

    pub fn wait(child: Child) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = child.wait_with_output().unwrap();
        Self {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no `{text}` in:\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn tells(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no `{text}` in:\n{}",
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
