//! Nothing of the user's is lost, and no secret is given away.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use crate::looking::FILE;
use crate::project::{Ended, Project};

const TUNEWRIGHT: &str = env!("CARGO_BIN_EXE_tunewright");

/// Each command with its output flag.
const OUTPUTS: [&[&str]; 4] = [
    &["tune", FILE, "--save-design"],
    &["report", "-o"],
    &["cache", "export", "-o"],
    &["cache", "export", "--csv", "-o"],
];

#[test]
fn no_output_flag_overwrites_a_tune_file_an_input_or_other_data() {
    let project = Project::new();
    project.edit("data.txt", "sizes.json");
    project.write("sizes.json", "1 2 3");
    project.write("unlisted.json", r#"{"size": 3}"#);
    project.write("unlisted.html", "<p>mine</p>");
    symlink("tune.toml", project.path("link.json")).unwrap();
    project.json(&[]);
    let names = [
        "tune.toml",
        "link.json",
        "run.sh",
        "sizes.json",
        "unlisted.json",
        "unlisted.html",
    ];
    for (name, command) in names.iter().flat_map(|name| OUTPUTS.map(|it| (name, it))) {
        let (before, path) = (project.read(name), format!("my projéct/{name}"));
        let slip = project.call(&[command, &[&path]].concat());
        slip.exits(2).tells("would overwrite");
        assert_eq!(project.read(name), before);
    }
}

#[test]
fn an_output_replaces_an_earlier_one_under_any_name() {
    let project = Project::new();
    for (number, command) in OUTPUTS.into_iter().enumerate() {
        let name = format!("result-{number}");
        for _ in 0..2 {
            project.call(&[command, &[&name]].concat()).exits(0);
        }
    }
}

/// An export with the project's winner under `count` keys, which `change` makes.
fn export_of(project: &Project, count: usize, change: impl Fn(&mut Value, usize)) -> String {
    let mut export = project.cache_command(&["export"]).exits(0).json();
    let copy = |number| {
        let mut winner = export["winners"][0].clone();
        change(&mut winner["key"], number);
        winner
    };
    export["winners"] = (0..count).map(copy).collect();
    export.to_string()
}

#[test]
fn merges_side_by_side_lose_no_winner() {
    const MERGES: usize = 6;
    let project = Project::new();
    project.json(&[]);
    let named = |stem, count| {
        export_of(&project, count, |key, n| {
            key["name"] = json!(format!("{stem}{n}"))
        })
    };
    project.write("all.json", named("old", 300));
    project.write("new.json", named("new", MERGES));
    project
        .cache_command(&["import", "my projéct/new.json"])
        .exits(0);
    let merge = |number| {
        let mut merge = project.program(TUNEWRIGHT);
        merge.args(["cache", "export", "--merge", "-o", "my projéct/all.json"]);
        merge.arg(format!("new{number}")).spawn().unwrap()
    };
    for merge in Vec::from_iter((0..MERGES).map(merge)) {
        Ended::wait(merge).exits(0);
    }
    let all: Value = serde_json::from_str(&project.read("all.json")).unwrap();
    assert_eq!(all["winners"].as_array().unwrap().len(), 300 + MERGES);
}

#[test]
fn a_miss_among_many_exported_winners_is_explained_by_the_one_with_its_input() {
    let project = Project::new();
    project.json(&[]);
    let export = export_of(&project, 100, |key, number| {
        if number > 0 {
            key["input"]["data.txt"] = json!(format!("{number:02x}").repeat(16));
        }
    });
    project.write("winners.json", export);
    project.cache_command(&["clear"]).exits(0);
    project.edit("cost.total", "cost.other");
    let mut tune = project.command(&[]);
    tune.env("TUNEWRIGHT_MODE", "frozen");
    let missed = Ended::of(tune.env("TUNEWRIGHT_WINNERS", project.path("winners.json")));
    let missed = missed.exits(0).tells("the source");
    assert!(!missed.stderr.contains("data.txt"), "{}", missed.stderr);
}

#[test]
fn cleaning_leaves_what_only_looks_like_the_stores() {
    const ID: &str = "9e107d9d372bb6826bd81d3542a419d6";
    let project = Project::new();
    project.json(&[]);
    let ours = fs::read_dir(project.cache()).unwrap().next().unwrap();
    let ours = ours.unwrap().path();
    let theirs = project.cache().join("responses-20240131");
    let empty = project.cache().join("build-20240201");
    let files = [
        (theirs.join(format!("{ID}.json")), "cut sho"),
        (theirs.join(format!("{ID}.lock")), ""),
        (theirs.join(format!("{ID}.work/notes")), "mine"),
        (ours.join(format!("{ID}.json")), r#"{"answer": 42}"#),
    ];
    fs::create_dir(&empty).unwrap();
    for (path, text) in &files {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let prune = project.cache_command(&["prune"]);
    prune.exits(0).prints("removed 0");
    let clear = project.cache_command(&["clear"]);
    clear.exits(0).prints("removed 1 item");
    assert!(empty.is_dir() && files.iter().all(|(path, _)| path.is_file()));
}

fn files_below(folder: &Path) -> Vec<u8> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let read = |path: std::path::PathBuf| fs::read(&path).unwrap_or_else(|_| files_below(&path));
    paths.flat_map(read).collect()
}

#[test]
fn secrets_stay_out_of_records_reports_and_bundles() {
    let project = Project::new();
    project.edit(r#""data.txt""#, r#""data.txt", ".env""#);
    project.edit(r#"["sh", "#, r#"["env", "API_TOKEN=made-up-1", "sh", "#);
    project.write(".env", "DB_PASSWORD='made-up-2'\n");
    project.on_run(
        r#". ./.env; echo "error: $API_TOKEN $DB_PASSWORD $CI_SECRET" | tee "$dir/seen"
        [ "${API_TOKEN#*-}" = up-1 ] && [ $x != 3 ] || exit 1"#,
    );
    let call = |words: &[&str]| {
        let mut command = project.program(TUNEWRIGHT);
        Ended::of(command.args(words).env("CI_SECRET", "made-up-3")).exits(0)
    };
    fs::create_dir(project.path("../out")).unwrap();
    call(&["tune", FILE]);
    call(&["report", "-o", "out/report.html"]);
    call(&["bundle", FILE, "--trial", "2", "-o", "out/failed"]);
    call(&["bundle", FILE, "-o", "out/winner"])
        .tells("API_TOKEN")
        .tells("inputs/.env");
    for folder in [project.cache(), project.path("../out")] {
        let all = String::from_utf8_lossy(&files_below(&folder)).into_owned();
        assert!(all.contains("error: *** *** ***") && !all.contains("made-up"));
    }
    let mut replay = project.program(project.path("../out/winner/replay.sh").to_str().unwrap());
    assert!(Ended::of(&mut replay).stderr.contains("API_TOKEN"));
    Ended::of(replay.env("API_TOKEN", "made-up-1")).exits(0);
}

#[test]
fn no_separator_makes_a_formula_of_a_value() {
    let project = Project::new();
    project.edit(
        "X = [5, 3, 1, 4]",
        r#"X = [5]
Y = ["a;=1+1", "b|@c", "d; \"+2", "e,-3 -4", "f;'g", "f;g"]"#,
    );
    project.json(&[]);
    project
        .cache_command(&["export", "--csv", "-o", "my projéct/t.csv"])
        .exits(0);
    let table = project.read("t.csv");
    assert!(
        table.contains("'a;'=1+1") && table.contains("'f;''g"),
        "{table}"
    );
    for cell in table.split([',', ';', '|', ' ', '\n']) {
        assert!(
            !cell.trim_matches('"').starts_with(['=', '+', '-', '@']),
            "{table}"
        );
    }
}

#[test]
fn a_checked_file_outlasts_a_build_that_cleans_and_a_run_that_empties_its_folder() {
    for (build, run) in [("rm -f kept/out", ""), ("", "rm -r kept; mkdir kept")] {
        let project = Project::new();
        std::fs::create_dir(project.path("kept")).unwrap();
        project.write("kept/out", "precious");
        project.check("file = 'kept/out'");
        project.on_build(build);
        project.on_run(&format!("{run}\necho right > kept/out"));
        assert_eq!(project.json(&["--jobs", "1"])["best"]["X"], 1);
        assert_eq!(project.read("kept/out"), "precious");
        assert!(!project.path(".tunewright-old").exists());
    }
}

#[test]
fn a_design_is_not_saved_over_a_file_that_the_search_turned_out_to_read() {
    let project = Project::new();
    project.write("repeats.json", "3");
    project.on_run("cat repeats.json");
    let ended = project.tune(&["--save-design", "my projéct/repeats.json"]);
    ended.exits(2).tells("an input of the search");
    assert_eq!(project.read("repeats.json"), "3");
}

#[test]
fn secrets_with_longer_names_and_from_a_sourced_file_stay_out_of_the_report() {
    let project = Project::new();
    std::fs::create_dir(project.path("conf")).unwrap();
    project.write("conf/.env", "API_KEY=from-a-file\n");
    project.on_run(". conf/.env; [ $x != 4 ] || { echo $API_KEY $GITHUB_TOKEN_CI; exit 1; }");
    for (name, flags) in [
        ("tune", &[][..]),
        ("report", &["-o", "my projéct/report.html"]),
    ] {
        let mut command = project.subcommand(name, flags);
        Ended::of(command.env("GITHUB_TOKEN_CI", "from-a-variable")).exits(0);
    }
    let report = project.read("report.html");
    assert!(report.contains("*** ***") && !report.contains("from-a-"));
}
