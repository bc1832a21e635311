//! What would otherwise take a wrapper script: steps, surroundings, and standard output.

use std::fs;

use serde_json::json;

use crate::project::{Ended, Project};

pub fn project(text: &str) -> Project {
    let project = Project::new();
    project.write(
        "tune.toml",
        format!("[parameters]\nX = [5, 3, 1, 4]\n{text}\n"),
    );
    project
}

/// The run is `script`, which gets X as `$1`.
pub fn running(script: &str, rest: &str) -> Project {
    let project = project(&format!("[run]\ncommand = ['./run.sh', '{{X}}']\n{rest}"));
    project.script("run.sh", script);
    project
}

const BY_PATTERN: &str = "[metric]\npattern = 'time: (\\S+)'\nexact = true";

/// Every key of a step. The cost is X times the number in the input, and X=1 prints a wrong sum.
pub const EVERYTHING: &str = r#"[build]
command = [["sh", "-c", "echo $N > x"], ["cp", "x", "copy"]]
env = { N = "{X}" }
cwd = "{dir}/inner"
[run]
command = ["./run.sh", "{dir}/inner/copy"]
env = { LABEL = "time", COUNT = 2 }
cwd = "data"
stdin = "factor"
before = ["sh", "-c", "echo 7 > '{dir}/fresh'"]
after = ["rm", "{dir}/fresh"]
[metric]
pattern = '^time: (\S+) ms'
exact = true
[check]
stdout = true
ignore_lines = '^pid'
"#;

pub fn set_up_everything(project: &Project) {
    fs::create_dir_all(project.path("data")).unwrap();
    project.write("data/factor", "10\n");
    project.script(
        "run.sh",
        r#"set -e; read x < "$1"; read factor; read fresh < "${1%inner/copy}fresh"; test -f factor
           echo "$LABEL: $((x * factor)) ms, sum $((fresh * COUNT + (x == 1)))"; echo "pid $$"; echo "in $1""#,
    );
}

#[test]
fn steps_get_their_surroundings_and_each_counts_for_the_winner() {
    let project = project(EVERYTHING);
    set_up_everything(&project);
    let result = project.json(&[]);
    assert_eq!(
        (&result["best"], &result["best_metric"]),
        (&json!({"X": 3}), &json!(30.0))
    );
    assert_eq!(result["failures"], json!({"wrong_output": 1}));
    assert_eq!(project.json(&[])["source"], "cache");

    project.write("data/factor", "20\n");
    assert_eq!(project.json(&[])["best_metric"], 60.0);
    for (old, new) in [
        ("COUNT = 2", "COUNT = 3"),
        ("echo 7", "echo 8"),
        ("'^pid'", "'^pi'"),
    ] {
        project.edit(old, new);
        assert_eq!(project.json(&[])["source"], "search", "{new}");
    }
}

#[test]
fn apply_and_a_bundle_have_the_same_steps() {
    let project = project(EVERYTHING);
    set_up_everything(&project);
    project.json(&[]);
    let (built, bundle) = (project.path("built"), project.path("bundle"));
    project
        .run("apply", &["--dir", built.to_str().unwrap()])
        .exits(0);
    assert_eq!(project.read("built/inner/copy"), "3\n");

    let ended = project
        .run("bundle", &["--out", bundle.to_str().unwrap()])
        .exits(0);
    assert_eq!(ended.stderr, "");
    assert!(
        project
            .read("bundle/trial.json")
            .contains(r#""metric": 30.0"#)
    );
    fs::remove_dir_all(project.path("data")).unwrap();
    fs::remove_file(project.path("run.sh")).unwrap();
    Ended::of(&mut project.program(bundle.join("replay.sh").to_str().unwrap())).exits(0);
    assert!(
        project
            .read("bundle/replay/stdout")
            .starts_with("time: 30 ms, sum 14")
    );
}

#[test]
fn a_failed_step_is_named_and_those_after_it_do_not_run() {
    let steps = "[['true'], ['sh', '-c', 'echo error: no; exit 3'], ['touch', 'reached']]";
    let project = project(&format!("[build]\ncommand = {steps}\nenv.X = '{{X}}'"));
    let ended = project.tune(&[]).exits(1).tells("exit code 3: error: no");
    ended.tells("$ X=5 sh -c 'echo error: no; exit 3'\n");
    assert!(!project.path("reached").exists());
}

#[test]
fn after_runs_however_the_run_ended_and_neither_is_timed() {
    let hooks = "before = ['sh', '-c', 'sleep 0.3; test {X} != 4']\nafter = ['sh', '-c', 'echo {X} >> cleaned']";
    let limit = "[[limits]]\nmeasure = 'cpu_time'\nat_most = '10s'";
    let project = running("test $1 != 3", &format!("{hooks}\n{limit}"));
    project.edit("[5, 3, 1, 4]", "[5, 3, 4]");
    let result = project.json(&[]);
    assert!(result["baseline_metric"].as_f64() < Some(0.3), "{result}");
    assert_eq!(result["failures"], json!({"crash": 2}));
    let mut cleaned = project.words("cleaned");
    cleaned.dedup();
    assert_eq!(cleaned, ["3", "4", "5"]);
}

#[test]
fn a_result_that_after_removes_is_explained() {
    let project = running(
        "echo $1 > cost",
        "after = ['rm', 'cost']\n[metric]\nfile = 'cost'",
    );
    project
        .tune(&[])
        .exits(1)
        .tells("results are read once `after` has run");
}

#[test]
fn a_pattern_that_matches_nothing_shows_the_output() {
    let ended = running("echo took $1 ms; echo time: 1 >&2", BY_PATTERN)
        .tune(&[])
        .exits(1);
    let ended = ended.tells("standard output has no match for `time: (\\S+)`");
    ended.tells("took 5 ms\n  [standard error]\n  time: 1");
}

#[test]
fn a_number_is_found_after_much_output_that_is_not_text() {
    let script =
        r"head -c 300000 /dev/urandom; printf '\ntime: %s\r\n' $1; head -c 300000 /dev/zero";
    assert_eq!(running(script, BY_PATTERN).json(&[])["best_metric"], 1.0);
}

#[test]
fn a_time_in_another_unit_is_not_taken_for_less() {
    let script = "case $1 in 1) echo time: 1 fortnight;; *) echo time: $1 msec;; esac";
    assert_eq!(
        running(script, BY_PATTERN).json(&[])["failures"],
        json!({"no_metric": 1})
    );
    let script = r#"u=us; [ $1 = 1 ] && u=ms; echo "{\"real_time\": $1, \"time_unit\": \"$u\"}""#;
    assert_eq!(
        running(script, "[metric]\nkey = 'real_time'\nexact = true").json(&[])["best"]["X"],
        3
    );

    let script = "case $1 in 1) echo time: 1.2 ms;; *) echo time: ${1}00 µs;; esac";
    let result = running(script, BY_PATTERN).json(&[]);
    assert_eq!(
        (&result["best"]["X"], &result["best_metric"]),
        (&json!(3), &json!(300.0))
    );
}

#[test]
fn json_on_standard_output_is_checked_but_for_its_metric() {
    let script =
        r#"echo banner; echo "{\"runs\": [{\"name\": \"a\", \"ms\": $1, \"sum\": $(($1 == 1))}]}""#;
    let rest = "[metric]\nkey = 'runs[name=a].ms'\nexact = true\n[check]\nstdout = true";
    let result = running(script, rest).json(&[]);
    assert_eq!(
        (&result["best"]["X"], &result["failures"]),
        (&json!(3), &json!({"wrong_output": 1}))
    );
}

#[test]
fn only_the_number_that_is_read_is_left_out_of_the_check() {
    let check = "exact = true\n[check]\nstdout = true";
    for (script, metric) in [
        (
            "echo arrival time: $(($1 == 1)); echo time: $1",
            "pattern = 'time: (\\S+)'",
        ),
        (
            "echo sum $(($1 == 1)); echo time: $1 > /dev/stdout; echo ok",
            "pattern = 'time: (\\S+)'",
        ),
        (
            r#"echo "{\"ms\": $1, \"hash\": 18446744073709551611$(($1 == 1))}""#,
            "key = 'ms'",
        ),
    ] {
        let result = running(script, &format!("[metric]\n{metric}\n{check}")).json(&[]);
        assert_eq!(result["best"]["X"], 3, "{script}");
    }
}

#[test]
fn binary_output_must_be_equal_even_in_its_spaces() {
    let script = r"case $1 in 1) printf '\0a  b';; *) printf '\0a b';; esac; echo $1 > cost";
    let rest = "[metric]\nfile = 'cost'\nexact = true\n[check]\nstdout = true";
    assert_eq!(running(script, rest).json(&[])["best"]["X"], 3);
}

#[test]
fn a_check_with_nothing_left_to_compare_is_refused() {
    let rest = format!("{BY_PATTERN}\n[check]\nstdout = true\nignore_lines = ['^time', '^pid']");
    let ended = running("echo time: $1; echo pid $$", &rest).tune(&[]);
    ended
        .exits(1)
        .tells("standard output has nothing in it to compare");
}

#[test]
fn peak_memory_is_that_of_the_largest_process() {
    let project = running(
        "dd if=/dev/zero of=/dev/null bs=${1}0M count=1",
        "[metric]\nmeasure = 'peak_memory'",
    );
    let result = project.json(&[]);
    let mebibytes = |key: &str| result[key].as_f64().unwrap() / f64::from(1 << 20);
    assert!((10.0..20.0).contains(&mebibytes("best_metric")), "{result}");
    assert!(
        (50.0..60.0).contains(&mebibytes("baseline_metric")),
        "{result}"
    );
}

#[test]
fn cpu_time_leaves_waiting_out() {
    let project = running("sleep 0.3", "[metric]\nmeasure = 'cpu_time'");
    project.edit("[5, 3, 1, 4]", "[5]");
    assert!(project.json(&[])["best_metric"].as_f64() < Some(0.3));
}

#[test]
fn a_variable_that_looks_secret_is_kept_out_of_a_report_and_a_bundle() {
    let rest = format!("env.API_TOKEN = 'hunter2hunter2'\n{BY_PATTERN}");
    let project = running("echo time: $1 $API_TOKEN; test $1 != 3", &rest);
    assert_eq!(project.json(&[])["failures"], json!({"crash": 1}));
    for (command, out) in [("report", "page.html"), ("bundle", "bundle")] {
        project
            .run(command, &["--out", project.path(out).to_str().unwrap()])
            .exits(0);
    }
    for name in [
        "page.html",
        "bundle/replay.sh",
        "bundle/trial.json",
        "bundle/recorded/stdout",
    ] {
        let text = project.read(name);
        assert!(
            text.contains("time") || text.contains("API_TOKEN"),
            "{name}"
        );
        assert!(!text.contains("hunter2"), "{name}");
    }
}

#[test]
fn a_mistake_is_shown_with_its_line_and_its_cure() {
    for (rest, line, cure) in [
        ("cwd = 'nowhere'", 5, "name a folder"),
        ("stdin = 'nothing'", 5, "name a file"),
        (
            "stdin = 'data.txt'\n[check]\nfile = 'data.txt'",
            7,
            "name a file that the command writes",
        ),
        ("env = ['A=1']", 5, "write env = {"),
        ("env.PATH = 'bin:$PATH'", 5, "set it in a shell"),
        ("env.'A B' = 1", 5, "use letters"),
        ("before = 'rm -f x'", 5, r#"["rm", "-f", "x"]"#),
        ("after = [['rm'], []]", 5, "start the list with the program"),
        ("[metric]\npattern = '(ms'", 6, "needs a backslash"),
        ("[metric]\npattern = 'a'\nkey = 'b'", 7, "keep only one"),
        (
            "[metric]\nmeasure = 'cputime'",
            6,
            "did you mean `cpu_time`",
        ),
        (
            "[metric]\nmeasure = 'cpu_time'\nfile = 'x'",
            7,
            "keep only one",
        ),
        (
            "[metric]\nmeasure = 'cpu_time'\nexact = true",
            7,
            "remove `exact`",
        ),
        ("[metric]\nkey = 'runs[name=a.ms'", 6, "close it"),
        ("[check]\nstdout = true\nfile = 'x'", 7, "keep only one"),
        (
            "[check]\nfile = 'x.npy'\nignore_lines = 'a'",
            7,
            "compare text",
        ),
        (
            "[build]\ncommand = [['a'], ['b']]\nforce = ['-g']",
            7,
            "into the command",
        ),
    ] {
        let ended = running("", rest).tune(&[]).exits(2);
        ended.tells(&format!("tune.toml:{line}:")).tells(cure);
    }
}
