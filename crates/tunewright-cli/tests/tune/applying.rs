use serde_json::{Value, json};

use crate::compiler::POINTS;
use crate::project::Project;

fn apply(project: &Project, design: Value) -> Value {
    project.write("design.json", design.to_string());
    let flags = ["--design", "my projéct/design.json", "--json"];
    project.run("apply", &flags).exits(0).json()
}

#[test]
fn the_winner_is_saved_and_built() {
    let project = Project::tree();
    project
        .run("apply", &[])
        .exits(0)
        .tells("no winner is stored")
        .prints("fusion=keep");
    project.json(&["--save-design", "my projéct/saved.json"]);
    let saved: Value = serde_json::from_str(&project.read("saved.json")).unwrap();
    assert_eq!(
        saved,
        json!({"design": ["fuse", "w8", "b"], "points": ["fusion", "width", "order"]})
    );
    assert_eq!(project.run("apply", &[]).exits(0).stderr, "");
    assert_eq!(project.read("tuned/metrics.json"), "{\"cost\": 2}\n");
    assert_eq!(apply(&project, saved)["misfit"], Value::Null);
}

#[test]
fn a_design_that_no_longer_fits_is_followed_up_to_its_depth() {
    let strict = format!("case $rest in *w9*) exit 1;; esac\n{POINTS}");
    for (points, design, depth, reason) in [
        (
            POINTS,
            json!(["fuse", "w9", "b"]),
            1,
            "`width` has no plan w9",
        ),
        (
            &strict,
            json!(["fuse", "w9", "b"]),
            1,
            "`width` has no plan w9",
        ),
        (
            POINTS,
            json!({"design": ["fuse", "w8", "b"], "points": ["fusion", "tile"]}),
            1,
            "made for `tile`",
        ),
        (POINTS, json!(["fuse"]), 1, "ends before `width`"),
        (
            POINTS,
            json!(["fuse", "w4", "a", "x"]),
            3,
            "no further point",
        ),
    ] {
        let project = Project::tree();
        project.compiler(points, "");
        let result = apply(&project, design);
        assert_eq!(
            (&result["design"], &result["misfit"]["depth"]),
            (&json!(["fuse", "w4", "a"]), &json!(depth))
        );
        assert!(
            result["misfit"]["reason"]
                .as_str()
                .unwrap()
                .contains(reason),
            "{result}"
        );
        assert_eq!(project.read("tuned/metrics.json"), "{\"cost\": 8}\n");
    }
}

#[test]
fn a_design_that_fails_or_cannot_be_read_is_an_error() {
    let project = Project::tree();
    project.compiler(
        POINTS,
        "[ $design != keep-0 ] || { echo out of registers; exit 1; }",
    );
    for (design, code, cause) in [
        ("[\"keep\", 0]", 1, "out of registers"),
        ("[", 2, "not JSON"),
        ("[1.5]", 2, "list of plan ids"),
    ] {
        project.write("design.json", design);
        project
            .run("apply", &["--design", "my projéct/design.json"])
            .exits(code)
            .tells(cause);
    }
}

#[test]
fn parameters_are_applied_within_their_constraints() {
    let project = Project::new();
    project.edit("[parameters]", "constraints = ['X != 4']\n[parameters]");
    project.json(&[]);
    project.run("apply", &["--dir", "my projéct/a/b"]).exits(0);
    assert_eq!(project.read("a/b/x"), "1\n");
    for (design, reason) in [
        (json!(["4"]), "4 for `X` breaks a constraint"),
        (json!([3]), r#"has the plan "3", a string"#),
    ] {
        let applied = apply(&project, design);
        assert_eq!(applied["config"], json!({"X": 5}));
        assert!(
            applied["misfit"]["reason"]
                .as_str()
                .unwrap()
                .contains(reason)
        );
    }
}
