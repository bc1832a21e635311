//! `[check]` with a command of the user's.

use serde_json::json;

use crate::project::{HANG, Project};

const FILES: &str =
    "file = '{dir}/y.dat'\ncommand = ['./same.sh', '{candidate.file}', '{baseline.file}']";

/// Outputs are the same if their first words are.
fn checked_by_first_word(outputs: [&str; 4]) -> Project {
    let project = Project::new();
    project.outputs("y.dat", outputs);
    let script = r#"read a _ < "$1"; read b _ < "$2"; echo "$a against $b"; [ "$a" = "$b" ]"#;
    project.script("same.sh", script);
    project.check(FILES);
    project
}

#[test]
fn a_command_is_given_the_files_or_the_folders_and_its_objection_is_quoted() {
    for keys in [
        FILES,
        "command = ['./same.sh', '{dir}/y.dat', '{baseline.dir}/y.dat']",
    ] {
        let project = checked_by_first_word(["yes 5", "yes 3", "no 1", "yes 4"]);
        project.check(keys);
        let ended = project
            .tune(&["--json"])
            .tells("exit code 1: no against yes");
        assert_eq!(ended.json()["best"]["X"], 3);
    }
}

#[test]
fn exact_asks_for_the_same_bytes_on_top_of_the_command() {
    let project = checked_by_first_word(["yes", "yes 3", "no", "yes"]);
    project.check(&format!("{FILES}\nnumerics = 'exact'"));
    let failures = json!({"wrong_output": 1, "other_rounding": 1});
    assert_eq!(project.json(&[])["failures"], failures);
}

#[test]
fn a_command_also_tells_when_the_others_agree_against_the_baseline() {
    let project = checked_by_first_word(["no", "yes 3", "yes 1", "yes 4"]);
    project
        .tune(&[])
        .exits(0)
        .tells("the baseline may be the wrong one");
}

#[test]
fn editing_the_command_or_its_script_is_a_miss() {
    let project = checked_by_first_word(["yes", "yes", "no", "yes"]);
    project.json(&[]);
    assert_eq!(project.json(&[])["source"], "cache");
    project.script("same.sh", "");
    assert_eq!(project.json(&[])["best"]["X"], 1);
    project.edit("'./same.sh'", "'cmp'");
    assert_eq!(project.json(&[])["best"]["X"], 3);
}

#[test]
fn a_command_that_hangs_is_killed_with_its_children() {
    let project = checked_by_first_word([""; 4]);
    project.script("same.sh", HANG);
    project.check(&format!("{FILES}\ntimeout = '2s'"));
    project
        .tune(&[])
        .exits(1)
        .tells("[check] ran past its timeout");
    project.assert_hung_processes_end();
}

#[test]
fn a_command_that_cannot_pass_anything_stops_the_run() {
    let project = checked_by_first_word([""; 4]);
    project.script("same.sh", "echo no such module; exit 2");
    let ended = project.tune(&[]).exits(1).tells("against a copy of itself");
    ended.tells("  $ ./same.sh").tells("  no such module");
    project.edit("./same.sh", "same.sh");
    project
        .tune(&[])
        .exits(1)
        .tells("[check] cannot start `same.sh`");
}
