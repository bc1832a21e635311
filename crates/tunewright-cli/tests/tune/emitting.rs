//! `tunewright emit`, read back by the real tools.

use serde_json::json;

use crate::project::{Ended, Project};

const TEXTS: [&str; 24] = [
    "",
    "-O3",
    "two words",
    "  padded\t ",
    r#"it's "quoted""#,
    "$HOME ${X} $(shell touch ran) `touch ran` $$",
    "# no comment",
    r"a\#b\\#c",
    "a;b\\;c",
    r"C:\new\table",
    r"ends in \",
    "two\nlines\n",
    "joined\\\nendef\n",
    "??/ ??= ???! ?",
    "é漢\u{1b}1\u{7f}\u{202e}",
    "return\r",
    "@X@ %s */ //",
    "[[x]] [",
    "PARENT_SCOPE",
    "CACHE",
    "!! ~ * (",
    "007",
    "true",
    "\\",
];

/// The winner has X=1, and `T0` and so on have `TEXTS`.
fn tuned_with(parameters: &str) -> Project {
    let project = Project::new();
    let text = |(n, text)| format!("T{n} = [{}]\n", json!(text)).replace('\u{7f}', r"\u007f");
    let texts = String::from_iter(TEXTS.iter().enumerate().map(text));
    project.edit("[build]", &format!("{texts}{parameters}\n[build]"));
    project.tune(&[]).exits(0);
    project
}

/// What `script` prints, once the winner is in the file `winner`.
fn read_back(project: &Project, language: &str, script: &str) -> String {
    let emitted = project.run("emit", &["--as", language]).exits(0);
    project.write("winner", emitted.stdout);
    let mut shell = project.program("sh");
    shell.current_dir(project.path("")).args(["-ec", script]);
    let printed = Ended::of(&mut shell).exits(0);
    assert_eq!(printed.stderr, "");
    assert!(!project.path("ran").exists());
    printed.stdout
}

fn for_each_text(line: &str) -> String {
    let lines = (0..TEXTS.len()).map(|n| line.replace("NAME", &format!("T{n}")) + "\n");
    lines.collect()
}

fn framed_texts() -> String {
    TEXTS.iter().map(|text| format!("<{text}>")).collect()
}

#[test]
fn c_gets_numbers_as_constants_and_all_else_as_strings() {
    let project = tuned_with("LOW = [-9223372036854775808]\nDOWN = [-2]\nF = [1e-7]\nON = [true]");
    let main = format!(
        r#"#include <stdio.h>
#include "winner"
#if !ON || X != 1 || 1-DOWN != 3 || LOW >= 0
#error
#endif
int main(void) {{ {} return F != 1e-7; }}
"#,
        for_each_text(r#"printf("<%s>", NAME);"#)
    );
    project.write("main.c", main);
    let script = "cc -std=c99 -pedantic -Wall -Werror main.c; ./a.out";
    assert_eq!(read_back(&project, "c", script), framed_texts());
}

#[test]
fn a_shell_exports_each_value_as_it_is() {
    let script = format!(
        ". ./winner; printenv X\n{}",
        for_each_text(r#"printf '<%s>' "$NAME""#)
    );
    let printed = read_back(&tuned_with(""), "env", &script);
    assert_eq!(printed, format!("1\n{}", framed_texts()));
}

#[test]
fn make_gets_each_value_as_it_is() {
    let project = tuned_with("");
    let all = for_each_text("<$(NAME)>").replace('\n', "");
    project.write(
        "Makefile",
        format!("include winner\n$(info $(X){all})\nall: ;@:\n"),
    );
    let printed = read_back(
        &project,
        "make",
        "MAKEFLAGS= make -s --warn-undefined-variables",
    );
    assert_eq!(printed, format!("1{}\n", framed_texts()));
}

#[test]
fn cmake_gets_each_value_as_it_is() {
    let project = tuned_with("CACHE = [64]");
    let all = for_each_text("<${NAME}>").replace('\n', "");
    let write = format!("file(WRITE got \"${{X}} ${{CACHE}}{all}\")");
    project.write("show.cmake", format!("include(./winner)\n{write}\n"));
    let printed = read_back(&project, "cmake", "cmake -P show.cmake; cat got");
    assert_eq!(printed, format!("1 64{}", framed_texts()));
}

#[test]
fn lists_stay_separate_arguments_and_options_that_are_not_passed_are_left_out() {
    let project = tuned_with(
        r#"L = [["-DA=a b", "$x;#", "-g"]]
SET = { any_of = ["-fa", "-fb"] }
UNUSED = { values = [7], when = "X == 5" }
[baseline]
SET = ["-fb"]"#,
    );
    let winner = project.run("emit", &["--as", "json"]).exits(0).json();
    assert_eq!(winner["L"], json!(["-DA=a b", "$x;#", "-g"]));
    assert_eq!((winner.get("UNUSED"), winner.get("fb")), (None, None));

    project.write(
        "Makefile",
        "include winner\nall: ; @printf '<%s>' $(L) $(SET)\n",
    );
    let each = "foreach(item IN LISTS L SET)\nfile(APPEND got \"<${item}>\")\nendforeach()";
    project.write("show.cmake", format!("include(./winner)\n{each}\n"));
    project.write(
        "main.c",
        "#include <stdio.h>\n#include \"winner\"\nint main() { puts(L \" \" SET); }",
    );
    for (language, script) in [
        ("make", "MAKEFLAGS= make -s"),
        ("cmake", "cmake -P show.cmake; cat got"),
        ("env", r#". ./winner; eval "printf '<%s>' $L $SET""#),
        ("c", r#"cc main.c; eval "printf '<%s>' $(./a.out)""#),
    ] {
        let printed = read_back(&project, language, script);
        assert_eq!(printed, "<-DA=a b><$x;#><-g><-fb>", "{language}");
    }

    let refused = tuned_with("L = [['[', 'b']]").run("emit", &["--as", "cmake"]);
    refused.exits(2).tells("a CMake list cannot hold");
}

#[test]
fn json_keeps_the_types_and_takes_any_name() {
    let project = tuned_with("'größe' = [0.5]");
    let winner = project.run("emit", &["--as", "json"]).exits(0).json();
    assert_eq!(winner, project.json(&[])["best"]);
    assert_eq!((&winner["X"], &winner["T21"]), (&json!(1), &json!("007")));
    let refused = project.run("emit", &["--as", "env"]).exits(2);
    refused.tells("`größe` cannot name a variable");
}

#[test]
fn a_missing_or_stale_winner_is_an_error_and_nothing_is_searched() {
    let project = Project::new();
    let emit = || project.run("emit", &["--as", "c"]);
    assert_eq!(emit().exits(1).tells("run `tunewright tune`").stdout, "");
    assert_eq!(project.read("builds"), "");
    project.tune(&[]).exits(0);
    emit().exits(0).prints("#define X 1\n");
    project.write("data.txt", "other data");
    assert_eq!(emit().exits(1).tells("data.txt").stdout, "");

    let mut off = project.subcommand("emit", &["--as", "c"]);
    let off = Ended::of(off.env("TUNEWRIGHT_MODE", "off"));
    off.exits(0).prints("#define X 5\n");
}

#[test]
fn a_build_may_include_what_is_emitted() {
    let project = Project::new();
    project.on_build("cat tuned.sh tuned.mk > /dev/null 2>&1 || true");
    project.write("tuned.mk", "");
    project.json(&[]);
    let emit = |language, name| {
        let out = std::fs::File::create(project.path(name)).unwrap();
        Ended::of(project.subcommand("emit", &["--as", language]).stdout(out))
    };
    for (language, name) in [
        ("env", "tuned.sh"),
        ("make", "tuned.mk"),
        ("env", "tuned.sh"),
    ] {
        emit(language, name).exits(0);
    }
    assert!(project.read("tuned.sh").ends_with("export X=1\n"));
    project.write("tuned.mk", "X := 2");
    emit("env", "tuned.sh")
        .exits(1)
        .tells("no stored winner applies");
}
