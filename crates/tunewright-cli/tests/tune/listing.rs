use serde_json::{Value, json};

use crate::compiler::{DESIGNS, POINTS};
use crate::project::Project;

fn designs(tree: &Value) -> Vec<String> {
    let below = |plan: &Value| {
        let id = plan["id"].to_string().replace('"', "");
        match &plan["next"] {
            Value::Null => vec![id],
            next => designs(next)
                .iter()
                .map(|rest| format!("{id}-{rest}"))
                .collect(),
        }
    };
    let mut designs: Vec<String> = tree["plans"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(below)
        .collect();
    designs.sort();
    designs
}

#[test]
fn a_tree_is_listed_with_one_run_for_each_design_and_nothing_is_measured() {
    let project = Project::tree_that_runs(
        r#"[ -n "$TUNEWRIGHT_ENUMERATE" ] || exit 9; [ $design != keep-0 ] || exit 3"#,
    );
    let result = project.run("space", &["--json"]).exits(0).json();
    assert_eq!(result["designs"], 8);
    assert_eq!(designs(&result["tree"]), DESIGNS);
    assert_eq!(project.words("builds"), DESIGNS);
    assert!(!project.path("runs").exists() && !project.cache().exists());
    let listed = project
        .run("space", &[])
        .exits(0)
        .prints("demo: 8 designs\n  fusion = fuse: join the loops\n    width = w4 (default)\n");
    listed.prints(
        "  fusion = keep (default): no change\n    unroll = 0 [build error: exit code 3]\n",
    );
}

#[test]
fn no_more_builds_run_at_once_than_asked() {
    let project = Project::tree();
    project.compiler(
        POINTS,
        "touch on-$$; ls on-* | wc -l >> crowd; sleep 0.05; rm on-$$",
    );
    project.run("space", &["--jobs", "2"]).exits(0);
    assert!(
        project
            .words("crowd")
            .iter()
            .all(|crowd| crowd == "1" || crowd == "2")
    );
}

#[test]
fn parameters_are_listed_without_a_build() {
    let project = Project::new();
    project.edit(
        "[parameters]",
        "constraints = ['X > Y']\n[parameters]\nY = [1, 3]",
    );
    let result = project.run("space", &["--json"]).exits(0).json();
    assert_eq!(result["designs"], 5);
    assert_eq!(
        designs(&result["tree"]),
        ["1-3", "1-4", "1-5", "3-4", "3-5"]
    );
    project
        .run("space", &["--limit", "4"])
        .exits(1)
        .tells("more than 4 designs");
    assert!(!project.path("builds").exists());
}

#[test]
fn a_huge_tree_is_refused_after_few_builds_and_a_deep_thin_one_is_not() {
    let project = Project::tree();
    project.compiler("for i in $(seq 12); do point p$i '0, 1, 2, 3' 0; done", "");
    let ended = project
        .run("space", &["--jobs", "1"])
        .exits(1)
        .tells("more than 10000 designs");
    ended.tells("random, greedy, sequential, downsampled, mcts, model");
    assert!(project.words("builds").len() < 30);

    project.compiler(
        "for i in $(seq 40); do point p$i '0, 1' 0; [ $plan = 0 ] || break; done",
        "",
    );
    assert_eq!(
        project.run("space", &["--json"]).exits(0).json()["designs"],
        41
    );
}

#[test]
fn one_run_may_report_whole_subtrees_and_what_it_leaves_out_is_run() {
    let project = Project::tree();
    let forks = r#"[ -z "$TUNEWRIGHT_FORK" ] || [ $design != keep-1 ] || cat >> "$TUNEWRIGHT_TRACE" <<END
{"end": ["keep", 0]}
{"after": ["fuse"], "point": "width", "plans": ["w4", "w8", "w16"], "chosen": "w4"}
{"after": ["fuse", "w8"], "point": "order", "plans": ["a", "b"], "chosen": "a"}
{"end": ["fuse", "w8", "b"]}
{"end": ["fuse", "w8", "a"]}
END"#;
    project.compiler(POINTS, forks);
    let result = project.run("space", &["--json"]).exits(0).json();
    assert_eq!(
        (designs(&result["tree"]), &result["runs"]),
        (DESIGNS.map(String::from).into(), &json!(5))
    );
}

#[test]
fn a_compiler_that_is_broken_or_unstable_is_named_as_the_cause() {
    for (points, cause) in [
        ("echo no licence; exit 1", "no licence"),
        (
            "point p$$ '0, 1' 0",
            "change between identical runs: at depth 0",
        ),
        (
            "rest=; point p '0, 1' 0",
            "took 0, and TUNEWRIGHT_DESIGN says 1",
        ),
    ] {
        let project = Project::tree();
        project.compiler(points, "");
        project.run("space", &[]).exits(1).tells(cause);
    }
}
