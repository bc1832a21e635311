//! The baseline and the winner must each match themselves.

use rustix::process::Signal;
use serde_json::json;

use crate::project::{Ended, HANG, Project};

const TEXT: &str = "file = '{dir}/out'\nformat = 'text'";

/// The baseline's output moves by 0.1 in its second run. X=3 lies within four times that.
const WAVERING: &str = "case $x-$(grep -c $x runs) in
    5-2) out=1.1 ;; 3-1) out=1.3 ;; 1-*) out=2.0 ;; *) out=1.0 ;;
esac";

#[test]
fn with_an_exact_metric_only_the_baseline_and_the_winner_run_again_and_only_for_a_check() {
    let project = Project::new();
    project.json(&[]);
    assert_eq!(project.words("runs").concat(), "11134555");
    assert_eq!(project.words("builds").concat(), "1345");
    for check in ["", "[check]\nfile = 'absent'\nnumerics = 'unchecked'"] {
        let project = Project::new();
        project.edit("[check]\nfile = \"{dir}/out\"", check);
        project.json(&[]);
        assert_eq!(project.words("runs").concat(), "1345");
    }
}

#[test]
fn a_winner_that_changes_between_runs_loses_even_within_the_tolerance() {
    for project in [Project::new(), Project::noisy()] {
        project.check(TEXT);
        project.on_run("out=1.0; [ $x != 1 ] || out=1.0000000$(grep -c 1 runs)");
        let result = project.json(&[]);
        assert_eq!(result["failures"], json!({"unrepeatable_output": 1}));
        assert_eq!(result["best"]["X"], 3);
    }
}

#[test]
fn an_output_left_by_the_first_run_does_not_pass_for_the_second() {
    let project = Project::new();
    project.on_run("[ $x = 1 ] && [ $(grep -c 1 runs) = 2 ] && exit");
    assert_eq!(project.json(&[])["best"]["X"], 3);
}

#[test]
fn an_output_that_the_build_writes_is_repeated_by_building_again() {
    let build = r#"echo "{\"cost\": {\"total\": $x}}" > "$dir/metrics.json"
        [ $x = 1 ] && [ $(grep -c 1 builds) = 3 ] && echo odd > "$dir/out" || echo > "$dir/out""#;
    for run in ["", "[run]\ncommand = ['true']"] {
        let project = Project::new();
        project.edit("[run]\ncommand = [\"sh\", \"run.sh\", \"{dir}\"]", run);
        project.on_build(build);
        assert_eq!(project.json(&[])["best"]["X"], 3);
        assert_eq!(project.words("builds").concat(), "1113334555");
    }
}

#[test]
fn close_allows_for_the_spread_of_a_baseline_that_does_not_repeat_itself() {
    for project in [Project::new(), Project::noisy()] {
        project.check(TEXT);
        project.on_run(WAVERING);
        let ended = project.tune(&["--json"]).exits(0);
        let result = ended.tells("a wider tolerance, by up to 4.000e-1").json();
        assert_eq!(result["failures"], json!({"wrong_output": 1}));
        assert_eq!(result["best"]["X"], 3);
    }
}

#[test]
fn the_spread_outlasts_an_interrupt() {
    let project = Project::new();
    project.check(TEXT);
    project.on_run(WAVERING);
    project.on_build(&format!("if [ $x = 3 ] && [ ! -e pids ]; then {HANG}; fi"));
    Ended::wait(project.signal_at_hang(&mut project.command(&["--jobs", "1"]), Signal::INT));
    assert_eq!(project.json(&[])["best"]["X"], 3);
}

#[test]
fn exact_and_untyped_bytes_keep_such_a_baseline_and_try_nothing_else() {
    for keys in [&format!("{TEXT}\nnumerics = 'exact'"), "file = '{dir}/out'"] {
        for project in [Project::new(), Project::noisy()] {
            project.check(keys);
            project.on_run(WAVERING);
            let ended = project.tune(&["--json"]).exits(0);
            let result = ended
                .tells("does not repeat itself, so it stays: {dir}/out")
                .json();
            assert_eq!(
                (&result["decision"], &result["trials"]),
                (&json!("baseline"), &json!(1))
            );
            project
                .tune(&[])
                .prints("from the cache")
                .tells("does not repeat itself");
        }
    }
}

#[test]
fn a_baseline_that_first_changes_during_the_finals_is_kept_too() {
    let project = Project::noisy();
    project.on_run("[ $x = 5 ] && grep -q 4 runs && out=odd");
    let ended = project.tune(&["--json"]).exits(0).tells("so it stays");
    assert_eq!(ended.json()["decision"], "baseline");
}

#[test]
fn a_line_that_changes_does_not_excuse_the_one_beside_it() {
    for unit in [".5", ""] {
        let project = Project::new();
        project.check(TEXT);
        project.on_run(&format!(
            r#"sum=3.141593; [ $x != 1 ] || sum=3.2
            out="sum $sum elapsed $((20 + $(wc -l < runs) % 3)){unit}""#
        ));
        let ended = project.tune(&["--json"]).tells("`3.2`, not `3.141593`");
        assert_eq!(ended.json()["failures"], json!({"wrong_output": 1}));
        assert_eq!(ended.json()["best"]["X"], 3);
    }
}
