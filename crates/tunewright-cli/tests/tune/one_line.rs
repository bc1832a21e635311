//! `tunewright tune -P ... -- COMMAND`, with no tune file.

use serde_json::{Value, json};

use crate::project::{Ended, Project};

const COST: [&str; 3] = ["--pattern", r"cost: (\S+)", "--exact"];

/// `./bench N` prints a result, and a cost of N. The result is wrong for 1.
fn bench() -> Project {
    let project = Project::new();
    project.script("bench", r#"echo "result $(($1 > 1))"; echo "cost: $1""#);
    project
}

fn tune(project: &Project, arguments: &[&[&str]]) -> Ended {
    let mut command = project.program(env!("CARGO_BIN_EXE_tunewright"));
    command.current_dir(project.path("")).arg("tune");
    Ended::of(command.args(arguments.concat()))
}

/// The result of `arguments` with the printed cost as its metric.
fn result(project: &Project, arguments: &[&str]) -> Value {
    tune(project, &[&COST, &["--json"], arguments])
        .exits(0)
        .json()
}

fn printed(arguments: &[&str]) -> String {
    tune(&bench(), &[&["--print"], arguments]).exits(0).stdout
}

#[test]
fn one_line_is_enough_to_tune_wall_time() {
    let arguments = ["-P", "PAUSE=0", "--json", "--", "sleep", "{PAUSE}"];
    let result = tune(&bench(), &[&arguments]).exits(0).json();
    assert_eq!(result["best"], json!({"PAUSE": 0}));
    assert!(result["best_metric"].as_f64().unwrap() > 0.0);
}

#[test]
fn searches_in_one_folder_keep_their_own_winners() {
    let project = bench();
    let run = ["-P", "N=4,1,2,8", "--", "./bench", "{N}"];
    for source in ["search", "cache"] {
        for (flags, best) in [
            (&[][..], 1),
            (&["--check"], 2),
            (&["--maximize"], 8),
            (&["--constraint", "N > 2"], 4),
            (&["--check", "--ignore-lines", "^result"], 1),
        ] {
            let result = result(&project, &[flags, &run].concat());
            let got = (&result["best"]["N"], &result["source"]);
            assert_eq!(got, (&json!(best), &json!(source)), "{flags:?}");
        }
    }
}

#[test]
fn the_printed_file_is_the_same_search() {
    let project = bench();
    let arguments = [
        "-P",
        "N=2..16*2",
        "--maximize",
        "--trials",
        "9",
        "--",
        "./bench {N}",
    ];
    let file = tune(&project, &[&COST, &["--print"], &arguments]).exits(0);
    assert!(!project.cache().exists());
    project.write("tune.toml", file.stdout);
    assert_eq!(result(&project, &arguments)["best"]["N"], 16);
    assert_eq!(project.json(&[])["source"], "cache");
    let by_name = tune(&project, &[&["--", "tune.toml"]]).exits(0);
    by_name.prints("from the cache");
}

#[test]
fn builds_are_steps_and_a_file_can_be_checked() {
    let project = bench();
    project.script(
        "run",
        r#"./bench "$(cat "$1/b")" | tee "$1/all"; head -1 "$1/all" > "$1/out""#,
    );
    let arguments = [
        ["-P", "N=4,1,2"],
        ["--build", "echo {N} > '{dir}/a'"],
        ["--build", "cp {dir}/a {dir}/b"],
        ["--check-file", "{dir}/out"],
        ["--", "./run {dir}"],
    ];
    let result = result(&project, arguments.as_flattened());
    assert_eq!(result["best"]["N"], 2);
    assert_eq!(result["failures"], json!({"wrong_output": 1}));
}

#[test]
fn values_are_typed_as_in_a_tune_file() {
    for (values, toml) in [
        ("8,-1,0.5,true", "[8, -1, 0.5, true]"),
        (",-O3,007,inf, 1", r#"["", "-O3", "007", "inf", " 1"]"#),
        (r#"-Wl\,-O1,say "hi""#, r#"["-Wl,-O1", 'say "hi"']"#),
        ("../a,1.2.3", r#"["../a", "1.2.3"]"#),
        (r#"["8", "a,b"]"#, r#"["8", "a,b"]"#),
        ("8..256*2", "{ from = 8, to = 256, times = 2 }"),
        ("0..64+8", "{ from = 0, to = 64, step = 8 }"),
        ("-2..2", "{ from = -2, to = 2, step = 1 }"),
    ] {
        let file = printed(&["-P", &format!("N={values}"), "--", "echo", "{N}"]);
        assert!(file.contains(&format!("\nN = {toml}\n")), "{file}");
    }
}

#[test]
fn a_command_in_quotes_gets_a_shell_only_if_it_needs_one() {
    for (line, words) in [
        ("./bench {N} 'a b'", r#"["./bench", "{N}", "a b"]"#),
        ("./bench {N} | wc", r#"["sh", "-c", "./bench {N} | wc"]"#),
        (
            "THREADS={N} ./bench",
            r#"["sh", "-c", "THREADS={N} ./bench"]"#,
        ),
    ] {
        let file = printed(&["-P", "N=1,2", "--", line]);
        assert!(file.contains(&format!("command = {words}\n")), "{file}");
    }
}

#[test]
fn a_mistake_points_at_its_flag() {
    for (arguments, shown, problem) in [
        ("-P N -- ./bench", "-P N", "has no values"),
        ("-P N=1,2,1 -- ./bench {N}", "-P N=1,2,1", "lists 1 twice"),
        ("-P N=1 -P N=2 -- ./bench {N}", "-P N=2", "given twice"),
        ("-P a-b=1 -- ./bench", "-P a-b=1", "cannot name a parameter"),
        (
            "-P N=1..8*1 -- ./bench {N}",
            "-P N=1..8*1",
            "a factor above 1",
        ),
        (
            "-P N=1..4,9 -- ./bench {N}",
            "-P N=1..4,9",
            "beside other values",
        ),
        ("-P N=[a] -- ./bench {N}", "-P N=[a]", "not a TOML list"),
        (
            "-P N=1,2 -- ./bench {M}",
            "-- ./bench {M}",
            "`{M}` is not a placeholder",
        ),
        (
            "-P N=1,2 -- ./bench {N} | wc",
            "-- ./bench {N} | wc",
            "one pair of quotes",
        ),
        (
            "-P N=1,2 --build 'cc -- ./bench {N}",
            "--build 'cc",
            "never closed",
        ),
        (
            "-P N=1,2 --constraint N>1 -- ./bench {N}",
            "--constraint N>1",
            "breaks this",
        ),
        (
            "-P N=1,2 --pattern ( -- ./bench {N}",
            "--pattern (",
            "expression",
        ),
        ("-P N=1,2 ./bench", "`./bench`", "put a command after `--`"),
        ("-P N=1,2", "no command", "after `--`"),
    ] {
        let ended = tune(&bench(), &[&Vec::from_iter(arguments.split(' '))]).exits(2);
        let ended = ended.tells(shown).tells(problem);
        assert!(!ended.stderr.contains("tune.toml"), "{}", ended.stderr);
    }
}
