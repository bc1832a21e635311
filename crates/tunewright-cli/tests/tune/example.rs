use crate::project::Project;

#[test]
fn variants_of_the_matrix_product_build_and_give_the_same_bytes() {
    let project = Project::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/matmul");
    for name in ["matmul.c", "tune.toml"] {
        let text = std::fs::read_to_string(format!("{example}/{name}")).unwrap();
        // Repeats only steady the times, which do not matter here.
        let text = text.replace("#define REPEATS 3", "#define REPEATS 1");
        std::fs::write(project.path(name), text).unwrap();
    }
    // Not every compiler has this flag, and a failed trial would hide a real fault here.
    project.edit("-march=native", "-g");
    let result = project.json(&["--trials", "5", "--time", "1h"]);
    assert_eq!(result["trials"], 5);
    assert_eq!(result["failures"], serde_json::json!({}));
    assert!(result["best_metric"].as_f64().unwrap() > 0.0);
}
