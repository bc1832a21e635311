use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{Ended, HANG, Project};

/// The cost is the design's plus the number in `data.txt`, which only `[prepare]` reads.
fn prepared(lines: &str) -> Project {
    let project =
        Project::tree_that_runs(&format!("cost=$((cost + $(cat \"$2/front\")))\n{lines}"));
    let section =
        "inputs = ['data.txt']\n[prepare]\ncommand = ['sh', 'front.sh', '{dir}']\n[build]";
    project.edit("[build]", section);
    project.edit(
        r#""cc.sh", "{dir}""#,
        r#""cc.sh", "{dir}", "{prepare.dir}""#,
    );
    project.write("front.sh", r#"echo once >> fronts; cp data.txt "$1/front""#);
    project.write("data.txt", "100");
    project
}

/// Replays a bundle elsewhere, with the project and the store gone.
fn replay_alone(project: &Project) -> (tempfile::TempDir, Ended) {
    let elsewhere = tempfile::tempdir().unwrap();
    let bundle = elsewhere.path().join("it's moved");
    fs::rename(project.path("../bundle"), &bundle).unwrap();
    fs::remove_dir_all(project.path("")).unwrap();
    fs::remove_dir_all(project.cache()).unwrap();
    let ended = Ended::of(&mut project.program(bundle.join("replay.sh").to_str().unwrap()));
    (elsewhere, ended)
}

fn json_in(elsewhere: &tempfile::TempDir, name: &str) -> Value {
    let text = fs::read(elsewhere.path().join("it's moved").join(name));
    serde_json::from_slice(&text.unwrap()).unwrap()
}

#[test]
fn the_stage_before_any_choice_runs_once_for_a_search_even_if_that_is_killed() {
    let project = prepared(&format!("if [ $(wc -l < builds) = 3 ]; then {HANG}; fi"));
    Ended::wait(project.signal_at_hang(&mut project.command(&["--jobs", "1"]), Signal::KILL));
    assert_eq!(project.json(&[])["best_metric"], 102.0);
    assert_eq!(project.json(&[])["source"], "cache");
    assert_eq!(project.read("fronts"), "once\n");
    project.run("space", &[]).exits(0);
    project.run("apply", &[]).exits(0);
    assert_eq!(
        (project.words("fronts").len(), project.read("tuned/x")),
        (3, "102\n".into())
    );
}

#[test]
fn a_stage_that_fails_is_shown_with_its_log() {
    let project = prepared("");
    project.write("front.sh", "echo bad token; exit 1");
    project
        .tune(&[])
        .exits(1)
        .tells("[prepare] failed")
        .tells("  bad token");
}

#[test]
fn a_bundle_reproduces_the_winner_from_another_folder() {
    let project = prepared("");
    project
        .run("bundle", &["-o", "bundle"])
        .exits(1)
        .tells("run `tunewright tune` first");
    project.json(&[]);
    project
        .run("bundle", &["-o", "my projéct"])
        .exits(2)
        .tells("in the way");
    project
        .run("bundle", &["-o", "bundle", "--trial", "9"])
        .exits(2)
        .tells("1 to 8");
    assert_eq!(project.run("bundle", &["-o", "bundle"]).exits(0).stderr, "");
    let (elsewhere, ended) = replay_alone(&project);
    ended.exits(0);
    assert_eq!(
        json_in(&elsewhere, "replay/metrics.json"),
        json!({"cost": {"total": 102}})
    );
    let trial = json_in(&elsewhere, "trial.json");
    assert_eq!(
        (&trial["samples"], &trial["replayed"]["metric"]),
        (&json!([102.0]), &json!(102.0))
    );
}

#[test]
fn a_bundle_reproduces_a_failure_with_inputs_named_by_any_path() {
    let project = Project::new();
    project.write("../outside.txt", "from outside");
    project.edit("\"data.txt\"", "'../outside.txt'");
    project.edit(
        r#""{X}", "{dir}""#,
        &format!("'{{X}}', '{{dir}}', {:?}", project.path("data.txt")),
    );
    project.on_build(r#"[ $x != 3 ] || { cat "$3" ../outside.txt; exit 7; }"#);
    project.json(&["--jobs", "1"]);
    project
        .run("bundle", &["-o", "bundle", "--trial", "2"])
        .exits(0);
    assert_eq!(project.read("../bundle/log.txt"), "datafrom outside");
    fs::remove_file(project.path("../outside.txt")).unwrap();
    replay_alone(&project).1.exits(7).prints("datafrom outside");
}

#[test]
fn a_compiler_outside_the_project_that_finds_its_folder_in_the_environment_is_applied_and_replayed()
{
    let project = Project::new();
    project.script("../cc", r#"echo $1 > "$TUNEWRIGHT_DIR/x""#);
    project.edit(r#""./build.sh", "{X}", "{dir}""#, r#""../cc", "{X}""#);
    project.json(&[]);
    project.run("apply", &[]).exits(0);
    assert_eq!(project.read("tuned/x"), "1\n");
    assert_eq!(project.run("bundle", &["-o", "bundle"]).exits(0).stderr, "");
}

#[test]
fn a_bundle_has_the_headers_that_its_sources_include_and_no_others() {
    let project = Project::new();
    fs::create_dir_all(project.path("include/lib")).unwrap();
    project.write("k.c", "#include <stddef.h>\n#include \"near.h\"\n");
    project.write("near.h", " # include <lib/far.h> // by -I\n");
    project.write(
        "include/lib/far.h",
        "#pragma once\n#include \"../last.inc\"\n",
    );
    project.write("include/last.inc", "#include <lib/far.h>\nall_found\n");
    project.write("include/unused.h", "");
    project.edit(
        r#""{X}", "{dir}""#,
        &format!(
            "'{{X}}', '{{dir}}', '-I', {:?}, 'k.c'",
            project.path("include")
        ),
    );
    project.on_build(r#"cc -E -P "$3" "$4" "$5""#);
    project.json(&["--trials", "1"]);
    assert_eq!(project.run("bundle", &["-o", "bundle"]).exits(0).stderr, "");
    assert!(!project.path("../bundle/inputs/include/unused.h").exists());
    replay_alone(&project).1.exits(0).prints("all_found");
}

#[test]
fn a_bundle_that_misses_a_file_says_so() {
    let project = Project::new();
    // What lies among installed packages is not the project's.
    std::fs::create_dir(project.path("venv")).unwrap();
    project.write("venv/header", "");
    project.on_build("cat venv/header");
    project.json(&[]);
    project
        .run("bundle", &["-o", "bundle"])
        .exits(0)
        .tells("list that in `inputs`");
}

#[test]
fn a_bundle_has_the_files_that_the_commands_were_seen_to_read() {
    let project = Project::new();
    project.write("unnamed.txt", "right");
    project.on_run("out=$(cat unnamed.txt) || exit");
    project.json(&[]);
    let ended = project.run("bundle", &["-o", "my projéct/bundle"]).exits(0);
    assert_eq!(ended.stderr, "");
    assert_eq!(project.read("bundle/recorded/out"), "right\n");
}
