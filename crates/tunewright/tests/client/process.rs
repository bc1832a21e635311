//! Runs this test binary again, as a compiler.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tunewright::client::PassError;

use crate::{folder, manual, minicc, points, tuning};

/// The compiler's name and arguments. Its candidates inherit it.
const VARIABLE: &str = "COMPILER_UNDER_TEST";

pub struct Project(TempDir);

/// What a compiler printed.
pub struct Printed {
    pub out: String,
    pub err: String,
    pub succeeded: bool,
}

impl Project {
    pub fn new() -> Self {
        let project = Self(folder::tempdir().unwrap());
        project.write("a.calc", include_str!("../../examples/minicc/sample.calc"));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `variables` are named without their `TUNEWRIGHT_`.
    pub fn run(&self, compiler: &str, variables: &[(&str, &str)]) -> Printed {
        let exe = std::env::current_exe().unwrap();
        self.write(
            "cc.sh",
            &format!("exec {exe:?} --exact process::compiler --nocapture"),
        );
        self.shell("cc.sh", compiler, variables)
    }

    pub fn shell(&self, script: &str, compiler: &str, variables: &[(&str, &str)]) -> Printed {
        let output = Command::new("sh")
            .arg(script)
            .current_dir(self.path(""))
            .env(VARIABLE, compiler)
            .env("TUNEWRIGHT_CACHE_DIR", self.path("cache"))
            .env_remove("TUNEWRIGHT_MODE")
            .envs(
                variables
                    .iter()
                    .map(|(name, value)| (format!("TUNEWRIGHT_{name}"), value)),
            )
            .output()
            .unwrap();
        Printed {
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
            succeeded: output.status.success(),
        }
    }
}

impl Printed {
    #[track_caller]
    pub fn has(self, text: &str) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert!(all.contains(text), "no `{text}` in:\n{all}");
        self
    }
}

/// Does nothing in the test run itself.
#[test]
fn compiler() -> Result<(), PassError> {
    let line = std::env::var(VARIABLE).unwrap_or_default();
    let words: Vec<String> = line.split(' ').map(String::from).collect();
    match words[0].as_str() {
        "minicc" => minicc::compile(&words[1..]),
        "points" => points::compile(),
        "forks" => points::compile_with_a_fork(),
        "measured" => tuning::compile(),
        "manual" => manual::compile(),
        "transpose" => manual::choose_a_tile(),
        _ => Ok(()),
    }
}
