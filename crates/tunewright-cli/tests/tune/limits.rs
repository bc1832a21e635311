//! `[[limits]]` and `[[workloads]]`.

use serde_json::json;

use crate::direct::{project, running};
use crate::project::Project;

/// The cost is X, and the product has 100 bytes for X=5 and 10 more for each step below.
pub const SIZED: &str = r#"[build]
command = ["sh", "-c", "head -c $((150 - 10 * {X})) /dev/zero > '{dir}/a'; echo {X} > '{dir}/x'"]
[run]
command = ["cat", "{dir}/x"]
[metric]
exact = true
[[limits]]
size_of = "{dir}/a"
at_most = "120%"
"#;

/// X=1 is best on the small workload and X=3 on the large. X=4 is wrong on the large.
pub const WORKLOADS: &str = r#"[run]
command = ["./run.sh", "{X}", "{workload.size}"]
[metric]
pattern = 'cost (\S+)'
exact = true
[check]
stdout = true
[[workloads]]
size = 10
[[workloads]]
size = 1000
weight = 2
"#;

pub const BY_SIZE: &str = r#"case $1-$2 in
    5-10) c=8;; 3-10) c=8;; 1-10) c=1;; 4-10) c=1;; 5-*) c=64;; 3-*) c=8;; 1-*) c=27;; 4-*) c=1;; esac
    echo cost $c; test $1-$2 = 4-1000 || echo sum $2"#;

fn on_workloads() -> Project {
    let project = project(WORKLOADS);
    project.script("run.sh", BY_SIZE);
    project
}

#[test]
fn the_best_within_the_limit_wins_and_the_report_plots_it() {
    for exact in ["exact = true", "exact = false"] {
        let project = project(&SIZED.replace("exact = true", exact));
        let result = project.json(&[]);
        assert_eq!(
            (&result["best"]["X"], &result["failures"]),
            (&json!(3), &json!({"beyond_limit": 1}))
        );
        let limit = json!({"name": "size of {dir}/a", "best": 120.0, "baseline": 100.0, "at_least": null, "at_most": 120.0});
        assert_eq!(result["limits"], json!([limit]));
        project
            .tune(&[])
            .prints("is 120 B (the baseline's 100 B, at most 120 B)");

        let page = project.path("report.html");
        project
            .run("report", &["-o", page.to_str().unwrap()])
            .exits(0);
        assert_eq!(project.read("report.html").matches("m-3 -3l6 6").count(), 1);

        project.edit(r#""120%""#, r#""0.11 kB""#);
        assert_eq!(project.json(&[])["best"]["X"], 4);
    }
}

#[test]
fn a_baseline_beyond_a_limit_gives_way_to_a_slower_candidate() {
    for exact in ["exact = true", "exact = false"] {
        let project = project(&SIZED.replace("exact = true", exact).replace("120%", "90%"));
        project.edit("[5, 3, 1, 4]", "[1, 5, 3, 4]");
        let result = project.json(&[]);
        assert_eq!(
            (&result["best"]["X"], &result["baseline_metric"]),
            (&json!(3), &json!(1.0))
        );
        assert_eq!(result["decision"], "tuned");

        project.edit("90%", "10%");
        project
            .tune(&[])
            .exits(1)
            .tells("no candidate keeps the limits");
    }
}

#[test]
fn a_size_outside_the_candidates_folder_is_never_anothers() {
    let shared = SIZED.replace("{dir}/a", "a");
    let project = project(&shared);
    project.write("a", "mine");
    project.tune(&[]).exits(1).tells("have it write into {dir}");
    assert_eq!(project.read("a"), "mine");

    project.write(
        "tune.toml",
        project.read("tune.toml").replace("{dir}/x", "x"),
    );
    assert_eq!(project.json(&[])["best"]["X"], 3);
    assert_eq!(project.read("a"), "mine");

    let rest = "[metric]\nexact = true\n[[limits]]\nsize_of = 'out'\nat_most = '100%'";
    let project = running("echo $1; [ $1 = 1 ] || echo a > out", rest);
    assert_eq!(project.json(&[])["best"]["X"], 3);
}

#[test]
fn a_key_or_a_pattern_can_name_the_workload() {
    let script =
        r#"echo "{\"b\": [{\"n\": \"a+\", \"t\": $1}, {\"n\": \"b\", \"t\": $((9 * $1))}]}""#;
    for source in [
        "key = 'b[n={workload.n}].t'",
        r#"pattern = '"{workload.n}", "t": (\d+)'"#,
    ] {
        let rest = format!(
            "[metric]\n{source}\nexact = true\n[[workloads]]\nn = 'a+'\n[[workloads]]\nn = 'b'"
        );
        assert_eq!(running(script, &rest).json(&[])["best_metric"], 3.0);
    }
}

#[test]
fn one_stray_value_neither_breaks_nor_keeps_a_noisy_limit() {
    // The second run of X=3 strays above the limit, and that of X=1 below it.
    let script = r#"echo $1 >> runs; heat=$(($1 == 1 ? 9 : 1))
        test $(grep -c $1 runs) = 2 && test $1 != 5 && heat=$((10 - heat))
        echo cost $1 heat $heat"#;
    let rest = "[metric]\npattern = 'cost (\\S+)'\nexact = true\n[[limits]]\npattern = 'heat (\\S+)'\nexact = false\nat_most = 5";
    assert_eq!(running(script, rest).json(&[])["best"]["X"], 3);
}

#[test]
fn memory_can_be_limited() {
    let script = "dd if=/dev/zero of=/dev/null bs=$(($1 == 1 ? 90 : 30))M count=1; echo $1";
    let rest = "[metric]\nexact = true\n[[limits]]\nmeasure = 'peak_memory'\nat_most = '150%'";
    assert_eq!(running(script, rest).json(&[])["best"]["X"], 3);
}

#[test]
fn the_winner_has_the_best_weighted_mean_and_is_right_on_every_workload() {
    let project = on_workloads();
    let result = project.json(&[]);
    assert_eq!(
        (&result["best"]["X"], &result["best_metric"]),
        (&json!(3), &json!(8.0))
    );
    assert_eq!(
        (&result["baseline_metric"], &result["failures"]),
        (&json!(32.0), &json!({"wrong_output": 1}))
    );
    let gains = result["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["improvement_percent"].clone());
    assert_eq!(Vec::from_iter(gains), [0.0, 87.5]);
    let ended = project.tune(&[]).prints("size=1000  87.5%  8, from 64");
    ended
        .prints("on size=1000, standard output")
        .prints("./run.sh 3 10\n");

    project.edit("weight = 2", "weight = 1");
    assert_eq!(project.json(&[])["best"]["X"], 1);
}

#[test]
fn a_workloads_files_count_for_the_winner_and_go_into_a_bundle() {
    let workloads =
        "[[workloads]]\nfile = 'a'\nflags = []\n[[workloads]]\nfile = 'b'\nflags = ['2', '3']";
    let run = "[run]\ncommand = ['./run.sh', '{X}', '{workload.flags}']\nstdin = '{workload.file}'";
    let project = project(&format!("{run}\n[metric]\nexact = true\n{workloads}"));
    project.script(
        "run.sh",
        "read n; echo $((n * $1 * ${2:-1} * ${3:-1})); echo n=$n >&2",
    );
    project.write("a", "6\n");
    project.write("b", "1\n");
    assert_eq!(project.json(&[])["best_metric"], 6.0);
    project.write("b", "4\n");
    assert_eq!(project.json(&[])["best_metric"], 12.0);
    project
        .run(
            "bundle",
            &["--out", project.path("bundle").to_str().unwrap()],
        )
        .exits(0);
    assert_eq!(project.read("bundle/log.txt"), "n=6\nn=4\n");
}

#[test]
fn a_mistake_is_shown_with_its_line_and_its_cure() {
    for (rest, line, cure) in [
        ("[limits]\nsize_of = 'a'", 5, "two brackets"),
        ("[[limits]]\nsize_of = 'a'", 5, "add at_most"),
        ("[[limits]]\nat_most = 1", 5, "add size_of"),
        ("[[limits]]\nsize_of = 'a'\nat_most = '+10%'", 7, "\"110%\""),
        (
            "[[limits]]\nsize_of = 'a'\nat_most = '2 s'",
            7,
            "a size such as",
        ),
        (
            "[[limits]]\nsize_of = 'a'\nat_most = 1\nat_least = 2",
            7,
            "swap them",
        ),
        (
            "[[workloads]]\nn = 1\n[[workloads]]\nm = 1",
            5,
            "the same keys",
        ),
        ("[[workloads]]\nn = 1\nweight = 0", 7, "raise it"),
        ("[[workloads]]\nn = 1", 5, "write {workload.n}"),
        (
            "[[workloads]]\nn = 1\n[build]\ncommand = ['cc', '{workload.n}']",
            8,
            "not known before [run]",
        ),
    ] {
        let ended = running("", rest).tune(&[]).exits(2);
        ended.tells(&format!("tune.toml:{line}:")).tells(cure);
    }
}
