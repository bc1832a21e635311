//! `init`, `completions` and `doctor`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::looking::FILE;
use crate::project::{Ended, Project};

#[test]
fn the_starter_file_runs_and_never_overwrites_one() {
    let project = Project::new();
    let before = project.read("tune.toml");
    project
        .call(&["init", "my projéct"])
        .exits(2)
        .tells("is there already");
    assert_eq!(project.read("tune.toml"), before);

    fs::remove_file(project.path("tune.toml")).unwrap();
    project
        .call(&["init", FILE])
        .exits(0)
        .prints("tunewright tune ");
    project.edit("50000", "2000");
    let ended = project
        .tune(&["--json", "--trials", "2", "--time", "1s"])
        .exits(0);
    assert_eq!(ended.json()["failures"].to_string(), "{}");
    assert!(!ended.stderr.contains("warning"), "{}", ended.stderr);

    let summary = project.tune(&[]).exits(0).stdout;
    let commands = summary.lines().filter_map(|line| {
        let (stage, command) = line.trim().split_once(' ')?;
        ["prepare", "run"].contains(&stage).then_some(command)
    });
    let script = Vec::from_iter(commands).join("\n");
    let mut shell = project.program("sh");
    Ended::of(shell.args(["-ec", &script]).current_dir(project.path(""))).exits(0);
    assert_eq!(project.read("sorted").lines().count(), 2000);

    let mut uncommented = project.read("tune.toml").replace("# inputs", "inputs");
    for start in ["[build]", "command", "[metric]", "file", "key"] {
        uncommented = uncommented.replace(&format!("# {start}"), start);
    }
    project.write("tune.toml", uncommented);
    project.write("kernel.c", "");
    project.write("include", "");
    assert_eq!(
        project.run("space", &["--json"]).exits(0).json()["designs"],
        10
    );
}

#[test]
fn bash_completes_commands_and_values() {
    let project = Project::new();
    project.write(
        "script",
        project.call(&["completions", "bash"]).exits(0).stdout,
    );
    let complete = |before: &str, word: &str| {
        let previous = before.rsplit(' ').next().unwrap();
        let script = format!(
            "source 'my projéct/script'; COMP_WORDS=(tunewright {before} {word}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _tunewright tunewright {word} {previous}; \
             echo ${{COMPREPLY[@]}}"
        );
        Ended::of(project.program("bash").args(["-c", &script])).stdout
    };
    assert_eq!(complete("cache", "ex"), "explain export\n");
    assert_eq!(complete("tune --strategy", "mc"), "mcts\n");
    for shell in ["zsh", "fish"] {
        project
            .call(&["completions", shell])
            .exits(0)
            .prints("older-than");
    }
}

/// Runs with a Python that reports `facts`, and then runs `end`.
fn doctor(project: &Project, facts: &str, end: &str, variables: &[(&str, &str)]) -> Ended {
    project.script("python", &format!("echo '{{{facts}}}' > \"$3\"; {end}"));
    let mut command = project.program(env!("CARGO_BIN_EXE_tunewright"));
    command.args(["doctor", "--python", "my projéct/python", "--json"]);
    Ended::of(command.envs(variables.iter().copied()))
}

/// The topic, text and cure of each check with `status`.
fn with_status(ended: &Ended, status: &str) -> Vec<String> {
    let checks = ended.json()["checks"].as_array().unwrap().clone();
    let words = |it: Value| {
        ["topic", "text", "cure"]
            .map(|name| it[name].as_str().unwrap_or("-").to_owned())
            .join(" | ")
    };
    checks
        .into_iter()
        .filter(|it| it["status"] == status)
        .map(words)
        .collect()
}

const NO_TORCH: &str = r#""python": "3", "torch": "", "triton": "3.6""#;

#[test]
fn the_doctor_says_what_it_could_not_try_and_changes_nothing() {
    let project = Project::new();
    let ended = doctor(&project, NO_TORCH, "", &[]).exits(0);
    let expected =
        ["native launch", "sandbox"].map(|it| format!("{it} | it needs torch and Triton | -"));
    assert_eq!(with_status(&ended, "not_tried"), expected);
    assert_eq!(
        fs::read_dir(project.cache().parent().unwrap())
            .unwrap()
            .count(),
        1
    );
    let mut bare = project.program(env!("CARGO_BIN_EXE_tunewright"));
    Ended::of(bare.arg("doctor").env("PATH", ""))
        .exits(0)
        .prints("not tried  helper process")
        .prints("0 problems; 2 checks not tried");
}

#[test]
fn the_doctor_gives_each_problem_its_cure() {
    let project = Project::new();
    project.json(&[]);
    let problem = |facts: &str, end: &str, variables: &[(&str, &str)], words: &[&str]| {
        let found = with_status(&doctor(&project, facts, end, variables).exits(1), "problem");
        assert!(
            matches!(&found[..], [only] if words.iter().all(|it| only.contains(it))),
            "{found:?}"
        );
    };
    let loaded = r#""python": "3", "torch": "2", "triton": "3.1", "device": "cuda""#;
    let slow =
        format!(r#"{loaded}, "is_right": "True", "native_launches": "0", "why_not_native": "3.1""#);
    problem(
        r#""python": "3""#,
        "echo no libtorch; exit 1",
        &[],
        &["no libtorch", "install torch"],
    );
    problem(loaded, "kill -SEGV $$", &[], &["kernel", "SIGSEGV"]);
    problem(&slow, "", &[], &["native launch", "because 3.1"]);
    problem(
        NO_TORCH,
        "",
        &[("TUNEWRIGHT_MODE", "frozn")],
        &["| use tune, background, frozen or off"],
    );
    problem(
        NO_TORCH,
        "",
        &[("TUNEWRIGHT_CACHEDIR", "x")],
        &["TUNEWRIGHT_CACHE_DIR?"],
    );
    problem(
        NO_TORCH,
        "",
        &[("TUNEWRIGHT_WINNERS", "gone")],
        &["cache export"],
    );
    fs::write(project.record_file(&project.listed()[0]), "{").unwrap();
    problem(NO_TORCH, "", &[], &["damaged", "cache prune"]);
    fs::set_permissions(project.cache(), fs::Permissions::from_mode(0o777)).unwrap();
    problem(
        NO_TORCH,
        "",
        &[],
        &["other users can write", "| run `chmod 700`"],
    );
}
