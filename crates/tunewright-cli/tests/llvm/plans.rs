//! Which loops are found, and what is offered for each.

use std::sync::LazyLock;

use serde_json::Value;

use crate::folder::{Folder, TARGET, loop_in, plans, release};

const SOURCE: &str = r#"#include <stdio.h>
#ifndef SUM
#define SUM
#endif
#ifndef ECHO
#define ECHO
#endif
static float sum(const float *a, int n) {
    float total = 0;
    SUM for (int i = 0; i < n; i++) total += a[i];
    return total;
}
static void echo(unsigned *a, int n) {
    ECHO for (int i = 0; i < n; i++) a[i + 4] = 3 * a[i] + 1;
}
static void inlined(unsigned *a, int n) {
    for (int i = 0; i < n; i++) a[i] ^= i;
}
static void nest(unsigned *a, int rows, int columns) {
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < columns; i++) a[row * columns + i] += row;
}
static int search(const float *a) {
    int at = 0;
    while (a[at] > 0.002f) at++;
    return at;
}
static void hinted(float *a, int n) {
#pragma clang loop vectorize_width(2)
    for (int i = 0; i < n; i++) a[i] = 1.f / (i + 1);
}
static void brief(unsigned *a, int n) {
    for (int i = 0; i < n; i++) a[i] *= 5;
}
void unused(int *a, int n) {
    for (int i = 0; i < n; i++) a[i] += 7;
}
float floats[1000];
unsigned words[1004];
int main(int one, char **argv) {
    hinted(floats, 1000 * one);
    inlined(words, 1000 * one);
    nest(words, 100 * one, 10 * one);
    echo(words, 1000 * one);
    inlined(words, 900 * one);
    brief(words, 4 * one);
    printf("%a %d %u\n", sum(floats, 1000 * one), search(floats), words[1003]);
}
"#;

static LISTED: LazyLock<Value> =
    LazyLock::new(|| Folder::with(SOURCE).json(&["--list"], &[TARGET]));

fn note(function: &str) -> &str {
    loop_in(&LISTED, function)["note"].as_str().unwrap()
}

fn offers(function: &str, clause: &str) -> bool {
    plans(loop_in(&LISTED, function))
        .iter()
        .any(|plan| plan.contains(clause))
}

/// What the program prints with `pragma` at the place of the macro `name`.
fn printed_with(folder: &Folder, name: &str, pragma: &str) -> String {
    let pragma = format!(
        r#"-D{name}=_Pragma("{}")"#,
        pragma.trim_start_matches("#pragma ")
    );
    folder.printed_by(&[TARGET, &pragma, "my loops.c"])
}

#[test]
fn the_copies_of_an_inlined_loop_are_one_loop_of_the_source() {
    let found = loop_in(&LISTED, "inlined");
    assert_eq!(
        (&found["file"], &found["line"]),
        (&"my loops.c".into(), &17.into())
    );
    assert_eq!(found["copies"], 2);
    assert!(offers("inlined", "vectorize_width(16) interleave_count(4)"));
    assert!(
        !offers("inlined", "vectorize_width(4)"),
        "that is LLVM's own"
    );
}

#[test]
fn debug_information_changes_no_plan() {
    let listed = Folder::with(SOURCE).json(&["--list"], &[TARGET, "-g"]);
    for function in ["inlined", "sum", "echo"] {
        assert_eq!(
            plans(loop_in(&listed, function)),
            plans(loop_in(&LISTED, function))
        );
    }
}

#[test]
fn only_the_inner_loop_of_a_nest_gets_vectors_and_none_that_it_cannot_fill() {
    let loops = LISTED["loops"].as_array().unwrap();
    let at = |line: u32| plans(loops.iter().find(|found| found["line"] == line).unwrap()).concat();
    assert!(at(20).contains("unroll_count") && !at(20).contains("vectorize"));
    assert!(at(21).contains("vectorize_width(8)") && !at(21).contains("vectorize_width(16)"));
}

#[test]
fn loops_with_few_plans_or_none_say_why() {
    assert!(note("search").contains("cannot vectorise"));
    assert!(offers("search", "unroll_count") && !offers("search", "vectorize"));
    for (function, why) in [
        ("hinted", "its own"),
        ("unused", "never ran"),
        ("brief", "--all-loops"),
    ] {
        assert!(note(function).contains(why));
        assert!(!offers(function, "pragma"));
    }
}

#[test]
fn no_plan_reorders_a_float_sum_though_a_forced_width_would() {
    let folder = Folder::with(SOURCE);
    let right = folder.printed_by(&[TARGET, "my loops.c"]);
    assert_ne!(
        printed_with(&folder, "SUM", "clang loop vectorize_width(4)"),
        right
    );

    assert!(note("sum").contains("--reorder-floats"));
    assert!(offers("sum", "unroll_count"));
    for plan in plans(loop_in(&LISTED, "sum")) {
        assert_eq!(printed_with(&folder, "SUM", plan), right, "{plan}");
    }
}

#[test]
fn no_plan_interleaves_across_a_dependence_though_llvm_would_obey() {
    let folder = Folder::with(SOURCE);
    let right = folder.printed_by(&[TARGET, "my loops.c"]);
    let forced = printed_with(&folder, "ECHO", "clang loop interleave_count(4)");
    assert!(forced != right || release() > 19);

    assert!(offers("echo", "vectorize_width(2)") && !offers("echo", "vectorize_width(8)"));
    for plan in plans(loop_in(&LISTED, "echo")) {
        assert_eq!(printed_with(&folder, "ECHO", plan), right, "{plan}");
    }
}
