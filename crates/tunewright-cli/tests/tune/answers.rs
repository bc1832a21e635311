//! A candidate wins only by doing all of its work, from the same start as the others.

use rustix::process::Signal;
use serde_json::json;

use crate::project::{Ended, HANG, Project};

#[test]
fn a_benchmark_that_reports_an_error_loses() {
    let project = Project::new();
    project.on_run(r#"[ $x != 1 ] || cost='1, "error_message": "out of memory"'"#);
    let result = project.tune(&["--json"]).tells("out of memory").json();
    assert_eq!(result["failures"], json!({"no_metric": 1}));
    assert_eq!(result["best"]["X"], 3);
}

#[test]
fn a_time_of_zero_loses_and_a_count_of_zero_wins() {
    for (project, key, best) in [
        (Project::new(), "real_time", 3),
        (Project::noisy(), "mean", 3),
        (Project::new(), "spills", 1),
    ] {
        project.edit("cost.total", &format!("cost.{key}"));
        project.on_run(&format!(r#"cost="1, \"{key}\": $((x - 1))""#));
        assert_eq!(project.json(&[])["best"]["X"], best, "{key}");
    }
}

#[test]
fn the_result_says_if_outputs_were_not_compared() {
    let project = Project::new();
    assert_eq!(project.json(&[])["outputs_compared"], true);
    assert!(!project.tune(&[]).stdout.contains("not compared"));
    project.edit("[check]\nfile = \"{dir}/out\"", "");
    assert_eq!(project.json(&[])["outputs_compared"], false);
    project
        .tune(&[])
        .prints("not compared, because there is no [check]");
}

#[test]
fn a_redirection_or_a_pipe_is_refused_with_the_command_to_write() {
    for words in ["<', 'data.txt", "|', 'cat", ">{dir}/log", "2>&1"] {
        let project = Project::new();
        project.edit(
            r#""run.sh", "{dir}""#,
            &format!("'run.sh', '{{dir}}', '{words}'"),
        );
        let line = words.replace("', '", " ");
        let cure = format!(r#"["sh", "-c", "sh run.sh {{dir}} {line}"]"#);
        project.tune(&[]).exits(2).tells(&cure);
    }
    let project = Project::new();
    project.edit(
        r#""run.sh", "{dir}""#,
        "'run.sh', '{dir}', '<f4', '>0.5', 'a|b'",
    );
    project.tune(&[]).exits(0);
}

/// The commands write their checked file over one of the user's.
fn with_precious_file() -> Project {
    let project = Project::new();
    project.write("golden", "precious");
    project.edit("{dir}/out", "golden");
    project.on_run(&format!(
        "echo $((x == 1)) > golden; if [ -e hold ]; then {HANG}; fi"
    ));
    project
}

#[test]
fn a_checked_file_that_was_there_before_is_there_afterwards() {
    let project = with_precious_file();
    assert_eq!(project.json(&[])["best"]["X"], 3);
    assert_eq!(project.read("golden"), "precious");
    assert!(!project.path("golden.tunewright-old").exists());
}

#[test]
fn after_a_kill_even_a_run_that_searches_nothing_puts_it_back() {
    let project = with_precious_file();
    project.write("hold", "");
    Ended::wait(project.signal_at_hang(&mut project.command(&[]), Signal::KILL));
    project.assert_hung_processes_end();
    project.write("golden", "written since");
    Ended::of(project.command(&[]).env("TUNEWRIGHT_MODE", "frozen")).exits(0);
    assert_eq!(project.read("golden"), "precious");
    assert_eq!(project.read("golden.tunewright-new"), "written since");
}

#[test]
fn every_run_finds_its_folder_as_the_build_left_it() {
    for machines in [
        "",
        "[[machines]]\nname = 'here'\nconnect = ['env']\ngpus = []",
    ] {
        let project = Project::new();
        let program = format!("program = '{}'", env!("CARGO_BIN_EXE_tunewright"));
        let program = if machines.is_empty() { "" } else { &program };
        project.check(&format!("command = ['true']\n{machines}\n{program}"));
        project.on_build(r#"cd "$dir"; echo a > data; : > gone; touch -t 200101010000 old"#);
        project.on_run(
            r#"(cd "$dir" && mkdir made && rm gone && grep -q a data && echo b > data) || exit 1
            [ -e build.sh ] && [ ! "$dir/old" -ot build.sh ] && exit 1; touch "$dir/old""#,
        );
        let result = project.json(&[]);
        assert_eq!(
            (&result["best"]["X"], &result["failures"]),
            (&json!(1), &json!({}))
        );
    }
}

#[test]
fn a_timed_build_starts_from_an_empty_folder_every_time() {
    let project = Project::noisy();
    project.edit("[run]\ncommand = [\"sh\", \"run.sh\", \"{dir}\"]", "");
    project.on_build(r#"mkdir "$dir/objects" && sh run.sh "$dir""#);
    assert_eq!(project.json(&[])["best"]["X"], 1);
}

#[test]
fn an_output_beside_the_tune_file_does_not_stop_the_next_run_unless_it_is_the_users() {
    let project = Project::new();
    project.on_run("(set -C; echo $x > archive.gz) || exit 1");
    assert_eq!(project.json(&[])["failures"], json!({}));
    assert!(!project.path("archive.gz").exists());

    let project = Project::new();
    project.write("archive.gz", "precious");
    project.on_run("(set -C; echo $x > archive.gz) || exit 1");
    // File times are coarse.
    std::thread::sleep(std::time::Duration::from_millis(20));
    project.tune(&[]).exits(1).tells("archive.gz");
    assert_eq!(project.read("archive.gz"), "precious");
}

#[test]
fn a_run_that_skips_its_work_or_fails_over_its_last_output_starts_without_that() {
    for script in [
        "[ -e out ] && exit; echo data > out; echo $1 >> works",
        "mkdir out || exit; echo data > out/file; echo $1 >> works",
    ] {
        let project = Project::new();
        project.write("run.sh", script);
        project.write(
            "tune.toml",
            "parameters.X = [1, 2]\nrun.command = ['sh', 'run.sh', '{X}']",
        );
        assert_eq!(project.json(&[])["failures"], json!({}));
        assert!(project.read("works").matches('2').count() > 1, "{script}");
        assert!(!project.path("out").exists());
    }
}

#[test]
fn errors_count_in_whatever_form_a_benchmark_reports_them() {
    for (fields, best) in [
        (r#""errors": ["out of memory"]"#, 3),
        (r#""error": {"code": 2, "message": "lost"}"#, 3),
        (r#""failed": 1"#, 3),
        (r#""result": "failed""#, 3),
        (r#""errors": [], "failed": 0, "error": 1"#, 1),
        (r#""errors": [0.5], "error": {"max": 0.5}"#, 1),
    ] {
        let project = Project::new();
        project.on_run(&format!("[ $x != 1 ] || cost='1, {fields}'"));
        assert_eq!(project.json(&[])["best"]["X"], best, "{fields}");
    }
}

#[test]
fn a_run_that_hangs_does_not_use_up_the_time_of_a_search_for_a_size() {
    let project = Project::new();
    project.on_run("[ $x != 3 ] || sleep 120");
    let result = project.json(&["--time", "8", "--strategy", "exhaustive"]);
    assert_eq!(result["failures"], json!({"timeout": 1}));
    assert_eq!(result["best"]["X"], 1);
}

#[test]
fn retry_gives_a_failing_build_or_run_on_this_machine_that_many_attempts() {
    let project = Project::new();
    project.edit("[check]", "[retry]\nattempts = 3\ncooldown = 0\n[check]");
    project.on_build("[ $x != 1 ] || [ $(grep -c 1 builds) = 2 ]");
    project.on_run("case $x-$(grep -c $x runs) in 1-[12] | 4-*) exit 1 ;; esac");
    let result = project.json(&[]);
    assert_eq!(result["best"]["X"], 1);
    assert_eq!(result["failures"], json!({"crash": 1}));
    assert_eq!(project.read("runs").matches('4').count(), 3);
}

#[test]
fn a_run_that_takes_many_times_the_best_time_is_stopped_and_not_tried_again() {
    let project = Project::new();
    project.write(
        "tune.toml",
        "[parameters]\nT = [0, 120]\n[run]\ncommand = ['sleep', '{T}']",
    );
    let ended = project.tune(&["--json"]).tells("[run] was stopped after");
    assert_eq!(ended.json()["failures"], json!({"timeout": 1}));
    assert_eq!(project.json(&["--continue"])["trials"], 0);
}
