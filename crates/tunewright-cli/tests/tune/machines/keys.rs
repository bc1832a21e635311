//! The keys of steps, limits and workloads mean the same on another machine.

use serde_json::{Value, json};

use super::Lab;
use crate::direct::{EVERYTHING, set_up_everything};
use crate::limits::{BY_SIZE, SIZED, WORKLOADS};

fn tune(sections: &str, set_up: impl Fn(&Lab)) -> Value {
    let lab = Lab::new(&["a", "b"]);
    let text = lab.read("tune.toml");
    let machines = &text[text.find("[retry]").unwrap()..];
    lab.write(
        "tune.toml",
        format!("[parameters]\nX = [5, 3, 1, 4]\n{sections}\n{machines}"),
    );
    set_up(&lab);
    lab.tune(&[]).exits(0).json()
}

#[test]
fn surroundings_and_standard_output_travel() {
    let result = tune(EVERYTHING, |lab| set_up_everything(lab));
    assert_eq!(
        (&result["best_metric"], &result["failures"]),
        (&json!(30.0), &json!({"wrong_output": 1}))
    );
}

#[test]
fn limits_hold_there() {
    let memory = "[[limits]]\nmeasure = 'peak_memory'\nat_most = '1 GB'";
    let result = tune(&format!("{SIZED}{memory}"), |_| {});
    assert_eq!(
        (&result["best"]["X"], &result["limits"][0]["best"]),
        (&json!(3), &json!(120.0))
    );
    assert!(result["limits"][1]["best"].as_f64() > Some(1e5));
}

#[test]
fn each_workload_is_run_and_checked_there() {
    let result = tune(WORKLOADS, |lab| lab.script("run.sh", BY_SIZE));
    assert_eq!(
        (&result["best"]["X"], &result["failures"]),
        (&json!(3), &json!({"wrong_output": 1}))
    );
    assert_eq!(result["workloads"][1]["improvement_percent"], 87.5);
}
