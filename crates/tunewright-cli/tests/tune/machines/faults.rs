//! Workers that are lost, and machines that cannot be used.

use super::{Lab, once_for};

const KILL_THE_WORKER: &str = "kill -KILL $PPID; sleep 60";

#[test]
fn a_worker_that_is_killed_ended_or_frozen_costs_no_trial() {
    let lab = Lab::new(&["a", "b"]);
    lab.edit("cooldown = 0", "cooldown = 0\ntimeout = 2");
    lab.edit("attempts = 2", "attempts = 3");
    let faults = [
        once_for(15, KILL_THE_WORKER),
        once_for(1, "kill -TERM $PPID $$"),
        once_for(8, "kill -STOP $PPID"),
    ];
    lab.on_run(&faults.join("\n"));
    let ended = lab.tune(&[]).exits(0).tells("is lost, and is retried");
    assert_eq!(ended.tells("no answer for 2s").json()["trials"], 20);
    lab.assert_nothing_is_lost(20);
    assert!(lab.is_empty("tmp-a") && lab.is_empty("tmp-b"));
}

#[test]
fn a_long_run_is_not_taken_for_silence() {
    let lab = Lab::new(&["a"]);
    lab.values(2);
    lab.edit("cooldown = 0", "cooldown = 0\ntimeout = 2");
    lab.on_run(&once_for(1, "sleep 3"));
    lab.tune(&[]).exits(0);
    assert_eq!(lab.words("connections"), ["a"]);
}

#[test]
fn a_machine_that_keeps_failing_is_retired_and_its_candidate_moves_on() {
    let lab = Lab::new(&["a", "b"]);
    lab.on_run(&format!(
        "[ $MACHINE = a -a $x != 20 ] && {{ {KILL_THE_WORKER}; }}"
    ));
    lab.tune(&[])
        .exits(0)
        .tells("`a` is retired: attempt 2 of 2 failed");
    lab.assert_nothing_is_lost(20);
    assert_eq!(lab.words("connections"), ["a", "a", "a", "b"]);
}

#[test]
fn a_candidate_that_takes_every_worker_down_is_named() {
    let lab = Lab::new(&["a", "b"]);
    lab.values(3);
    lab.on_run(&format!("[ $x = 2 ] && {{ {KILL_THE_WORKER}; }}"));
    lab.tune(&[])
        .exits(1)
        .tells("  a: attempt 2 of 2 failed: during X=2, the connection closed")
        .tells("  b: attempt 2 of 2 failed: during X=2, the connection closed");
}

#[test]
fn a_machine_on_which_everything_begins_to_crash_blames_no_candidate() {
    let lab = Lab::new(&["a", "b"]);
    lab.on_run("[ $MACHINE = a -a $x != 20 ] && touch broken; [ -e broken ] && exit 9");
    lab.tune(&[])
        .exits(0)
        .tells("`a` is retired: the baseline fails there");
    lab.assert_nothing_is_lost(20);
}

#[test]
fn a_baseline_that_fails_everywhere_is_the_users_to_mend() {
    let lab = Lab::new(&["a", "b"]);
    lab.on_run("echo no such library; exit 1");
    lab.tune(&[])
        .exits(1)
        .tells("the baseline (X=20) failed")
        .tells("no such library")
        .tells("list any others in `inputs`");
    lab.on_run("[ $MACHINE = b ] || exit 1");
    lab.tune(&[]).exits(0).tells("`a` is retired");
}

#[test]
fn with_no_machine_left_the_run_stops_and_later_resumes() {
    let lab = Lab::new(&["a", "b"]);
    lab.on_connect(r#"[ -e "$LAB/down" ] && { echo no route to host >&2; exit 255; }"#);
    let outage = once_for(10, r#"touch "$LAB/down""#);
    lab.on_run(&format!(
        "{outage}\n[ -e \"$LAB/down\" ] && {{ {KILL_THE_WORKER}; }}"
    ));
    let flags = &["--strategy", "exhaustive"];
    let stopped = lab.tune(flags).exits(1).tells("no machine is left");
    let finished = stopped
        .tells("no route to host")
        .stderr
        .matches("/20] X=")
        .count();
    assert!(finished > 1);
    lab.tune(flags).exits(1).tells("no machine is left");

    std::fs::remove_file(lab.path("down")).unwrap();
    assert_eq!(lab.tune(flags).exits(0).json()["trials"], 20 - finished);
    lab.assert_nothing_is_lost(20);

    lab.write("down", "");
    assert_eq!(lab.tune(flags).exits(0).json()["source"], "cache");
    lab.write("connections", "");
    let frozen = crate::project::Ended::of(lab.command(&[]).env("TUNEWRIGHT_MODE", "frozen"));
    assert_eq!(frozen.exits(0).json()["best"]["X"], 1);
    assert_eq!(lab.read("connections"), "");
}

#[test]
fn a_login_banner_is_named_and_passed_over() {
    let lab = Lab::new(&["a"]);
    lab.values(2);
    lab.on_connect(r"printf 'Welcome!\nYou have mail'");
    lab.tune(&[])
        .exits(0)
        .tells("`Welcome! You have mail`")
        .tells("login banner");
}

#[test]
fn what_is_no_worker_of_this_version_is_explained() {
    for (lines, message, connections) in [
        (
            "echo tunewright-worker 99 9.0.0; exit",
            "9.0.0 speaks protocol version 99",
            1,
        ),
        (
            r"printf 'tunewright-worker 3 0\r\n'; exit",
            "through a terminal",
            1,
        ),
        (
            "echo Account expired; exit 1",
            "printed `Account expired`",
            2,
        ),
        ("exec </dev/null", "has to pass standard input on", 2),
        ("exec no-such-program", "give its path as `program`", 2),
    ] {
        let lab = Lab::new(&["a"]);
        lab.on_connect(lines);
        lab.tune(&[]).exits(1).tells(message);
        assert_eq!(lab.words("connections").len(), connections, "{lines}");
    }
}

#[test]
fn ray_without_the_python_package_says_what_to_install() {
    let lab = Lab::new(&[]);
    lab.append("[[machines]]\nname = 'cluster'\nray = 'auto'");
    lab.script(
        "python",
        r#"echo "No module named 'tunewright'" >&2; exit 1"#,
    );
    let mut tune = lab.command(&[]);
    crate::project::Ended::of(tune.env("_TUNEWRIGHT_PYTHON", lab.path("python")))
        .exits(1)
        .tells("pip install 'tunewright[ray]'");
}

#[test]
fn the_end_of_a_time_budget_cancels_a_run_and_keeps_its_worker() {
    let lab = Lab::new(&["a", "b"]);
    lab.on_run("[ $x = 20 ] || sleep 60");
    lab.edit("[run]", "[run]\ntimeout = '10m'");
    let result = lab.tune(&["--time", "2s"]).exits(0).json();
    assert_eq!(
        (&result["decision"], &result["trials"]),
        (&"baseline".into(), &1.into())
    );
    assert_eq!(lab.words("connections"), ["a", "b"]);
}

#[test]
fn a_connector_that_only_chatters_is_given_up() {
    for chatter in [
        "while echo queued; do sleep 0.05; done",
        "while printf .; do sleep 0.05; done",
    ] {
        let lab = Lab::new(&["a"]);
        lab.edit("attempts = 2", "attempts = 1\ntimeout = '500ms'");
        lab.on_connect(chatter);
        lab.tune(&[]).exits(1).tells("no answer for 500ms");
    }
}
