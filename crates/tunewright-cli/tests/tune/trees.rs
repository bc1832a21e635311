use rustix::process::Signal;
use serde_json::json;

use crate::compiler::{DESIGNS, POINTS};
use crate::project::{Ended, HANG, Project};

#[test]
fn every_strategy_searches_a_tree_and_compiles_no_design_twice() {
    for strategy in [
        "auto",
        "exhaustive",
        "random",
        "greedy",
        "mcts",
        "model",
        "sequential",
        "downsampled",
    ] {
        let project = Project::tree();
        let result = project.json(&["--strategy", strategy, "--jobs", "3"]);
        assert_eq!(result["design"], json!(["fuse", "w8", "b"]), "{strategy}");
        let mut builds = project.words("builds");
        assert_eq!(result["trials"], builds.len());
        builds.dedup();
        assert_eq!(result["trials"], builds.len(), "{strategy}");
        if !["sequential", "downsampled"].contains(&strategy) {
            assert_eq!(builds, DESIGNS, "{strategy}");
        }
    }
}

#[test]
fn a_stored_winner_is_served_with_no_build() {
    let project = Project::tree();
    let first = project.json(&[]);
    assert_eq!(
        first["best"],
        json!({"fusion": "fuse", "width": "w8", "order": "b"})
    );
    assert_eq!(first["baseline"], json!({"fusion": "keep", "unroll": 1}));
    let second = project.json(&[]);
    assert_eq!(
        (&second["source"], &second["design"]),
        (&json!("cache"), &first["design"])
    );
    assert_eq!(project.words("builds"), DESIGNS);
}

#[test]
fn a_tree_too_large_to_list_keeps_the_budget_and_a_repeated_name_loses_nothing() {
    let project = Project::tree();
    let points =
        "cost=99; for i in $(seq 30); do point loop '0, 1, 2' 0; cost=$((cost - plan)); done";
    project.compiler(points, "");
    let result = project.json(&["--trials", "7"]);
    assert_eq!(
        (&result["trials"], project.words("builds").len()),
        (&json!(7), 7)
    );
    assert_eq!(result["best"].as_object().unwrap().len(), 30);
    assert_eq!(result["best"]["loop #30"], result["design"][29]);
}

#[test]
fn the_search_ends_as_an_improvement_a_regression_or_no_change() {
    for (others, outcome, design) in [
        ("cost=9", "improvement", json!(["fuse", "w4", "a"])),
        ("cost=10", "no_change", json!(["keep", 1])),
        ("cost=11", "regression", json!(["keep", 1])),
        ("exit 1", "regression", json!(["keep", 1])),
    ] {
        let project = Project::tree();
        project.compiler(POINTS, &format!("[ $design = keep-1 ] || {others}"));
        let result = project.json(&[]);
        assert_eq!(
            (&result["outcome"], &result["design"]),
            (&json!(outcome), &design)
        );
    }
}

#[test]
fn designs_that_build_the_same_bytes_are_measured_once() {
    let project = Project::tree_that_runs("");
    assert_eq!(project.json(&[])["trials"], 8);
    assert_eq!(project.words("runs"), ["10", "11", "12", "2", "4", "8"]);
}

#[test]
fn a_named_product_decides_what_is_the_same_and_a_twin_never_outlives_its_original() {
    let project = Project::tree_that_runs(r#"echo $design > "$dir/log"; [ $cost != 4 ] || cost=2"#);
    project.edit(
        "[run]",
        "product = '{dir}/x'\n[check]\nfile = '{dir}/out'\n[run]",
    );
    project.on_run("[ $x != 2 ] || [ $(grep -cx 2 runs) = 1 ] || out=changed");
    assert_eq!(project.json(&[])["best_metric"], 8.0);
    assert_eq!(
        project.read("runs").lines().filter(|x| *x == "12").count(),
        1
    );
}

#[test]
fn the_same_bytes_run_with_other_arguments_are_another_candidate() {
    let project = Project::new();
    project.edit(r#""run.sh", "{dir}""#, r#""run.sh", "{dir}", "{X}""#);
    project.on_build(r#"echo 7 > "$dir/x""#);
    project.on_run("cost=$2");
    assert_eq!(project.json(&[])["best"]["X"], 1);
}

#[test]
fn a_compiler_whose_points_change_is_detected_and_nothing_of_it_is_kept() {
    let project = Project::tree();
    project.compiler(
        "point first '0' 0; point \"$(cat mood)$$\" '0, 1' 0; cost=1",
        "",
    );
    project.write("mood", "");
    project
        .tune(&[])
        .exits(1)
        .tells("change between identical runs: at depth 1");
    let ended = project.tune(&[]).exits(1);
    assert!(!ended.stderr.contains("resuming"), "{}", ended.stderr);
}

#[test]
fn a_build_that_fails_or_strays_is_a_failed_trial() {
    let project = Project::tree();
    let lines = r#"case $rest in keep,0,) exit 1;; fuse,w16,) rest=fuse,;; fuse,w4,b,) echo '{' >> "$TUNEWRIGHT_TRACE";; esac"#;
    project.compiler(&format!("{lines}\n{POINTS}"), "");
    let ended = project.tune(&["--json"]).exits(0);
    let ended = ended.tells("at depth 1 (`width`) it took w4, and the design says w16");
    let result = ended.tells("line 1 of the trace is not JSON").json();
    assert_eq!(
        (&result["failures"], &result["best_metric"]),
        (&json!({"build_error": 3}), &json!(2.0))
    );
}

#[test]
fn a_bad_trace_of_the_baseline_is_explained() {
    for (point, flaw) in [
        ("point p '1, 1' 1", "lists the plan 1 twice"),
        (
            "point p '\"1\"' 1",
            "has chosen 1, which is not one of its plans",
        ),
        ("point p '1, -1' 1", "neither a string nor a whole number"),
        (
            "echo '{\"point\": \"p\"}' > \"$TUNEWRIGHT_TRACE\"",
            "missing field `plans`",
        ),
    ] {
        let project = Project::tree();
        project.compiler(point, "cost=1");
        project
            .tune(&[])
            .exits(1)
            .tells("the baseline failed")
            .tells(flaw);
    }
}

#[test]
fn a_compiler_with_no_points_keeps_its_baseline_and_says_why() {
    let project = Project::tree();
    project.compiler("cost=1", "");
    let result = project
        .tune(&["--json"])
        .exits(0)
        .tells("nothing to choose")
        .json();
    assert_eq!(
        (&result["outcome"], &result["design"]),
        (&json!("no_change"), &json!([]))
    );
}

#[test]
fn a_killed_search_resumes_and_a_finished_one_continues() {
    let project = Project::tree();
    project.compiler(
        POINTS,
        &format!("if [ $(wc -l < builds) = 4 ]; then {HANG}; fi"),
    );
    let flags = ["--jobs", "1", "--trials", "6"];
    Ended::wait(project.signal_at_hang(&mut project.command(&flags), Signal::KILL));
    assert_eq!(project.json(&flags)["trials"], 3);
    let result = project.json(&["--continue"]);
    assert_eq!(
        (&result["trials"], &result["best_metric"]),
        (&json!(2), &json!(2.0))
    );
    let mut builds = project.words("builds");
    // The build that was killed, and the baseline of the continuation.
    assert_eq!(builds.len(), DESIGNS.len() + 2);
    builds.dedup();
    assert_eq!(builds, DESIGNS);
}

#[test]
fn an_earlier_winner_is_tried_first_and_costs_nothing_if_it_no_longer_fits() {
    let project = Project::tree();
    project.json(&[]);
    project.compiler(POINTS, "# edited");
    assert_eq!(project.json(&["--trials", "2"])["best_metric"], 2.0);
    project.compiler(&POINTS.replace("w8", "w9"), "");
    let result = project.json(&[]);
    assert_eq!(
        (&result["trials"], &result["failures"]),
        (&json!(8), &json!({}))
    );
}

#[test]
fn the_compilers_own_order_gives_the_first_trials() {
    let project = Project::tree();
    project.compiler(
        r#"point tile "$(seq -s, 0 50)" 0 ', "order": [31, 0, 7, 19]'; cost=1"#,
        "",
    );
    project.json(&["--trials", "4", "--jobs", "1"]);
    assert_eq!(project.read("builds"), "0\n31\n7\n19\n");
}

#[test]
fn a_noisy_tree_races_whether_its_build_is_apart_in_place_or_the_only_command() {
    let apart = Project::tree_that_runs("");
    let in_place = Project::tree_that_runs("");
    in_place.edit(r#""cc.sh", "{dir}""#, r#""cc.sh", ".""#);
    in_place.write("run.sh", in_place.read("run.sh").replace("$dir/x", "x"));
    for project in [apart, in_place, Project::tree()] {
        project.edit("exact = true", "");
        assert_eq!(project.json(&[])["design"], json!(["fuse", "w8", "b"]));
    }
}

#[test]
fn with_parameters_a_compiler_is_given_no_design() {
    let project = Project::new();
    project.on_build(
        r#"[ -z "$TUNEWRIGHT_DESIGN$TUNEWRIGHT_TRACE" ] && [ "$TUNEWRIGHT_DIR" = "$dir" ]"#,
    );
    Ended::of(project.command(&[]).env("TUNEWRIGHT_TRACE", "outer")).exits(0);
}
