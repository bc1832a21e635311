use crate::project::Project;

#[test]
fn variants_of_the_matrix_product_build_and_give_the_same_bytes() {
    let project = Project::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/matmul");
    for name in ["matmul.c", "tune.toml"] {
        std::fs::copy(format!("{example}/{name}"), project.path(name)).unwrap();
    }
    // Not every compiler has this flag, and a failed trial would hide a real fault here.
    project.edit("-march=native", "-g");
    let result = project.json(&["--trials", "5", "--time", "1h"]);
    assert_eq!(result["trials"], 5);
    assert_eq!(result["failures"], serde_json::json!({}));
    assert!(result["best_metric"].as_f64().unwrap() > 0.0);
}
