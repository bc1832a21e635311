//! The native binary hands `run` to the Python package.

use std::fs;
use std::process::{Command, Output};

fn run_in(folder: &std::path::Path, words: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tunewright"));
    command.arg("run").args(words).env("PYTHONPATH", folder);
    command.output().unwrap()
}

#[test]
fn every_word_reaches_the_package() {
    let folder = tempfile::tempdir().unwrap();
    let package = "import sys; print(sys.argv[1:]); sys.exit(7)";
    fs::write(folder.path().join("tunewright.py"), package).unwrap();
    let output = run_in(folder.path(), &["--help", "-m", "a b", "--", "-x"]);
    let words = String::from_utf8_lossy(&output.stdout);
    assert_eq!(words.trim(), "['run', '--help', '-m', 'a b', '--', '-x']");
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn without_the_package_the_cure_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let hide = "import sys; sys.modules['tunewright'] = None";
    fs::write(folder.path().join("sitecustomize.py"), hide).unwrap();
    let output = run_in(folder.path(), &["train.py"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("install it with pip"));
    assert_eq!(output.status.code(), Some(1));
}
