use serde_json::json;

use crate::project::Project;

#[test]
fn each_way_of_failing_is_counted_and_none_of_them_wins() {
    let project = Project::new();
    project.edit("[5, 3, 1, 4]", "[10, 1, 2, 3, 4, 5, 6, 7, 9]");
    project.on_build("[ $x != 1 ]");
    project.on_run(
        r#"case $x in
            2) out=wrong ;;
            3) exit 0 ;;
            4) exit 3 ;;
            5) kill -s KILL $$ ;;
            6) cost=NaN ;;
            7) cost='"inf"' ;;
            9) cost='"9.5"' ;;
        esac"#,
    );
    let ended = project
        .tune(&["--json"])
        .exits(0)
        .tells("killed by SIGKILL");
    let result = ended
        .tells("{dir}/out differs from the baseline's at byte 0")
        .json();
    let failures = json!({"build_error": 1, "wrong_output": 2, "crash": 2, "no_metric": 2});
    assert_eq!(result["failures"], failures);
    assert_eq!(result["best_metric"], 9.5);
}

#[test]
fn a_candidate_that_goes_wrong_only_in_the_finals_is_unrepeatable() {
    let project = Project::noisy();
    project.on_run("[ $x = 1 ] && [ $(grep -c 1 runs) -gt 5 ] && out=wrong");
    let result = project.json(&[]);
    assert_eq!(result["failures"], json!({"unrepeatable_output": 1}));
    assert_eq!(result["best"]["X"], 3);
}

#[test]
fn a_metric_left_by_an_earlier_run_is_not_believed() {
    let project = Project::noisy();
    project.on_run(r#"[ $x = 1 ] && [ -e ran-$x ] && echo right > "$dir/out" && exit; : > ran-$x"#);
    assert_eq!(project.json(&[])["failures"], json!({"no_metric": 1}));
}

#[test]
fn a_file_that_the_command_never_writes_is_neither_believed_nor_lost() {
    let project = Project::new();
    project.write("expected.bin", "precious");
    project.edit("{dir}/out", "expected.bin");
    project
        .tune(&[])
        .exits(1)
        .tells("did not write expected.bin");
    assert_eq!(project.read("expected.bin"), "precious");
}

#[test]
fn a_failing_baseline_stops_the_run_and_shows_its_command_and_log() {
    let project = Project::new();
    project.on_build("echo to stdout; echo to stderr >&2; exit 7");
    let ended = project
        .tune(&["--json"])
        .exits(1)
        .tells("the baseline (X=5) failed");
    let ended = ended
        .tells("exit code 7")
        .tells("  $ ./build.sh 5 .\n  to stdout\n  to stderr\n");
    assert_eq!(ended.stdout, "");
    assert_eq!(project.words("builds"), ["5"]);
}

#[test]
fn a_baseline_that_failed_is_tried_again_by_the_next_run() {
    let project = Project::new();
    project.on_run("[ -e mended ] || exit 1");
    project.tune(&[]).exits(1);
    project.write("mended", "");
    assert_eq!(project.json(&[])["trials"], 4);
}

#[test]
fn a_program_that_is_not_found_comes_with_a_hint() {
    let project = Project::new();
    project.edit("./build.sh", "build.sh");
    project
        .tune(&[])
        .exits(1)
        .tells("not on PATH")
        .tells("write ./build.sh");
}

#[test]
fn what_a_child_prints_cannot_steer_the_terminal() {
    for failing in [5, 3] {
        let project = Project::new();
        project.on_build(&format!(
            r"printf 'a\033[2J\rb\007\377'; [ $x != {failing} ]"
        ));
        let ended = project.tune(&[]).tells(r"a\u{1b}[2J\rb");
        let shown = ended.stdout + &ended.stderr;
        assert!(
            !shown.contains(|c: char| c.is_control() && c != '\n'),
            "{shown:?}"
        );
    }
}
