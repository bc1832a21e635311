//! Machines that differ, and the finals on one of them.

use super::Lab;

const SLOW_A: &str = "[ $MACHINE = a ] && cost=$((x * 64))";

#[test]
fn each_value_counts_relative_to_its_own_machines_baseline() {
    let lab = Lab::new(&["a", "b"]);
    lab.on_run(SLOW_A);
    let ended = lab
        .tune(&[])
        .exits(0)
        .tells("cannot be trusted: a 1280, b 20");
    assert_eq!(ended.json()["best_metric"], 64.0);
    let (before_the_trials, _) = ended.stderr.split_once("/20] X=").unwrap();
    assert!(before_the_trials.contains("cannot be trusted"));
    for trial in lab.record()["finding"]["trials"].as_array().unwrap() {
        let x = trial["choice"]["config"]["X"].as_f64().unwrap();
        assert_eq!(trial["samples"][0], x * 64.0);
    }
    let runs = lab.runs();
    let opening: Vec<_> = runs.iter().take_while(|(_, x)| *x == 20).collect();
    assert!(
        ["a", "b"]
            .iter()
            .all(|name| opening.iter().any(|(on, _)| on == name))
    );
}

#[test]
fn the_warning_begins_at_half_or_where_the_file_says() {
    for (factor, setting, warns) in [
        (149, "", false),
        (150, "", true),
        (150, "baseline_gap_percent = 51", false),
    ] {
        let lab = Lab::new(&["a", "b"]);
        lab.values(2);
        lab.append(&format!("[search]\n{setting}"));
        lab.on_run(&format!(
            "cost=$((x * 100)); [ $MACHINE = b ] && cost=$((x * {factor}))"
        ));
        let result = lab.tune(&[]).exits(0).json();
        assert_eq!(
            result["warnings"].as_array().unwrap().len(),
            usize::from(warns)
        );
    }
}

#[test]
fn baselines_in_wall_time_are_shown_with_their_unit() {
    let lab = Lab::new(&["a", "b"]);
    let text = lab.read("tune.toml");
    let (before, metric) = text.split_once("[metric]").unwrap();
    let (_, after) = metric.split_once("\n[").unwrap();
    lab.write("tune.toml", format!("{before}[{after}"));
    lab.tune(&["--trials", "1"]).exits(0).tells(" s, b ");
}

#[test]
fn a_machine_that_slows_down_is_rescaled() {
    let lab = Lab::new(&["a"]);
    lab.values(40);
    lab.on_run("[ $x -lt 35 ] && touch hot; [ -e hot ] && cost=$((x * 64))");
    let result = lab.tune(&["--strategy", "exhaustive"]).exits(0).json();
    assert_eq!(
        (&result["best_metric"], &result["baseline_metric"]),
        (&64.0.into(), &2560.0.into())
    );
}

#[test]
fn an_exact_winner_has_to_be_the_best_on_the_primary() {
    let lab = Lab::new(&["a", "b"]);
    // On `b` the order is the other way round, and everything looks far better.
    lab.on_run("[ $MACHINE = b -a $x != 20 ] && cost=-$x");
    assert_eq!(lab.tune(&[]).exits(0).json()["best_metric"], 1.0);
}

#[test]
fn finalists_meet_on_one_machine_and_start_over_if_it_is_lost() {
    let lab = Lab::new(&["a", "b", "c"]);
    lab.values(12);
    lab.edit("exact = true", "exact = false");
    lab.on_run(
        r#"cost=$((100 + x)); [ $MACHINE = b ] && cost=$((cost * 2))
        [ $MACHINE = a ] && grep -q confirming "$LAB/errors" && echo >> "$LAB/rounds" &&
            [ $(wc -l < "$LAB/rounds") -gt 5 ] && { kill -KILL $PPID; sleep 60; }"#,
    );
    let errors = std::fs::File::create(lab.path("errors")).unwrap();
    let ended = crate::project::Ended::of(lab.command(&[]).stderr(errors)).exits(0);
    assert_eq!(ended.json()["best_metric"], 202.0);
    assert_eq!(ended.json()["baseline_metric"], 224.0);
    lab.assert_nothing_is_lost(12);
    assert_eq!(lab.read("errors").matches("confirming").count(), 2);
    let runs = lab.runs();
    assert!(
        runs[runs.len() - 12..]
            .iter()
            .all(|(machine, _)| machine == "b")
    );
}
