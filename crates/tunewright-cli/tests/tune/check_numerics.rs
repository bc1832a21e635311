//! The modes of `[check]`, for each kind of file.

use serde_json::{Value, json};

use crate::project::{Ended, Project};

const FLOATS: &str = "file = '{dir}/y.bin'\ndtype = 'float32'";

fn floats(values: [f32; 3]) -> Vec<u8> {
    values.iter().flat_map(|v| v.to_le_bytes()).collect()
}

/// X=4 has the baseline's bytes, X=3 rounds differently, and X=1 is wrong.
fn rounding() -> Project {
    let project = Project::new();
    let outputs = [2.0, 2.00001, 2.5, 2.0].map(|value| floats([1.0, value, f32::NAN]));
    project.outputs("y.bin", outputs);
    project.check(FLOATS);
    project
}

fn with_default(project: &Project, numerics: &str) -> Ended {
    Ended::of(
        project
            .command(&["--json"])
            .env("TUNEWRIGHT_NUMERICS", numerics),
    )
}

fn winner(ended: Ended) -> Value {
    ended.exits(0).json()["best"]["X"].clone()
}

#[test]
fn close_admits_rounding_and_names_the_file_and_the_size_of_an_error() {
    let ended = rounding()
        .tune(&["--json"])
        .tells("{dir}/y.bin differs from the baseline's in 1 of 3 elements, by up to 5.000e-1");
    assert_eq!(ended.json()["failures"], json!({"wrong_output": 1}));
    assert_eq!(winner(ended), 3);
}

#[test]
fn exact_refuses_rounding_and_says_what_that_cost() {
    for metric in ["exact = true", "exact = false"] {
        let project = rounding();
        project.edit("exact = true", metric);
        project.check(&format!("{FLOATS}\nnumerics = 'exact'"));
        let result = project.json(&[]);
        assert_eq!(result["best"]["X"], 4);
        assert_eq!(
            result["failures"],
            json!({"wrong_output": 1, "other_rounding": 1})
        );
        assert_eq!(result["forgone_percent"], 25.0);
        project.tune(&[]).prints("forgone   25.0% more");
    }
}

#[test]
fn the_environment_gives_the_mode_only_where_the_file_does_not() {
    let project = rounding();
    for (numerics, best) in [("exact", 4), ("close", 3), ("unchecked", 1), ("", 3)] {
        assert_eq!(winner(with_default(&project, numerics)), best, "{numerics}");
    }
    with_default(&project, "loose")
        .exits(2)
        .tells("TUNEWRIGHT_NUMERICS");
    project.check(&format!("{FLOATS}\nnumerics = 'exact'"));
    assert_eq!(winner(with_default(&project, "unchecked")), 4);
}

#[test]
fn another_mode_or_tolerance_is_a_miss_with_its_reason() {
    let project = rounding();
    project.json(&[]);
    for (keys, numerics, best) in [
        (
            "numerics = 'exact'",
            "exact float32, and was close float32",
            4,
        ),
        ("atol = 1", "close float32 atol=1e0", 1),
        ("rtol = 1e-9", "close float32 rtol=1e-9", 4),
    ] {
        project.check(&format!("{FLOATS}\n{keys}"));
        let reason = format!("no stored winner applies: numerics is {numerics}");
        assert_eq!(winner(project.tune(&["--json"]).tells(&reason)), best);
    }
}

#[test]
fn a_file_of_no_known_type_must_be_equal() {
    let project = rounding();
    project.check("file = '{dir}/y.bin'");
    assert_eq!(project.json(&[])["failures"], json!({"wrong_output": 2}));
}

#[test]
fn no_tolerance_covers_a_moved_nan_a_lost_infinity_or_another_length() {
    let (project, nan, infinity) = (Project::new(), f32::NAN, f32::INFINITY);
    let baseline = floats([1.0, nan, infinity]);
    let short = baseline[..8].to_vec();
    let (moved, lost) = (floats([nan, 1.0, infinity]), floats([1.0, nan, f32::MAX]));
    project.outputs("y.bin", [baseline, moved, lost, short]);
    project.check(&format!("{FLOATS}\nrtol = 1e30"));
    let ended = project.tune(&["--json"]).tells("on one side only");
    assert_eq!(winner(ended.tells("in length: 2 elements, not 3")), 5);
}

#[test]
fn integers_must_be_equal() {
    let project = Project::new();
    project.outputs(
        "y.bin",
        [0, 0, 1, 0].map(|n| (1_000_000_i32 + n).to_le_bytes()),
    );
    project.check("file = '{dir}/y.bin'\ndtype = 'int32'");
    assert_eq!(
        winner(project.tune(&["--json"]).tells("by up to 1.000e0")),
        3
    );
}

#[test]
fn a_baseline_whose_file_is_not_of_the_stated_type_stops_the_run() {
    let project = Project::new();
    project.check("file = '{dir}/out'\ndtype = 'float32'");
    project
        .tune(&[])
        .exits(1)
        .tells("no whole number of float32 values");
    project.check("file = '{dir}/out'\nformat = 'npy'");
    project.tune(&[]).exits(1).tells("has no valid .npy header");
}

#[test]
fn decimals_in_text_have_a_tolerance() {
    let project = Project::new();
    project.outputs("y.csv", ["sum,2.0", "sum,2.00001", "sum,2.01", "total,2.0"]);
    project.check("file = '{dir}/y.csv'");
    let ended = project
        .tune(&["--json"])
        .tells("on line 1: `total`, not `sum`");
    assert_eq!(winner(ended.tells("by up to 1.000e-2")), 3);
    assert_eq!(winner(with_default(&project, "exact")), 5);
    project.check("file = '{dir}/y.csv'\ndtype = 'bfloat16'");
    assert_eq!(project.json(&[])["best"]["X"], 1);
}

fn npy(dtype: &str, fortran: &str, shape: &str, last: f32) -> Vec<u8> {
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let bytes = if dtype.starts_with('>') {
        f32::to_be_bytes
    } else {
        f32::to_le_bytes
    };
    let data = [1.0, 2.0, 3.0, last].map(bytes).concat();
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &data].concat()
}

#[test]
fn npy_files_are_compared_by_value_in_either_byte_order() {
    let project = Project::new();
    let outputs = [("<f4", 4.0), (">f4", 4.00001), (">f4", 4.5), (">f4", 4.0)];
    project.outputs(
        "y.npy",
        outputs.map(|(dtype, last)| npy(dtype, "False", "(2, 2)", last)),
    );
    project.check("file = '{dir}/y.npy'");
    assert_eq!(winner(with_default(&project, "close")), 3);
    assert_eq!(winner(with_default(&project, "exact")), 4);
}

#[test]
fn npy_files_must_have_one_shape_type_and_order_and_all_their_data() {
    let project = Project::new();
    project.check("file = '{dir}/y.npy'");
    let baseline = npy("<f4", "False", "(2, 2)", 4.0);
    for (candidate, how) in [
        (
            npy("<f4", "False", "(4,)", 4.0),
            "in shape: [4], not [2, 2]",
        ),
        (npy("<i4", "False", "(2, 2)", 4.0), "in dtype: i4, not f4"),
        (
            npy("<f4", "True", "(2, 2)", 4.0),
            "in order: Fortran, not C",
        ),
        (
            baseline[..baseline.len() - 1].to_vec(),
            "has 15 bytes of data",
        ),
        (
            npy("<f4", "False", "(9999999999, 9999999999)", 4.0),
            "has 16 bytes of data",
        ),
    ] {
        project.outputs("y.npy", [&baseline, &baseline, &candidate, &baseline]);
        assert_eq!(winner(project.tune(&["--json", "--retune"]).tells(how)), 3);
    }
}

#[test]
fn the_baseline_is_doubted_only_when_all_the_others_agree_with_each_other() {
    for (outputs, is_doubted) in [
        (["1.0", "2.0", "2.00001", "2.0"], true),
        (["1.0", "2.0", "3.0", "2.0"], false),
        (["1.0", "2.0", "2.0", "1.0"], false),
    ] {
        let project = Project::new();
        project.outputs("y.txt", outputs);
        project.check("file = '{dir}/y.txt'");
        let ended = project.tune(&["--json"]).exits(0);
        let doubt =
            "warning: all 3 other candidates agree with each other and not with the baseline";
        assert_eq!(ended.stderr.contains(doubt), is_doubted, "{outputs:?}");
        assert_eq!(ended.json()["warnings"] != json!([]), is_doubted);
    }
}

#[test]
fn large_values_do_not_excuse_a_small_one() {
    let project = rounding();
    let outputs = [0.001, 0.001_000_01, 0.002, 0.001].map(|loss| floats([1000.0, 1001.0, loss]));
    project.outputs("y.bin", outputs);
    assert_eq!(winner(project.tune(&["--json"])), 3);
}
