//! `tunewright cache`, but for what ships winners.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{Ended, HANG, Project};

pub const FILE: &str = "my projéct/tune.toml";

impl Project {
    pub fn call(&self, words: &[&str]) -> Ended {
        Ended::of(self.program(env!("CARGO_BIN_EXE_tunewright")).args(words))
    }

    pub fn cache_command(&self, words: &[&str]) -> Ended {
        self.call(&[&["cache"], words].concat())
    }

    pub fn listed(&self) -> Vec<Value> {
        let listing = self.cache_command(&["list", "--json"]).exits(0).json();
        listing["records"].as_array().unwrap().clone()
    }

    pub fn record_file(&self, listed: &Value) -> PathBuf {
        let name = format!("{}.json", listed["id"].as_str().unwrap());
        let folders = fs::read_dir(self.cache()).unwrap();
        let mut paths = folders.map(|folder| folder.unwrap().path().join(&name));
        paths.find(|path| path.exists()).unwrap()
    }

    /// Makes the newest record look as if it were made at `created`.
    pub fn backdate(&self, created: u64) {
        let path = self.record_file(&self.listed()[0]);
        let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        record["created"] = created.into();
        fs::write(path, record.to_string()).unwrap();
    }
}

#[test]
fn a_record_is_listed_and_shown_by_tune_file_name_or_id() {
    let project = Project::new();
    project
        .cache_command(&["list"])
        .exits(0)
        .prints("0 winners");
    assert!(!project.cache().exists());
    project.edit("exact = true", "exact = true\nmaximize = true");
    project.on_run("cost=$((10 - x)); [ $x = 4 ] && out=wrong");
    project.json(&[]);

    project.cache_command(&["list"]).prints("80.0%  X=1");
    let id = project.listed()[0]["id"].as_str().unwrap()[..6].to_owned();
    for what in [FILE, "demo", &id] {
        let shown = project.cache_command(&["show", what]).exits(0);
        shown
            .prints("winner    9  X=1")
            .prints("1 × wrong output")
            .prints("input.data.txt");
    }
    project
        .cache_command(&["show", "demp"])
        .exits(2)
        .tells("did you mean `demo`?");
}

#[test]
fn a_shown_record_counts_each_reason_for_failing_by_itself() {
    let project = Project::new();
    project.on_run("[ $x = 5 ] || { [ $x = 3 ] && echo bad tile || echo no room for $x; exit 1; }");
    project.json(&[]);
    project
        .cache_command(&["show", "demo"])
        .prints("2 × crash: exit code 1: no room for ")
        .prints("1 × crash: exit code 1: bad tile");
}

#[test]
fn explain_names_the_fields_that_differ_from_the_nearest_record() {
    let project = Project::new();
    let explain = || {
        project
            .cache_command(&["explain", FILE, "--json"])
            .exits(0)
            .json()
    };
    assert_eq!(
        (&explain()["hit"], &explain()["nearest"]),
        (&json!(false), &Value::Null)
    );
    project.json(&[]);
    let nearest = explain()["nearest"].clone();
    assert_eq!(explain()["hit"], true);

    project.edit("1, 4]", "1, 2]");
    project.json(&[]);
    project.edit("1, 2]", "1, 4]");
    project.write("data.txt", "other");
    let (builds, found) = (project.read("builds"), explain());
    assert_eq!(
        (&found["hit"], &found["nearest"]),
        (&json!(false), &nearest)
    );
    assert_eq!(found["differences"].as_array().unwrap().len(), 1);
    project
        .cache_command(&["explain", FILE])
        .prints("\n  input data.txt changed\n");
    project
        .cache_command(&["show", FILE])
        .exits(1)
        .tells("input data.txt changed");
    assert_eq!(project.read("builds"), builds);
}

#[test]
fn prune_takes_damage_and_only_on_request_old_or_outdated_records() {
    let project = Project::new();
    project.json(&[]);
    project.backdate(1000);
    project.edit("[run]", "[run]\ntimeout = 9");
    project.json(&[]);
    project.backdate(2000);
    let beside = |name: String| {
        project
            .record_file(&project.listed()[0])
            .with_file_name(name)
    };
    let [damaged, newer] = ["a", "b"].map(|digit| beside(digit.repeat(32) + ".json"));
    fs::write(&damaged, "{").unwrap();
    fs::write(&newer, r#"{"format": 2}"#).unwrap();

    let prune = |flags: &[&str]| {
        project
            .cache_command(&[&["prune"], flags].concat())
            .exits(0)
    };
    project
        .cache_command(&["prune", "--older-than", "30"])
        .exits(2)
        .tells("give a unit");
    prune(&["--older-than", "30d", "--dry-run"]).prints("would remove 3 items");
    prune(&[])
        .prints("removed 1 item")
        .tells("needs a newer tunewright");
    assert_eq!((damaged.exists(), project.listed().len()), (false, 2));
    prune(&["--outdated"]).prints("removed 1 item");
    assert_eq!(project.json(&[])["source"], "cache");
    prune(&["--older-than", "30d"]);
    assert_eq!((newer.exists(), project.listed().len()), (true, 0));
}

#[test]
fn clear_spares_other_names_running_searches_and_files_that_are_not_the_stores() {
    let project = Project::new();
    project.json(&[]);
    project.edit("demo", "other");
    project.json(&[]);
    let strangers = ["notes.json", "photos-20240101"].map(|name| project.cache().join(name));
    fs::write(&strangers[0], "{}").unwrap();
    fs::create_dir(&strangers[1]).unwrap();
    fs::write(strangers[1].join("album.json"), "{}").unwrap();
    project
        .cache_command(&["clear", "demo"])
        .exits(0)
        .prints("removed 1 item");
    assert_eq!(project.listed()[0]["key"]["name"], "other");

    project.on_run(&format!("[ $x = 1 ] && {{ {HANG}; }}"));
    let mut search = project.signal_at_hang(&mut project.command(&[]), Signal::CONT);
    project
        .cache_command(&["clear"])
        .exits(0)
        .tells("its search may be running");
    search.kill().unwrap();
    search.wait().unwrap();
    project.assert_hung_processes_end();
    project.cache_command(&["prune"]).prints("removed 0 items");
    project
        .cache_command(&["clear"])
        .prints("unfinished search");
    assert_eq!(fs::read_dir(project.cache()).unwrap().count(), 2);
    assert!(strangers[1].join("album.json").exists());
}

#[test]
fn names_and_logs_never_steer_a_terminal() {
    let project = Project::new();
    project.edit("demo", r"de\u001b[2J\u009b\u202emo");
    project.edit("[5, 3, 1, 4]", r#"["a\u001b]0;x\u0007", "b\r\u009bc"]"#);
    project.on_run(r#"cost=1; case $x in b*) printf '\033[31mred'; exit 1;; esac"#);
    project.json(&[]);
    assert!(
        project
            .run("space", &["--json"])
            .stdout
            .contains(r"b\r\u009bc")
    );
    for words in [
        "list",
        "list --json",
        "show",
        "show --json",
        "explain",
        "export",
        "export --csv",
        "clear",
    ] {
        let words: Vec<&str> = words.split(' ').chain([FILE]).collect();
        let shown = project.cache_command(&words).exits(0).stdout;
        let steers = |c: char| c == '\u{202e}' || (c.is_control() && c != '\n');
        assert!(
            !shown.is_empty() && !shown.contains(steers),
            "{words:?}: {shown:?}"
        );
    }
}
