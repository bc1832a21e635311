//! A file's flags from `compile_commands.json`.

use serde_json::{Value, json};

use crate::folder::{BY_SIZE, Folder, assert_ends, loop_in, succeed, text};

const SOURCE: &str = r#"#include <scale.h>
void weigh(int *a, int n) { scale(a, n); }
"#;

const HEADER: &str = "static void scale(int *a, int n) {
    int unused;
    for (int i = 0; i < n; i++) a[i] /= BY;
}";

const DRIVER: &str = r#"#include <stdio.h>
void weigh(int *, int);
int a[8] = {[7] = 70};
int main(void) { weigh(a, 8); printf("%d\n", a[7]); }
"#;

fn project(commands: &[&str]) -> Folder {
    let folder = Folder::with(SOURCE);
    folder.write("include/scale.h", HEADER);
    folder.write("driver.c", DRIVER);
    let entry = |command: &&str| json!({"directory": folder.path("build"), "file": "../my loops.c", "command": command});
    let entries: Value = commands.iter().map(entry).collect();
    folder.write("build/compile_commands.json", &entries.to_string());
    folder
}

#[test]
fn the_baseline_is_the_recorded_command_without_its_outputs_and_what_clang_lacks() {
    let folder = project(&[
        "ccache gcc -O2 -I ../include -DBY=7 -Wall -Werror -fconserve-stack -MD -MF loops.d \
         -ffile-prefix-map=/=/elsewhere/ -o loops.o -c '../my loops.c'",
    ]);
    let more = ["-p", "build", "--link", "driver.c", "--measure", "2"];
    let flags = [&BY_SIZE[..], &more, &["-o", "out.o", "--json"]].concat();
    let warnings = text(succeed(folder.llvm(&flags, &[]).env("TUNEWRIGHT_MODE", "off")).stderr);
    assert!(warnings.contains("does not know them: -fconserve-stack\n"));
    let recorded = ["-march=x86-64", "-O2", "-Iinclude", "-DBY=7", "-c"];
    assert!(folder.read("out.o") == folder.clang(&[&recorded[..], &["my loops.c"]].concat()));

    let result = folder.json(&flags[..flags.len() - 1], &[]);
    assert_eq!(result["decision"], "tuned");
    assert_eq!(result["pragmas"][0]["file"], "include/scale.h");
    assert_eq!(result["pragmas_match_object"], true);
    assert_eq!(folder.path("build").read_dir().unwrap().count(), 1);
}

#[test]
fn flags_after_the_dashes_overrule_the_first_of_several_entries() {
    let folder = project(&["cc -I../include -DBY=7 -flto", "cc -O2 -DSHARED"]);
    let flags = ["-p", "build", "--link", "driver.c", "--list"];
    assert_ends(&mut folder.llvm(&flags, &[]), 2, "-fno-lto after `--`");
    assert_ends(&mut folder.llvm(&flags, &["-fno-lto"]), 2, "-O2 after `--`");
    let overruling = ["-fno-lto", "-O2"];
    assert_ends(&mut folder.llvm(&flags, &overruling), 0, "several ways");
    assert_eq!(
        loop_in(&folder.json(&flags, &overruling), "scale")["line"],
        3
    );
}

#[test]
fn a_database_that_gives_no_command_says_why() {
    let folder = project(&[]);
    for (database, words) in [
        ("build", "no entry for my loops.c"),
        (".", "cannot read"),
        ("driver.c", "no compilation database"),
    ] {
        assert_ends(&mut folder.llvm(&["-p", database], &[]), 2, words);
    }
}
