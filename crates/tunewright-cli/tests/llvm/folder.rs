//! A folder of C files with a store of its own, and a metric that has no noise.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The same plans on every machine.
pub const TARGET: &str = "-march=x86-64-v2";

/// The "time" of a program is less, the more code it has.
pub const BY_SIZE: [&str; 4] = [
    "--run",
    "sh size.sh {program} {dir}",
    "--metric",
    "{dir}/size",
];

const SIZE_SCRIPT: &str = r#"echo >> runs
"$1" && llvm-size-19 "$1" | awk 'NR == 2 { print 1e6 / $1 }' > "$2/size""#;

pub struct Folder(TempDir);

impl Folder {
    /// `source` becomes `my loops.c`.
    pub fn with(source: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("")).unwrap();
        folder.write("my loops.c", source);
        folder.write("size.sh", SIZE_SCRIPT);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("{my} projéct").join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// A `PATH` on which Clang and `opt` note each of their calls in `calls`.
    pub fn logging_tools(&self) -> String {
        let (tools, calls) = (self.path("tools"), self.path("calls"));
        fs::create_dir(&tools).unwrap();
        for name in ["clang-19", "opt-19"] {
            let script = format!(
                "#!/bin/sh\necho \"$*\" >> '{}'\nPATH=${{PATH#*:}} exec {name} \"$@\"\n",
                calls.display()
            );
            fs::write(tools.join(name), script).unwrap();
            fs::set_permissions(tools.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        format!("{}:{}", tools.display(), std::env::var("PATH").unwrap())
    }

    pub fn tunewright(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tunewright"));
        command
            .current_dir(self.path(""))
            .env("TUNEWRIGHT_CACHE_DIR", self.0.path().join("the cache"))
            .env_remove("TUNEWRIGHT_MODE");
        command
    }

    pub fn llvm(&self, flags: &[&str], clang_flags: &[&str]) -> Command {
        let mut command = self.tunewright();
        command
            .args(["llvm", "my loops.c"])
            .args(flags)
            .arg("--")
            .args(clang_flags);
        command
    }

    pub fn json(&self, flags: &[&str], clang_flags: &[&str]) -> Value {
        let output = succeed(&mut self.llvm(&[flags, &["--json"]].concat(), clang_flags));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// One whole run of Clang. Gives what it made.
    pub fn clang(&self, arguments: &[&str]) -> Vec<u8> {
        let mut clang = Command::new("clang-19");
        clang
            .current_dir(self.path(""))
            .args(["-O3", "-march=native", "-o", "made"]);
        succeed(clang.args(arguments));
        self.read("made")
    }

    /// What the program that Clang makes of `arguments` prints.
    pub fn printed_by(&self, arguments: &[&str]) -> String {
        self.clang(arguments);
        String::from_utf8(succeed(&mut Command::new(self.path("made"))).stdout).unwrap()
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

/// The first loop of `function` in a result.
#[track_caller]
pub fn loop_in<'r>(result: &'r Value, function: &str) -> &'r Value {
    let mut loops = result["loops"].as_array().unwrap().iter();
    loops.find(|found| found["function"] == function).unwrap()
}

/// The pragmas that `--list` offers for a loop.
pub fn plans(found: &Value) -> Vec<&str> {
    let plans = found["plans"].as_array().unwrap().iter();
    plans.map(|plan| plan["pragma"].as_str().unwrap()).collect()
}
