//! A folder of C files with a store of its own, and a metric that has no noise.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The same plans on every machine.
pub const TARGET: &str = "-march=x86-64-v2";

/// The "time" of a program is less, the more code its tuned object has.
pub const BY_SIZE: [&str; 4] = [
    "--run",
    "sh size.sh {program} {dir}",
    "--metric",
    "{dir}/size",
];

const SIZE_SCRIPT: &str = r#"echo >> runs
"$1" && size "$2/object.o" | awk 'NR == 2 { print 1e6 / $1 }' > "$2/size""#;

pub fn release() -> u32 {
    std::env::var("TEST_LLVM_RELEASE").map_or(19, |release| release.parse().unwrap())
}

/// The name of one of LLVM's programs, in the release under test.
pub fn tool(name: &str) -> String {
    format!("{name}-{}", release())
}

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
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn script(&self, name: &str, commands: &str) {
        self.write(name, &format!("#!/bin/sh\n{commands}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// A `PATH` on which LLVM's programs note each of their calls in `calls`.
    pub fn logging_tools(&self) -> String {
        let (tools, calls) = (self.path("tools"), self.path("calls"));
        for name in ["clang", "opt", "llc", "llvm-mca", "llvm-objcopy"].map(tool) {
            let calls = calls.display();
            let script = format!("echo \"$*\" >> '{calls}'\nPATH=${{PATH#*:}} exec {name} \"$@\"");
            self.script(&format!("tools/{name}"), &script);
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
        self.llvm_of("my loops.c", flags, clang_flags)
    }

    pub fn llvm_of(&self, file: &str, flags: &[&str], clang_flags: &[&str]) -> Command {
        let mut command = self.tunewright();
        command
            .args(["llvm", file, "--clang", &tool("clang")])
            .args(flags)
            .arg("--")
            .args(clang_flags);
        command
    }

    pub fn json(&self, flags: &[&str], clang_flags: &[&str]) -> Value {
        self.json_of("my loops.c", flags, clang_flags)
    }

    pub fn json_of(&self, file: &str, flags: &[&str], clang_flags: &[&str]) -> Value {
        let flags = [flags, &["--json"]].concat();
        serde_json::from_slice(&succeed(&mut self.llvm_of(file, &flags, clang_flags)).stdout)
            .unwrap()
    }

    /// One whole run of Clang. Gives what it made.
    pub fn clang(&self, arguments: &[&str]) -> Vec<u8> {
        let mut clang = Command::new(tool("clang"));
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

#[track_caller]
pub fn assert_ends(command: &mut Command, code: i32, words: &str) {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{errors}");
    assert!(errors.contains(words), "no `{words}` in:\n{errors}");
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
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
