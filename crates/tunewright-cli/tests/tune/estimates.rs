use serde_json::json;

use crate::compiler::{DESIGNS, POINTS};
use crate::project::Project;

const METRIC: &str = "[metric]\nfile = \"{dir}/metrics.json\"\nkey = \"cost\"\nexact = true";

/// The estimate is `$guess`, which `lines` may change from the true cost.
fn screened(lines: &str) -> Project {
    let write = r#"echo "{\"cycles\": $guess}" > "$dir/estimate.json""#;
    let project = Project::tree_that_runs(&format!("guess=$cost\n{lines}\n{write}"));
    let section = "[estimate]\nfile = '{dir}/estimate.json'\nkey = 'cycles'\nshortlist = 2\n[run]";
    project.edit("[run]", section);
    project
}

#[test]
fn estimates_screen_and_only_the_best_few_are_measured() {
    let project = screened("");
    let result = project.json(&[]);
    assert_eq!(project.words("runs"), ["10", "2", "4"]);
    assert_eq!(project.words("builds"), DESIGNS);
    let expected = json!({
        "picked_winner": true, "pick": ["fuse", "w8", "b"], "pick_estimate": 2.0, "winner_estimate": 2.0,
        "baseline_estimate": 10.0, "winner_rank": 1, "estimated": 6, "measured": 3,
    });
    assert_eq!(result["estimate"], expected);
    assert_eq!(project.json(&[])["estimate"], expected);
}

#[test]
fn measurement_overrules_an_estimate() {
    let project = screened("[ $design != keep-0 ] || guess=1");
    project.edit("exact = true", "");
    project
        .tune(&[])
        .exits(0)
        .prints("picked unroll=0, and put the winner in place 2");
    let result = project.json(&[]);
    assert_eq!(
        (&result["best_metric"], &result["estimate"]["picked_winner"]),
        (&json!(2.0), &json!(false))
    );

    let misled = screened("guess=-$cost").json(&[]);
    assert_eq!(
        (&misled["decision"], &misled["outcome"]),
        (&json!("baseline"), &json!("regression"))
    );
}

#[test]
fn a_shortlisted_design_that_fails_gives_its_place_to_the_next() {
    let project = screened("");
    project.on_run("[ $x != 2 ] || exit 1");
    assert_eq!(project.json(&[])["best_metric"], 4.0);
    assert_eq!(project.words("runs"), ["10", "2", "4", "8"]);
}

#[test]
fn the_first_path_that_exists_counts_and_a_missing_stale_or_infinite_value_loses() {
    let project = Project::tree();
    project.edit(
        METRIC,
        "[estimate]\nfile = ['store.json', '{dir}/metrics.json']\nkey = 'cost'",
    );
    project.write("store.json", r#"{"cost": 0}"#);
    let lines = r#"case $design in
        fuse-w8-b) exit;; fuse-w8-a) cost=-Infinity;; fuse-w4-a) cost='"nan"';;
        keep-0) echo '{"cost": 3}' > store.json;;
    esac"#;
    project.compiler(POINTS, lines);
    let result = project.json(&[]);
    assert_eq!(
        (&result["design"], &result["best_metric"]),
        (&json!(["keep", 0]), &json!(3.0))
    );
    assert_eq!(result["failures"], json!({"no_metric": 3}));
    assert_eq!(project.words("builds"), DESIGNS);
}

#[test]
fn parameters_are_screened_too_and_an_estimate_outside_dir_is_never_stale() {
    let project = Project::new();
    project.edit("[run]", "[estimate]\nfile = 'guess'\nshortlist = 1\n[run]");
    project.on_build("[ $x = 1 ] || echo $x > guess");
    let result = project.json(&["--jobs", "4"]);
    assert_eq!(
        (&result["best"]["X"], &result["failures"]),
        (&json!(3), &json!({"no_metric": 1}))
    );
    assert!(!project.words("runs").contains(&"4".to_owned()));
}

#[test]
fn an_estimate_that_could_screen_nothing_is_refused() {
    let project = Project::tree();
    project.edit("[metric]", "[estimate]\nfile = '{dir}/e'\n[metric]");
    project.tune(&[]).exits(2).tells("add [run]");
}
