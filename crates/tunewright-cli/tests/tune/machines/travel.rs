//! What goes to a worker, what comes back, and what is left behind.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use super::{Lab, TUNEWRIGHT};
use crate::project::{Ended, HANG, wait_until};

#[test]
fn machines_measure_side_by_side_and_leave_nothing_behind() {
    let lab = Lab::new(&["a", "b"]);
    // Neither can finish a candidate until the other has begun one.
    lab.on_run(
        r#"[ $x = 20 ] || { touch "$LAB/at-$MACHINE"
        until [ -e "$LAB/at-a" -a -e "$LAB/at-b" ]; do sleep 0.01; done; }"#,
    );
    let result = lab.tune(&["--jobs", "1"]).exits(0).json();
    assert_eq!(
        (&result["best_metric"], &result["trials"]),
        (&1.0.into(), &20.into())
    );
    lab.assert_nothing_is_lost(20);
    assert_eq!(lab.words("builds").len(), 20);
    assert!(!lab.path("runs").exists());
    assert!(
        ["tmp", "tmp-a", "tmp-b"]
            .iter()
            .all(|folder| lab.is_empty(folder))
    );
}

#[test]
fn a_file_travels_once_however_many_runs_and_names_it_has() {
    let lab = Lab::new(&["a"]);
    lab.write("data.txt", "a payload that is easy to count");
    lab.on_build(r#"cp data.txt "$dir/copy""#);
    lab.on_run(r#"cmp data.txt "$dir/copy" || exit 1; echo spoilt > data.txt"#);
    lab.on_connect(r#"tee "$LAB/sent" | "$@"; exit"#);
    lab.tune(&[]).exits(0);
    lab.assert_nothing_is_lost(20);
    assert_eq!(lab.read("sent").matches("a payload").count(), 1);
}

#[test]
fn wrong_outputs_crashes_and_timeouts_come_back_as_the_candidates_own() {
    let lab = Lab::new(&["a", "b"]);
    lab.values(5);
    lab.edit("[metric]", "timeout = 2\n[metric]");
    lab.on_run("case $x in 1) out=wrong;; 2) echo boom; exit 3;; 3) sleep 60;; esac");
    let result = lab.tune(&[]).exits(0).tells("exit code 3: boom").json();
    assert_eq!(result["best"]["X"], 4);
    let expected = serde_json::json!({"wrong_output": 1, "crash": 1, "timeout": 1});
    assert_eq!(result["failures"], expected);
}

#[test]
fn a_check_command_sees_all_that_the_run_wrote() {
    let lab = Lab::new(&["a", "b"]);
    lab.values(4);
    lab.edit(
        r#"file = "{dir}/out""#,
        "command = ['cmp', '{dir}/deep/link', '{baseline.dir}/deep/link']",
    );
    lab.on_build(r#"mkdir "$dir/deep"; echo 0 > "$dir/deep/state""#);
    lab.on_run(r#"echo $((x == 1 ? 7 : 0)) > "$dir/deep/state"; ln -sf state "$dir/deep/link""#);
    assert_eq!(lab.tune(&[]).exits(0).json()["best"]["X"], 2);
}

#[test]
fn a_build_in_place_with_results_and_inputs_outside_dir_works_too() {
    let lab = Lab::new(&["a", "b"]);
    let text = lab.read("tune.toml");
    let file = r#"inputs = ["../above.txt"]
        parameters.X = [9, 8, 7, 6, 5, 4, 3, 2, 1]
        prepare.command = ["cp", "data.txt", "{dir}/ready"]
        build.command = ["sh", "-c", "echo {X} > product"]
        run.command = ["sh", "run.sh", "product", "{prepare.dir}/ready"]
        metric = { file = "out/cost", exact = true }"#;
    lab.write(
        "tune.toml",
        format!("{file}\n{}", &text[text.find("[retry]").unwrap()..]),
    );
    lab.write("../above.txt", "data");
    lab.write("run.sh", r#"cmp ../above.txt "$2" && cp product out/cost"#);
    fs::create_dir(lab.path("out")).unwrap();
    lab.tune(&[]).exits(0);
    lab.assert_nothing_is_lost(9);
    for trial in lab.record()["finding"]["trials"].as_array().unwrap() {
        assert_eq!(
            trial["samples"][0].as_f64(),
            trial["choice"]["config"]["X"].as_f64()
        );
    }
}

#[test]
fn builds_that_are_the_same_run_once_even_when_they_meet() {
    let lab = Lab::new(&["a", "b", "c"]);
    lab.on_build(r#"echo $((x == 20 ? 20 : x > 10 ? 30 : 40)) > "$dir/x""#);
    assert_eq!(lab.tune(&[]).exits(0).json()["trials"], 20);
    assert_eq!(lab.runs().iter().filter(|(_, x)| *x != 20).count(), 2);
}

#[test]
fn a_worker_cannot_name_a_file_that_was_not_asked_for() {
    let empty = r#"{"file":{"contents":{"digest":"e3b0c44298fc1c149afbf4c8996fb924","size":0},"executable":false}}"#;
    for (name, kind) in [
        ("candidate/dir/../../../../../planted", empty),
        ("$LAB/planted", empty),
        ("project/planted", empty),
        ("candidate/dir/out", r#"{"link":"/"}"#),
    ] {
        let lab = Lab::new(&["a"]);
        lab.edit("[check]", "[check]\ncommand = ['true']");
        lab.on_connect(&format!(
            r#"cat <<END
tunewright-worker 3 0
{{"opened":{{"folder":"/w","device":{{"gpu":null,"cpu":{{}},"programs":{{}}}},"gpus":0}}}}
{{"need":[]}}
{{"ended":{{"end":"timed_out","output":"","place":0,"entries":[{{"name":"{name}","kind":{kind}}}]}}}}
END
cat > /dev/null; exit"#
        ));
        lab.tune(&[]).exits(1).tells("would leave its folder");
        assert!(!lab.path("planted").exists() && !lab.path("../planted").exists());
    }
}

#[test]
fn a_result_outside_the_project_is_refused_before_anything_runs() {
    let lab = Lab::new(&["a"]);
    lab.edit("{dir}/metrics.json", "../metrics.json");
    lab.tune(&[]).exits(2).tells("cannot come back");
}

#[test]
fn a_worker_whose_input_closes_ends_its_command_and_cleans_up() {
    for signal in [Signal::KILL, Signal::INT] {
        let lab = Lab::new(&["a"]);
        lab.on_run(&format!(r#"[ $x = 20 ] || {{ cd "$LAB"; {HANG}; }}"#));
        Ended::wait(lab.signal_at_hang(&mut lab.command(&[]), signal));
        lab.assert_hung_processes_end();
        wait_until("the worker has cleaned up", || lab.is_empty("tmp-a"));
    }
}

#[test]
fn a_worker_by_itself_greets_and_refuses_what_is_no_message() {
    let lab = Lab::new(&[]);
    let worker = |input: Stdio| Ended::of(lab.program(TUNEWRIGHT).arg("worker").stdin(input));
    worker(Stdio::null())
        .exits(0)
        .prints("tunewright-worker 3 ");
    let text = fs::File::open(lab.path("tune.toml")).unwrap();
    worker(text.into()).exits(1).tells("in place of a message");
}

#[test]
fn two_runs_take_turns_on_a_machine() {
    // They share the temporary folder of the workers, or else that of the tuning runs.
    for shares_workers in [true, false] {
        let labs = [Lab::new(&["a"]), Lab::new(&["a"])];
        let shared = labs[0].path("tmp");
        let runs = labs.each_ref().map(|lab| {
            lab.values(6);
            let busy = shared.join("busy");
            lab.on_run(&format!(
                "mkdir {busy:?} || exit 1; sleep 0.01; rmdir {busy:?}"
            ));
            let mut command = lab.command(&[]);
            match shares_workers {
                true => lab.on_connect(&format!("TMPDIR={shared:?}")),
                false => drop(command.env("TMPDIR", &shared)),
            }
            command.spawn().unwrap()
        });
        for (lab, run) in labs.iter().zip(runs) {
            Ended::wait(run).exits(0);
            lab.assert_nothing_is_lost(6);
        }
    }
}
