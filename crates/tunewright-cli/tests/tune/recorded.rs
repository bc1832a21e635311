use serde_json::json;

use crate::project::Project;

const EDITS: &str = r#"remove = ["-M*"]
replace = { "-O2" = "-O{X}" }
force = ["-DN={X}", "-o", "{dir}"]"#;

const RECORDED: &str = "../cc -O2 -DN=9 '-DS={a b}' -MD -MF k.d -c ../src/k.c -o k.o";

/// Its compiler runs in `build`, and logs its arguments but for the last.
fn project(origin: &str) -> Project {
    let project = Project::new();
    for folder in ["build", "src"] {
        std::fs::create_dir(project.path(folder)).unwrap();
    }
    project.write("src/k.c", "");
    project.script(
        "cc",
        r#"echo "$1|$2|$3|$4|$5|$6|$#" >> arguments; echo ${1#-O} > "$7/x""#,
    );
    project.edit(
        r#"command = ["./build.sh", "{X}", "{dir}"]"#,
        &format!("{origin}\n{EDITS}"),
    );
    project
}

fn assert_tunes(project: &Project) {
    assert_eq!(project.json(&["--jobs", "1"])["best"]["X"], 1);
    let arguments = project.read("build/arguments");
    assert_eq!(
        arguments.lines().next(),
        Some("-O5|-DN=5|-DS={a b}|-c|../src/k.c|-o|7")
    );
    assert_eq!(project.json(&[])["source"], "cache");
    project.write("src/k.c", "edited");
    assert_eq!(project.json(&[])["source"], "search");
}

#[test]
fn a_command_is_taken_from_a_compilation_database_in_either_form() {
    let words = shlex::split(RECORDED).unwrap();
    for (form, command, source) in [
        ("command", json!(RECORDED), "src/k.c"),
        ("arguments", json!(words), "k.c"),
    ] {
        let project = project(&format!("compile_commands = 'build'\nsource = '{source}'"));
        let directory = project.path("build");
        let entries = json!([
            {"directory": directory, "file": "../src/kk.c", "command": "false"},
            {"directory": directory, "file": "../src/k.c", form: command},
        ]);
        project.write("build/compile_commands.json", format!("\u{feff}{entries}"));
        assert_tunes(&project);
        assert_eq!(project.run("bundle", &["-o", "bundle"]).exits(0).stderr, "");
    }
}

#[test]
fn a_command_is_taken_from_the_log_of_make_cmake_or_ninja() {
    for (log, pattern) in [
        (
            format!(
                "make[1]: Entering directory 'build'\r\n{}\r\n",
                RECORDED.replace("-c", "\\\r\n -c")
            ),
            r"k\.c",
        ),
        (
            format!("[1/2] cd build && LC_ALL=C {RECORDED}\n[2/2] cc k.o\n"),
            r"-c \S*k\.c",
        ),
        (
            format!("12:00 + cd build && {RECORDED} 2>&1\n"),
            r"\+ (.*k\.o)",
        ),
    ] {
        let project = project(&format!("log = 'build.log'\npattern = '{pattern}'"));
        project.write("build.log", log);
        assert_tunes(&project);
    }
}

#[test]
fn a_command_that_is_missing_ambiguous_or_needs_a_shell_is_refused() {
    let logged = "log = 'record'\npattern = 'cc'";
    for (origin, record, cause) in [
        (logged, "ld k.o", "no command matches"),
        (logged, "cc -O2 a.c\ncc -O2 b.c", "several commands match"),
        (logged, "cc -O2 a.c | tee log", "needs a shell for its `|`"),
        (logged, "cc -O2 a.c 2>log", "needs a shell for its `2>log`"),
        (logged, "cc -O1 a.c", "has no `-O2` to replace"),
        (logged, "cd gone && cc -O2", "which is not there"),
        ("log = 'record'\npattern = '('", "", "no regular expression"),
        ("log = 'record'\ncommand = ['cc']", "", "keep only one"),
        (
            "compile_commands = 'record'\nsource = 'k.c'",
            "{}",
            "no compilation database",
        ),
        ("compile_commands = 'record'", "[]", "`source` is missing"),
    ] {
        let project = project(origin);
        project.write("record", record);
        project.tune(&[]).exits(2).tells(cause);
    }
}
