//! The winner differs from the baseline only where that gains something.

use rustix::process::Signal;
use serde_json::json;

use crate::project::{Ended, HANG, Project};

/// Only `X` changes the cost. `A` is built in, and `B` changes no byte. The search finds all three.
pub fn with_idle_parameters(project: &Project) {
    project.edit("[build]", "A = ['', '-a']\nB = [0, 1]\n\n[build]");
    project.edit(r#""{X}", "{dir}"]"#, r#""{X}", "{dir}", "{B}", "{A}"]"#);
    let search = "[search]\ntrials = 2\nstart = [{ X = 1, A = '-a', B = 1 }]\n\n[check]";
    project.edit("[check]", search);
    project.on_build(r#"echo "$4" > "$dir/a""#);
}

#[test]
fn idle_parameters_are_put_back_and_only_differences_are_shown() {
    for project in [Project::new(), Project::noisy()] {
        with_idle_parameters(&project);
        let ended = project.tune(&[]).exits(0);
        let ended = ended.tells("[1/2] the baseline: 5").tells("] X=1: 1");
        let ended = ended
            .prints("tuned (2 trials")
            .prints("1  X=1\n")
            .prints("5  X=5\n");
        ended.prints("2 parameters that gained nothing measurable");
        let result = project.json(&[]);
        assert_eq!(result["source"], "cache");
        assert_eq!(result["best"], json!({"X": 1, "A": "", "B": 0}));
        assert_eq!(
            result["simplified_from"],
            json!({"X": 1, "A": "-a", "B": 1})
        );
        project.run("apply", &[]).exits(0).prints("X=1, A=, B=0");
        let more = project.json(&["--continue"]);
        assert_eq!(
            (&more["best"], &more["trials"]),
            (&result["best"], &json!(2))
        );
    }
}

#[test]
fn a_parameter_that_changes_no_byte_goes_without_a_run() {
    let runs = |simplify: bool| {
        let project = Project::noisy();
        with_idle_parameters(&project);
        project.edit(
            "A = '-a', B = 1 }]",
            &format!("B = 1 }}]\nsimplify = {simplify}"),
        );
        assert_eq!(project.json(&[])["best"]["B"], i32::from(!simplify));
        project.words("runs")
    };
    assert_eq!(runs(true), runs(false));
}

#[test]
fn a_simpler_design_whose_output_changes_between_runs_does_not_win() {
    let project = Project::new();
    with_idle_parameters(&project);
    let flaky = r#"if [ $x = 1 ] && [ -z "$(cat "$dir/a")" ]; then mkdir ../seen || out=wrong; fi"#;
    project.on_run(flaky);
    let result = project.json(&[]);
    assert_eq!(
        (&result["best"]["X"], &result["best"]["A"]),
        (&json!(1), &json!("-a"))
    );
    assert_eq!(result["failures"], json!({"unrepeatable_output": 1}));
}

#[test]
fn with_estimates_simpler_designs_are_measured_too() {
    let project = Project::new();
    with_idle_parameters(&project);
    project.edit("[run]", "[estimate]\nfile = '{dir}/guess'\n[run]");
    project.on_build(r#"echo "$4" > "$dir/a"; echo $x > "$dir/guess""#);
    project.on_run(r#"[ -n "$(cat "$dir/a")" ] || cost=$((x + 1))"#);
    let result = project.json(&[]);
    assert_eq!(result["best"], json!({"X": 1, "A": "-a", "B": 0}));
    assert_eq!(result["estimate"]["picked_winner"], true);
}

#[test]
fn a_build_that_outlasts_the_time_budget_leaves_the_searchs_winner() {
    let project = Project::new();
    with_idle_parameters(&project);
    project.on_build(&format!(r#"case "$x$3$4" in 50|11-a) ;; *) {HANG};; esac"#));
    let result = project.json(&["--time", "6s"]);
    assert_eq!(result["best"], json!({"X": 1, "A": "-a", "B": 1}));
    assert_eq!(result["failures"], json!({}));
    project.assert_hung_processes_end();
}

#[test]
fn ctrl_c_prints_the_searchs_winner_and_the_next_run_simplifies_it() {
    let project = Project::noisy();
    with_idle_parameters(&project);
    project.on_build(&format!(
        r#"[ "$x$3" != 10 ] || [ -e pids ] || {{ {HANG}; }}"#
    ));
    let command = &mut project.command(&["--jobs", "1", "--json"]);
    let ended = Ended::wait(project.signal_at_hang(command, Signal::INT)).exits(130);
    assert_eq!(ended.json()["best"], json!({"X": 1, "A": "-a", "B": 1}));
    assert_eq!(project.json(&[])["best"], json!({"X": 1, "A": "", "B": 0}));
}
