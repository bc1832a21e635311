//! `tunewright replay`, as a user runs it.

mod quality;
mod usage;

use std::path::Path;
use std::process::{Command, Output};

use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
struct Report {
    score: f64,
    runs: Vec<Vec<usize>>,
}

fn run(table: &Path, flags: &str, prior: Option<&Path>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tunewright"));
    command
        .arg("replay")
        .arg(table)
        .args(flags.split_whitespace());
    if let Some(prior) = prior {
        command.arg("--prior").arg(prior);
    }
    command.output().unwrap()
}

fn replay(table: &Path, flags: &str, prior: Option<&Path>) -> Report {
    let output = run(table, &format!("{flags} --json"), prior);
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}
