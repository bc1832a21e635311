//! What a command leaves behind is killed, and what the machine does to it is not held against it.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::project::{Ended, HANG, Project, wait_until};

#[test]
fn what_leaves_the_process_group_ends_with_its_command() {
    for escape in [
        "timeout 120 sh hang.sh",
        "setsid sh hang.sh > /dev/null 2>&1",
        "env -i setsid sh hang.sh",
    ] {
        let project = Project::new();
        project.write("hang.sh", HANG);
        project.on_run(&format!(
            "[ $x != 1 ] || {{ {escape} & until [ -e pids ]; do sleep 0.01; done; }}"
        ));
        assert_eq!(project.json(&[])["failures"], json!({}));
        project.assert_hung_processes_end();
    }
}

#[test]
fn what_leaves_the_process_group_ends_when_tunewright_is_killed() {
    let project = Project::new();
    project.write("hang.sh", HANG);
    project.on_run("[ $x != 1 ] || timeout 120 sh hang.sh");
    Ended::wait(project.signal_at_hang(&mut project.command(&[]), Signal::KILL));
    project.assert_hung_processes_end();
}

#[test]
fn a_full_disk_or_a_size_limit_ends_the_run_and_the_candidate_is_tried_again() {
    for (write, cause) in [
        ("cat data.txt > /dev/full", "a disk is full"),
        (
            r#"(ulimit -f 1; head -c 9000 /dev/zero > "$dir/big")"#,
            "limit on its size",
        ),
    ] {
        let project = Project::new();
        project.on_build(&format!("[ $x != 1 ] || [ -e ../room ] || {write}"));
        project.tune(&[]).exits(1).tells(cause);
        project.write("../room", "");
        let result = project.json(&[]);
        assert_eq!(
            [&result["best"]["X"], &result["failures"]],
            [&json!(1), &json!({})]
        );
    }
}

#[test]
fn a_candidate_that_gets_a_shutdowns_signal_first_is_not_blamed() {
    let project = Project::new();
    project.on_run(&format!("[ $x != 1 ] || [ -e pids ] || {{ {HANG}; }}"));
    let search = project.command(&[]).spawn().unwrap();
    wait_until("a script hangs", || project.path("pids").exists());
    let script = project
        .read("pids")
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    kill_process(Pid::from_raw(script).unwrap(), Signal::TERM).unwrap();
    project.assert_hung_processes_end();
    kill_process(Pid::from_child(&search), Signal::TERM).unwrap();
    Ended::wait(search).exits(143);
    assert_eq!(project.json(&[])["failures"], json!({}));
}

#[test]
fn a_candidates_own_words_about_sizes_do_not_end_the_search() {
    let project = Project::new();
    project.on_run("[ $x != 1 ] || { echo tile file too large; exit 1; }");
    assert_eq!(project.json(&[])["best"]["X"], 3);
}

#[test]
fn a_file_that_a_limit_cut_short_is_excused_though_the_script_goes_on() {
    let project = Project::new();
    project.on_run(r#"[ $x != 1 ] || head -c 900000 /dev/zero > "$dir/big" || out=short"#);
    let mut limited = project.program("sh");
    let line = r#"ulimit -f 400; exec "$0" tune "my projéct/tune.toml""#;
    let ended = Ended::of(limited.args(["-c", line, env!("CARGO_BIN_EXE_tunewright")]));
    ended.exits(1).tells("ulimit -f");
    assert_eq!(project.json(&[])["best"]["X"], 1);
}
