use serde_json::json;

use crate::project::{Ended, Project, TUNE_FILE};

#[test]
fn the_json_result_has_every_promised_field() {
    let project = Project::new();
    let expected = json!({
        "decision": "tuned", "outcome": "improvement", "estimate": null, "source": "search", "best": {"X": 1}, "design": ["1"],
        "baseline": {"X": 5}, "baseline_metric": 5.0, "best_metric": 1.0,
        "improvement_percent": 80.0, "margin_percent": null, "forgone_percent": null,
        "workloads": [], "limits": [], "trials": 4, "failures": {}, "outputs_compared": true, "warnings": [], "interrupted": false,
    });
    assert_eq!(project.json(&[]), expected);
}

#[test]
fn the_table_gives_winner_baseline_gain_failures_and_commands() {
    let project = Project::noisy();
    project.on_build("[ $x != 3 ] || { echo 'a.c:1: error: no'; echo stop; exit 1; }");
    let table = "
  winner    1  X=1
  baseline  5  X=5
  gain      80.0% ± 0.0% (95% confidence)
  failed    1 × build error, such as X=3
              exit code 1: a.c:1: error: no
  build     ./build.sh 1 .
  run       sh run.sh .
";
    let ended = project
        .tune(&[])
        .exits(0)
        .prints("demo: tuned (4 trials")
        .prints(table);
    ended.tells("[1/4] X=5: 5\n").tells("confirming");
}

#[test]
fn the_baseline_stays_among_equals() {
    let project = Project::noisy();
    project.on_run("cost=7");
    let result = project.json(&[]);
    assert_eq!(result["decision"], "baseline");
    assert_eq!(result["best"], json!({"X": 5}));
    project.tune(&[]).exits(0).prints("the baseline stays");
}

#[test]
fn a_metric_to_maximize_is_shown_the_right_way_round() {
    let project = Project::noisy();
    project.edit("exact = false", "maximize = true");
    project.edit("[5, 3, 1, 4]", "[4, 1, 6]");
    project
        .tune(&[])
        .prints("winner    6  X=6")
        .tells("X=1: 1\n");
    let result = project.json(&[]);
    assert_eq!(result["baseline_metric"], 4.0);
    assert_eq!(result["best_metric"], 6.0);
    assert_eq!(result["improvement_percent"], 50.0);
}

#[test]
fn values_keep_their_type_and_order_and_reach_the_command_whole() {
    let project = Project::new();
    project.script("args.sh", r#"printf '<%s>' "$@" > args; echo 1 > cost"#);
    let text = r#"
        parameters = { Z = [0x10], F = [0.5], B = [true], S = ["a $b"], E = [""] }
        run.command = ["./args.sh", "{Z}", "{F}", "{B}", "{S}", "{E}", "", "{{Z}}"]
        metric = { file = "cost", exact = true }
    "#;
    project.write("tune.toml", text);
    project
        .tune(&["--json"])
        .prints(r#""best":{"Z":16,"F":0.5,"B":true,"S":"a $b","E":""}"#);
    assert_eq!(project.read("args"), "<16><0.5><true><a $b><><{Z}>");
    project
        .tune(&[])
        .prints("./args.sh 16 0.5 true 'a $b' '' '{Z}'");
}

#[test]
fn without_a_metric_the_wall_time_of_the_run_counts() {
    let project = Project::new();
    project.write(
        "tune.toml",
        "parameters.T = [0.05]\nrun.command = ['sleep', '{T}']",
    );
    assert!(project.json(&[])["baseline_metric"].as_f64().unwrap() >= 0.05);
}

#[test]
fn a_design_that_breaks_a_constraint_costs_no_trial() {
    let project = Project::new();
    project.edit("inputs", "constraints = ['2 <= X <= 5']\ninputs");
    assert_eq!(project.json(&[])["best"]["X"], 3);
    assert_eq!(project.words("builds"), ["3", "4", "5"]);
}

#[test]
fn flags_overrule_the_search_section_and_a_seed_fixes_the_order() {
    let tried = |flags: &[&str]| {
        let project = Project::new();
        project.edit("[5, 3, 1, 4]", &format!("{:?}", Vec::from_iter(1..100)));
        project.edit(
            "[check]",
            "[search]\nstrategy = 'random'\ntrials = 5\nseed = 7\n[check]",
        );
        project.json(&[flags, &["--jobs", "1"]].concat());
        project.read("builds")
    };
    assert_eq!(tried(&[]).lines().count(), 5);
    assert_eq!(tried(&[]), tried(&["--seed", "7"]));
    assert_ne!(tried(&[]), tried(&["--seed", "8"]));
    assert_eq!(
        tried(&["--strategy", "exhaustive", "--trials", "3"]),
        "1\n2\n3\n"
    );
}

#[test]
fn a_time_budget_ends_the_search_without_blaming_anyone() {
    let project = Project::new();
    project.on_build("[ $x = 5 ] || sleep 120");
    let result = project.json(&["--time", "300ms"]);
    assert_eq!(result["trials"], 1);
    assert_eq!(result["failures"], json!({}));
}

#[test]
fn a_file_means_the_same_however_an_editor_saved_it() {
    let windows = format!("\u{feff}{}", TUNE_FILE.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let project = Project::new();
    project.json(&[]);
    for bytes in [
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        project.write("tune.toml", bytes);
        assert_eq!(project.json(&[])["source"], "cache");
    }
}

#[test]
fn readers_that_go_away_do_not_stop_the_search() {
    let project = Project::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ended::of(
        project
            .command(&[])
            .stdout(writer.try_clone().unwrap())
            .stderr(writer),
    )
    .exits(0);
    assert_eq!(project.json(&[])["source"], "cache");
}

#[test]
fn the_version_is_printed() {
    let mut command = Project::new().program(env!("CARGO_BIN_EXE_tunewright"));
    let ended = Ended::of(command.current_dir("/").arg("--version")).exits(0);
    assert_eq!(
        ended.stdout,
        format!("tunewright {}\n", env!("CARGO_PKG_VERSION"))
    );
}
