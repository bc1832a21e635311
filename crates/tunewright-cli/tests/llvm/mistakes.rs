//! What cannot be tuned gets a clear answer.

use crate::folder::{Folder, assert_ends};

const LOOP: &str = "void twice(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 2; }\n";

#[test]
fn a_file_that_does_not_compile_shows_clangs_error() {
    let folder = Folder::with("int main(void) { return missing; }");
    assert_ends(
        &mut folder.llvm(&[], &[]),
        2,
        "my loops.c:1:25: error: use of undeclared",
    );
}

#[test]
fn a_file_with_no_main_is_told_to_link_a_driver() {
    assert_ends(&mut Folder::with(LOOP).llvm(&[], &[]), 2, "--link");
}

#[test]
fn a_program_that_fails_untuned_shows_what_it_said() {
    let main =
        r#"int dprintf(int, const char *, ...); int main(void) { return dprintf(2, "oh"); }"#;
    let folder = Folder::with(&format!("{LOOP}{main}"));
    assert_ends(&mut folder.llvm(&[], &[]), 1, "failed (exit status: 2)\noh");
}

#[test]
fn bad_flags_are_refused_and_the_source_is_untouched() {
    let folder = Folder::with(LOOP);
    for (flags, clang_flags, words) in [
        (&["-o", "my loops.c"][..], &[][..], "would replace"),
        (&["-o", "nowhere/loops.o"], &[], "no place for a file"),
        (&["--link", "driver.c"], &[], "no file driver.c"),
        (&["--run", "./a.out"], &[], "{program}"),
        (&["--keep", "."], &[], "not empty"),
        (&[], &["-flto"], "the linker"),
        (&[], &["-c"], "leave `-c` out"),
        (&[], &["-O0"], "no vectoriser"),
        (&[], &["-x", "cuda"], "only C and C++"),
        (&[], &["-fno-such-flag"], "unknown argument"),
        (&["--function", "twise"], &[], "did you mean `twice`?"),
        (&["--function", "main"], &[], "these have loops: twice"),
    ] {
        assert_ends(&mut folder.llvm(flags, clang_flags), 2, words);
    }
    assert_eq!(folder.read("my loops.c"), LOOP.as_bytes());
}

#[test]
fn no_output_replaces_an_included_file_or_a_script() {
    let folder = Folder::with("#include \"part.c\"");
    folder.write("part.c", LOOP);
    for (flags, words) in [
        (&["--annotate", "part.c"][..], "includes"),
        (&["--annotate", "size.sh"], "would overwrite"),
        (&["-o", "part.c"], "would overwrite"),
        (&["-o", "both", "--annotate", "./both"], "the same file"),
    ] {
        assert_ends(&mut folder.llvm(flags, &[]), 2, words);
    }
    assert_eq!(folder.read("part.c"), LOOP.as_bytes());
}

#[test]
fn a_file_with_no_loops_keeps_its_baseline() {
    let folder = Folder::with("int next(int x) { return x + 1; }");
    let result = folder.json(&["-o", "out.o"], &[]);
    assert_eq!(
        (&result["decision"], &result["trials"]),
        (&"baseline".into(), &0.into())
    );
    assert_eq!(folder.read("out.o"), folder.clang(&["-c", "my loops.c"]));
}
