use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::project::{Ended, HANG, Project};

#[test]
fn builds_run_in_parallel() {
    let project = Project::new();
    project.edit("[build]", "[build]\ntimeout = 30");
    // No candidate's build can end until all three have begun.
    project.on_build("[ $x = 5 ] || until [ $(wc -l < builds) -eq 4 ]; do sleep 0.01; done");
    assert_eq!(project.json(&["--jobs", "3"])["failures"], json!({}));
}

#[test]
fn nothing_else_runs_while_a_candidate_is_timed() {
    let project = Project::noisy();
    project.edit("[5, 3, 1, 4]", "[90, 80, 70, 60, 50, 40, 30, 20, 10]");
    project.on_build("echo build >> order; sleep 0.0$x; echo built >> order");
    project.on_run("echo run >> order; sleep 0.01; echo ran >> order");
    project.json(&["--jobs", "2"]);
    let order = project.read("order");
    let mut busy = 0;
    for event in order.replace("run\nran", "timed").lines() {
        match event {
            "build" => busy += 1,
            "built" => busy -= 1,
            _ => assert_eq!((event, busy), ("timed", 0), "{order}"),
        }
    }
}

#[test]
fn each_child_has_its_own_folder_and_group_and_no_input() {
    let project = Project::new();
    project.on_build(r#"echo "$dir" >> dirs; kill -s 0 -- -$$ && ! read line"#);
    let mut child = project
        .command(&["--json"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let _held_open = child.stdin.take();
    assert_eq!(Ended::wait(child).exits(0).json()["failures"], json!({}));
    let dirs = project.read("dirs");
    let dirs: std::collections::BTreeSet<&Path> = dirs.lines().map(Path::new).collect();
    assert_eq!(dirs.len(), 4);
    assert!(
        dirs.iter()
            .all(|dir| dir.starts_with(project.cache()) && !dir.exists())
    );
}

#[test]
fn a_timeout_kills_the_grandchildren_too() {
    let project = Project::new();
    project.edit("[run]", "[run]\ntimeout = '4s'");
    project.on_run(&format!("[ $x != 1 ] || {{ trap '' TERM; {HANG}; }}"));
    let ended = project
        .tune(&["--json"])
        .exits(0)
        .tells("[run] ran past its timeout of 4s");
    assert_eq!(ended.json()["failures"], json!({"timeout": 1}));
    assert_eq!(ended.json()["best"]["X"], 3);
    project.assert_hung_processes_end();
}

#[test]
fn what_a_command_leaves_running_is_killed_and_not_waited_for() {
    let project = Project::new();
    project.on_build("sleep 600 & echo $! >> pids");
    assert_eq!(project.json(&[])["trials"], 4);
    project.assert_hung_processes_end();
}

#[test]
fn a_flood_of_output_is_drained_and_its_end_is_kept() {
    let project = Project::new();
    project.on_build("yes | head -c 5000000; yes | head -c 5000000 >&2; echo last words; exit 1");
    let ended = project.tune(&[]).exits(1).tells("  last words");
    assert!(ended.stderr.len() < 20_000);
}

#[test]
fn a_build_alone_can_give_the_metric_and_the_checked_file() {
    for (exact, builds_of_winner) in [("true", 3..=3), ("false", 6..=usize::MAX)] {
        let project = Project::new();
        project.edit("[run]\ncommand = [\"sh\", \"run.sh\", \"{dir}\"]", "");
        project.edit("true", exact);
        project.on_build(r#"sh run.sh "$dir""#);
        project.on_run("[ $x != 1 ] || out=wrong");
        let result = project.json(&[]);
        assert_eq!(result["best"]["X"], 3);
        assert_eq!(result["failures"], json!({"wrong_output": 1}));
        assert!(builds_of_winner.contains(&project.read("builds").matches('3').count()));
    }
}

#[test]
fn builds_that_share_their_metric_file_take_turns() {
    let project = Project::new();
    let text = r#"
        parameters.X = [5, 3, 1, 4]
        build.command = ["sh", "-c", "mkdir lock && echo {X} > cost && sleep 0.05 && rmdir lock"]
        metric = { file = "cost", exact = true }
    "#;
    project.write("tune.toml", text);
    let result = project.json(&["--jobs", "4"]);
    assert_eq!(result["failures"], json!({}));
    assert_eq!(result["best"]["X"], 1);
}

#[test]
fn a_build_that_works_in_place_is_never_measured_as_another() {
    let project = Project::new();
    project.script(
        "make.sh",
        r#"printf '#!/bin/sh\necho %s > cost\n' $1 > a.out; chmod +x a.out"#,
    );
    let text = r#"
        parameters.X = [50, 30, 29, 40]
        build.command = ["./make.sh", "{X}"]
        run.command = ["./a.out"]
        metric.file = "cost"
    "#;
    project.write("tune.toml", text);
    let result = project
        .tune(&["--json", "--jobs", "4"])
        .tells("one at a time")
        .json();
    assert_eq!(result["best"]["X"], 29);
    assert_eq!(
        [&result["baseline_metric"], &result["best_metric"]],
        [50.0, 29.0]
    );
    assert_eq!(project.json(&[])["source"], "cache");
}

#[test]
fn an_exact_metric_may_come_from_the_build_while_the_run_is_checked() {
    let project = Project::new();
    project.edit("{dir}/metrics.json\"\nkey = \"cost.total\"", "{dir}/x\"");
    assert_eq!(project.json(&[])["best_metric"], 1.0);
}

#[test]
fn a_process_that_drops_its_session_its_output_and_its_environment_still_ends() {
    let project = Project::new();
    let hide = "env -i setsid sh -c 'echo $$ >> pids; exec sleep 120' > /dev/null 2>&1";
    project.on_build(&format!("{hide} & until [ -s pids ]; do sleep 0.01; done"));
    project.json(&["--trials", "1"]);
    project.assert_hung_processes_end();
}
