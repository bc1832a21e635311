//! `start` and `target` in `[search]`.

use serde_json::json;

use crate::project::Project;

const ONE_JOB: [&str; 2] = ["--jobs", "1"];

fn searching(project: Project, lines: &str) -> Project {
    let section = format!("[search]\nstrategy = 'exhaustive'\n{lines}\n\n[check]");
    project.edit("[check]", &section);
    project
}

#[test]
fn known_designs_come_first_and_a_new_one_is_tried_after_a_stored_search() {
    let project = searching(Project::new(), "trials = 2\nstart = [{ X = 4 }]");
    assert_eq!(project.json(&[])["best"]["X"], 4);
    assert_eq!(project.json(&[])["source"], "cache");
    project.edit("{ X = 4 }", "{ X = 4 }, { X = 1 }");
    let result = project.json(&[]);
    assert_eq!(
        (&result["best"]["X"], &result["trials"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(project.json(&[])["source"], "cache");
}

#[test]
fn a_search_that_stopped_at_its_target_carries_on_without_it() {
    for project in [Project::new(), Project::noisy()] {
        let project = searching(project, "target = 3.5");
        let ended = project.tune(&ONE_JOB).exits(0).prints("X=3");
        ended.prints("3.500, reached, so the search ended early");
        assert_eq!(project.words("builds"), ["3", "5"]);
        assert_eq!(project.json(&[])["source"], "cache");
        project.edit("target = 3.5", "target = 0");
        let result = project.json(&[]);
        assert_eq!(
            (&result["best"]["X"], &result["trials"]),
            (&json!(1), &json!(2))
        );
        assert_eq!(result["reached_target"], false);
    }
}

#[test]
fn a_target_that_is_maximised_is_a_floor() {
    let project = searching(Project::new(), "target = 7");
    project.edit("exact = true", "exact = true\nmaximize = true");
    project.on_run("cost=$((10 - x))");
    let result = project.json(&ONE_JOB);
    assert_eq!(
        (&result["best"]["X"], &result["reached_target"]),
        (&json!(3), &json!(true))
    );
}

#[test]
fn wall_time_takes_a_duration_and_the_baseline_may_meet_it() {
    let project = searching(Project::new(), "target = '10 min'");
    let metric = "[metric]\nfile = \"{dir}/metrics.json\"\nkey = \"cost.total\"\nexact = true";
    project.edit(metric, "");
    let result = project.json(&[]);
    assert_eq!(
        (&result["decision"], &result["trials"]),
        (&json!("baseline"), &json!(1))
    );
}

#[test]
fn with_estimates_it_is_a_measurement_that_meets_the_target() {
    let project = searching(Project::new(), "target = 2");
    project.edit("[run]", "[estimate]\nfile = '{dir}/guess'\n[run]");
    project.on_build(r#"echo 0.$x > "$dir/guess""#);
    assert_eq!(project.json(&ONE_JOB)["best"]["X"], 1);
    assert_eq!(project.words("builds"), ["1", "3", "5"]);
}

#[test]
fn with_estimates_a_known_design_is_measured_whatever_its_estimate() {
    let project = searching(Project::new(), "start = [{ X = 1 }]");
    project.edit(
        "[run]",
        "[estimate]\nfile = '{dir}/guess'\nshortlist = 1\n[run]",
    );
    project.on_build(r#"echo -$x > "$dir/guess""#);
    assert_eq!(project.json(&[])["best"]["X"], 1);
}

#[test]
fn a_mistake_is_shown_with_its_line_and_its_cure() {
    for (line, problem, cure) in [
        ("start = { X = 1 }", "needs a list", "write start = ["),
        ("start = [1]", "needs parameters", "start = [{ X = ... }]"),
        ("start = [{ x = 1 }]", "`x` is not a parameter", "`X`"),
        ("start = [{ X = 2 }]", "`2` is not a value", "`5`, `3`"),
        (
            "start = [{ X = 4 }]",
            "breaks a constraint",
            "change a value",
        ),
        (
            "target = '250ms'",
            "cannot be '250ms'",
            "a number with no quotes",
        ),
        ("target = nan", "cannot be nan", "a finite number"),
        ("simplify = 'no'", "needs a truth value", "true or false"),
    ] {
        let project = searching(Project::new(), line);
        project.edit(
            "\n\n[parameters]",
            "\nconstraints = ['X != 4']\n[parameters]",
        );
        let ended = project.tune(&[]).exits(2).tells("tune.toml:20:");
        ended.tells(problem).tells(cure);
    }
}
