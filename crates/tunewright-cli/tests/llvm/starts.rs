//! The two saved stages that a candidate can be compiled from.

use serde_json::Value;

use crate::folder::{BY_SIZE, Folder, TARGET, release, succeed, text};

/// How far this loop is unrolled depends on whether the code is position-independent.
const SUM: &str = r#"#include <stdio.h>
float a[99] = {1, [1 ... 11] = 5e-8};
int main(int one, char **argv) {
    float sum = 0;
    for (int i = 0; i < 12 * one; i++) sum += a[i];
    printf("%.9g\n", sum);
}
"#;

/// The call with a constant is unrolled away before the vectoriser, unless a pragma forbids that.
const UNROLLED_EARLY: &str = r#"#include <stdio.h>
float a[99] = {1, 2, 3};
static float sum(int n) {
    float total = 0;
    for (int i = 0; i < n; i++) total += a[i];
    return total;
}
int main(int one, char **argv) { printf("%g %g\n", sum(90 * one), sum(6)); }
"#;

#[test]
fn either_start_gives_the_bytes_of_a_whole_compile_with_the_pragma() {
    let folder = Folder::with(SUM);
    let path = folder.logging_tools();
    let flags = [
        &BY_SIZE[..],
        &["--measure", "2", "--keep", "work", "--json"],
    ]
    .concat();
    for clang_flags in [
        &[TARGET][..],
        &["-O2", TARGET, "-fno-pic", "-no-pie", "-ffast-math", "-g"],
    ] {
        folder.write("calls", "");
        let output = succeed(folder.llvm(&flags, clang_flags).env("PATH", &path));
        assert!(!text(output.stderr).contains("other bytes"));
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(result["pragmas_match_object"], true);
        let start = &result["start"];
        // Before 18, the unroller that precedes the vectoriser may obey the count.
        let is_same = start["is_same_code"] == true;
        assert!(is_same || release() < 18);

        // Which is faster is the machine's affair, but the candidates must use that one.
        let [early, late] =
            ["front_end_seconds", "vectoriser_seconds"].map(|key| start[key].as_f64().unwrap());
        assert_eq!(start["stage"] == "vectoriser", is_same && late < early);
        let calls = text(folder.read("calls"));
        assert_eq!(calls.contains("/object.bc"), is_same && late < early);
        assert!(calls.contains("/object.ll"));
    }
}

#[test]
fn the_later_start_is_not_used_where_a_hint_would_come_too_late() {
    let result = Folder::with(UNROLLED_EARLY).json(&BY_SIZE, &[TARGET]);
    assert_eq!(result["start"]["is_same_code"], false);
    assert_eq!(result["start"]["stage"], "front_end");
    assert_eq!(result["decision"], "tuned");
    assert_eq!(result["pragmas_match_object"], true);
}
