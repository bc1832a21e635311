//! Exports, imports and tables of trials.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use serde_json::{Value, json};

use crate::looking::FILE;
use crate::project::{Ended, Project};

/// Where version 1 of the store keeps the sample record.
const PLACE: &str = "kernels_scale-2ef3db2a/cd341bec303a88c2ab761473689c4297.json";
const EXPORT: &str = include_str!("format1/export.json");

impl Project {
    fn exported(&self) -> String {
        self.cache_command(&["export"]).exits(0).stdout
    }

    fn import(&self, texts: &[&str]) -> Ended {
        let mut words = vec!["import".to_owned(), "--json".to_owned()];
        for (number, text) in texts.iter().enumerate() {
            self.write(&format!("{number}.json"), text);
            words.push(format!("my projéct/{number}.json"));
        }
        self.cache_command(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn frozen(&self, winners: &str) -> Ended {
        let mut command = self.command(&["--json"]);
        command.env("TUNEWRIGHT_MODE", "frozen");
        Ended::of(command.env("TUNEWRIGHT_WINNERS", winners)).exits(0)
    }

    pub fn with_sample_record() -> Self {
        let (project, private) = (Self::new(), fs::Permissions::from_mode(0o700));
        let path = project.cache().join(PLACE);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, include_str!("format1/record.json")).unwrap();
        for path in path.ancestors().take(3) {
            fs::set_permissions(path, private.clone()).unwrap();
        }
        project
    }
}

#[test]
fn a_record_and_an_export_of_version_1_still_open() {
    let (tuned, fresh) = (Project::with_sample_record(), Project::new());
    fresh.import(&[EXPORT]).exits(0);
    for project in [&tuned, &fresh] {
        let shown = project.cache_command(&["show", "scale"]).exits(0);
        shown
            .prints("30.00 µs  width=w8")
            .prints("25.0% ± 2.5%")
            .prints("4 trials");
        project.call(&["report"]).exits(0);
    }
    assert_eq!(tuned.exported(), fresh.exported());
    let table = tuned.cache_command(&["export", "--csv"]).stdout;
    assert!(
        table.contains("w8,0,0.03,500.000,250.000\nw8,1,,"),
        "{table}"
    );
}

#[test]
fn a_winner_is_served_elsewhere_from_an_import_or_straight_from_its_file() {
    for make in [Project::new, Project::tree] {
        let [tuned, other] = [(); 2].map(|()| {
            // The key leaves out a named file that a command writes, if the store knows of it.
            let project = make();
            project.edit(r#""{dir}"]"#, r#""{dir}", "builds"]"#);
            project
        });
        let mut expected = tuned.json(&[]);
        (expected["source"], expected["trials"]) = (json!("cache"), json!(0));
        other.write("builds", "left over");
        other.write("winners.json", tuned.exported());
        assert_eq!(other.frozen("").json()["source"], "none");

        assert_eq!(other.frozen("my projéct/winners.json").json(), expected);
        assert!(!other.cache().exists());
        other.import(&[&tuned.exported()]).exits(0);
        assert_eq!(other.frozen("").json(), expected);
        assert_eq!(other.read("builds"), "left over");

        assert_eq!(
            other.run("apply", &["--json"]).json()["design"],
            expected["design"]
        );
        assert_eq!(other.json(&["--continue"])["design"], expected["design"]);
        assert_eq!(other.listed()[0]["imported"], false);
    }
}

#[test]
fn a_file_of_winners_serves_where_the_store_is_someone_elses() {
    let project = Project::new();
    project.json(&[]);
    let file = project.path("winners.json");
    let name = file.to_str().unwrap();
    project.cache_command(&["export", "-o", name]).exits(0);
    let mode = |name| project.path(name).metadata().unwrap().permissions().mode();
    assert_eq!(mode("winners.json"), mode("data.txt"));
    // Only root can give files away. A store that others can write is refused likewise.
    if chown(project.cache(), Some(65533), None)
        .and_then(|()| chown(&file, Some(65533), None))
        .is_err()
    {
        fs::set_permissions(project.cache(), fs::Permissions::from_mode(0o777)).unwrap();
    }
    assert_eq!(
        project.frozen("").tells("is not used").json()["best"]["X"],
        5
    );
    let served = project.frozen(name);
    assert_eq!(
        (&served.json()["best"]["X"], &*served.stderr),
        (&json!(1), "")
    );
    project
        .frozen("gone.json")
        .tells("cannot read the winners in");
}

#[test]
fn merging_gives_one_result_in_any_order_and_however_often() {
    let edited = |changes: &[(&str, &str)]| {
        let edit = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
        changes.iter().fold(EXPORT.to_owned(), edit)
    };
    let later = edited(&[("1790000000", "1790000001"), ("0.03", "0.02")]);
    let tied = edited(&[("1790000000", "1790000001"), ("0.03", "0.01")]);
    let other = edited(&[("Sample GPU", "Another GPU")]);
    let [forward, backward, at_once] = [(); 3].map(|()| Project::new());
    let texts = [EXPORT, &later, &tied, &other];
    for (one, two) in texts.iter().zip(texts.iter().rev()) {
        forward.import(&[one]).exits(0);
        backward.import(&[two]).exits(0);
        at_once.write("one.json", one);
        let mut merge = at_once.program(env!("CARGO_BIN_EXE_tunewright"));
        merge.env("TUNEWRIGHT_WINNERS", at_once.path("one.json"));
        Ended::of(merge.args(["cache", "export", "--merge", "-o", "my projéct/all.json"])).exits(0);
    }
    let merged = forward.exported();
    assert_eq!(
        [&backward.exported(), &at_once.read("all.json")],
        [&merged; 2]
    );
    assert!(merged.find("Another GPU") < merged.find("Sample GPU") && merged.contains("0.02"));
    let counts = json!({"added": 0, "replaced": 0, "unchanged": 2, "passed_over": 0});
    assert_eq!(forward.import(&texts).json(), counts);
    assert_eq!(forward.exported(), merged);
}

#[test]
fn an_import_never_replaces_what_was_measured_here() {
    let project = Project::new();
    project.json(&[]);
    let mut export: Value = serde_json::from_str(&project.exported()).unwrap();
    let entry = &mut export["winners"][0];
    (entry["winner"], entry["created"]) = (entry["baseline"].clone(), json!(u64::MAX));
    assert_eq!(
        project.import(&[&export.to_string()]).json()["passed_over"],
        1
    );
    project.write("winners.json", export.to_string());
    assert_eq!(
        project.frozen("my projéct/winners.json").json()["best"]["X"],
        1
    );
}

#[test]
fn a_bad_export_is_refused_with_its_cause_and_nothing_is_imported() {
    let project = Project::new();
    for (text, cause) in [
        (
            &*EXPORT.replace(r#""format": 1"#, r#""format": 2, "new": 1"#),
            "needs a newer tunewright",
        ),
        (&EXPORT.replace("margin", "margn"), "unknown field `margn`"),
        (
            &EXPORT.replace(r#"  "winners"#, "<<<<<<< HEAD\n\"winners"),
            "a merge conflict",
        ),
        (&EXPORT[..200], "EOF while parsing"),
        ("", "is not what `tunewright cache export` writes"),
    ] {
        project
            .import(&[EXPORT, text])
            .exits(2)
            .tells("1.json")
            .tells(cause);
    }
    assert!(!project.cache().exists());
    project
        .cache_command(&["export"])
        .exits(1)
        .tells("nothing is stored");
    project
        .cache_command(&["export", "all.json"])
        .exits(2)
        .tells("goes after -o");
}

#[test]
fn exported_trials_replay_and_no_cell_is_a_formula() {
    for (metric, costs) in [
        ("", "1 8 2 4"),
        ("maximize = true", "8 1 4 2"),
        ("", "-1 6 0 2"),
    ] {
        let project = Project::new();
        project.edit(
            "[5, 3, 1, 4]",
            "['=1+1', '-O2', '@a,\"b', '16', 'bad']\ntime_ms = [-1]",
        );
        project.edit("exact = true", &format!("exact = true\n{metric}"));
        project.on_run(&format!(
            "set -- {costs}; case $x in =*) cost=$2;; -*) cost=$4;; @*) cost=$3;; 16) cost=$1;; *) exit 1;; esac"
        ));
        project.json(&["--jobs", "1"]);
        project
            .cache_command(&["export", FILE, "--csv", "-o", "my projéct/t.csv"])
            .exits(0);
        let table = project.read("t.csv");
        let starts = [
            "X,time_ms parameter,time_ms,",
            "'=1+1,-1,",
            "'-O2,",
            "\"'@a,\"\"b\",",
            "'16,",
            "bad,-1,,",
        ];
        assert!(
            table
                .lines()
                .zip(starts)
                .all(|(line, start)| line.starts_with(start)),
            "{table}"
        );
        let flags = ["--strategy", "exhaustive", "--trials", "2", "--json"];
        let replayed = project.call(&[&["replay", "my projéct/t.csv"][..], &flags].concat());
        assert_eq!(replayed.exits(0).json()["score"], 0.25, "{table}");
    }
}
