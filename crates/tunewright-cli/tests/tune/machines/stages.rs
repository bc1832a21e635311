//! A target and the simplifying of a winner, where other machines measure.

use serde_json::json;

use super::Lab;
use crate::simplifying::with_idle_parameters;

#[test]
fn idle_parameters_are_put_back_though_the_machines_differ() {
    for exact in ["exact = true", "exact = false"] {
        let lab = Lab::new(&["a", "b"]);
        lab.edit("exact = true", exact);
        with_idle_parameters(&lab);
        lab.on_run("[ $MACHINE = a ] || cost=$((x + 1))");
        let result = lab.tune(&[]).exits(0).json();
        assert_eq!(result["best"], json!({"X": 1, "A": "", "B": 0}));
    }
}

#[test]
fn a_target_ends_the_search() {
    let lab = Lab::new(&["a", "b"]);
    lab.values(200);
    lab.append("[search]\nstrategy = 'exhaustive'\ntarget = 195");
    let result = lab.tune(&["--jobs", "1"]).exits(0).json();
    assert!(result["best"]["X"].as_u64().unwrap() <= 195);
    assert_eq!(
        lab.record()["finding"]["cut_short"],
        json!({"target": 195.0})
    );
}
