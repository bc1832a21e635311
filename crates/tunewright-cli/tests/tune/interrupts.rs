use rustix::process::Signal;
use serde_json::json;

use crate::project::{Ended, HANG, Project, wait_until};

const ONE_JOB: [&str; 3] = ["--jobs", "1", "--json"];

/// More than a pipe holds. It ends once the tuner reads, which is after it has told its watchdog.
const UNTIL_WATCHED: &str = "seq 30000";

fn hang_once_if(condition: &str) -> String {
    format!("if {condition} && [ ! -e pids ]; then {UNTIL_WATCHED}; {HANG}; fi")
}

#[test]
fn a_signal_prints_the_best_so_far_and_leaves_no_child() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let project = Project::noisy();
        project.on_run(&hang_once_if("[ $x = 1 ]"));
        let child = project.signal_at_hang(&mut project.command(&ONE_JOB), signal);
        let result = Ended::wait(child).exits(code).json();
        assert_eq!(result["interrupted"], true);
        assert_eq!(result["best"]["X"], 3);
        assert_eq!(result["failures"], json!({}));
        project.assert_hung_processes_end();
    }
}

#[test]
fn the_table_marks_an_interrupted_result_as_unconfirmed() {
    let project = Project::noisy();
    project.on_build(&hang_once_if("[ $x = 1 ]"));
    let child = project.signal_at_hang(&mut project.command(&["--jobs", "1"]), Signal::INT);
    let ended = Ended::wait(child).exits(130).prints("best so far  3  X=3");
    ended.prints("unconfirmed").prints("resume");
}

#[test]
fn ctrl_c_during_the_baseline_gives_no_figures() {
    let project = Project::new();
    project.on_build(HANG);
    let child = project.signal_at_hang(&mut project.command(&ONE_JOB), Signal::INT);
    assert_eq!(
        Ended::wait(child).exits(130).json()["best_metric"],
        json!(null)
    );
    project.assert_hung_processes_end();
}

#[test]
fn running_again_repeats_no_finished_trial_even_after_kill_9() {
    for signal in [Signal::INT, Signal::KILL] {
        let project = Project::new();
        project.on_build(&hang_once_if("[ $x = 1 ]"));
        project.on_run("[ $x != 1 ] || out=wrong");
        Ended::wait(project.signal_at_hang(&mut project.command(&ONE_JOB), signal));
        project.assert_hung_processes_end();

        let result = project
            .tune(&ONE_JOB)
            .exits(0)
            .tells("resuming after 2 trials")
            .json();
        assert_eq!(result["trials"], 2);
        assert_eq!(result["best"]["X"], 3);
        assert_eq!(result["failures"], json!({"wrong_output": 1}));
        assert_eq!(project.words("builds"), ["1", "1", "3", "4", "5"]);
        assert_eq!(project.words("runs").concat(), "13334555");
    }
}

#[test]
fn the_finals_resume_with_the_builds_of_the_killed_run() {
    let project = Project::noisy();
    project.on_run(&hang_once_if("[ $x = 1 ] && [ $(grep -c 1 runs) -gt 4 ]"));
    Ended::wait(project.signal_at_hang(&mut project.command(&ONE_JOB), Signal::KILL));
    let result = project.json(&[]);
    assert_eq!(result["trials"], 0);
    assert_eq!(result["best"]["X"], 1);
    assert_eq!(project.words("builds"), ["1", "3", "4", "5"]);
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let project = Project::new();
    project.on_build("[ $x != 1 ] || { : > pids; until [ -e go ]; do sleep 0.01; done; }");
    let mut command = project.program("nohup");
    command
        .arg(env!("CARGO_BIN_EXE_tunewright"))
        .args(project.command(&ONE_JOB).get_args());
    let child = project.signal_at_hang(&mut command, Signal::HUP);
    project.write("go", "");
    assert_eq!(Ended::wait(child).exits(0).json()["trials"], 4);
}

#[test]
fn a_second_process_waits_for_the_first_and_takes_its_winner() {
    let project = Project::new();
    project.on_build("until [ -e ../go ]; do sleep 0.01; done");
    let first = project.command(&ONE_JOB).spawn().unwrap();
    wait_until("the first one builds", || project.path("builds").exists());
    let progress = std::fs::File::create(project.path("progress")).unwrap();
    let second = project.command(&ONE_JOB).stderr(progress).spawn().unwrap();
    wait_until("the second one waits", || {
        project.read("progress").contains("waiting")
    });
    project.write("../go", "");
    let sources = [first, second].map(|child| Ended::wait(child).json()["source"].clone());
    assert_eq!(sources, ["search", "cache"]);
}
