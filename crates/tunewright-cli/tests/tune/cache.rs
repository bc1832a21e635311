use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::project::{Ended, Project};

/// Where the answer comes from after `change`, and that it is stored again.
fn source_after(project: &Project, change: impl FnOnce(&Project)) -> serde_json::Value {
    project.json(&[]);
    change(project);
    let source = project.json(&[])["source"].clone();
    assert_eq!(project.json(&[])["source"], "cache");
    source
}

#[test]
fn a_second_process_measures_nothing_and_says_so() {
    let project = Project::noisy();
    let mut expected = project.json(&[]);
    let calls = || (project.read("builds"), project.read("runs"));
    let before = calls();
    (expected["source"], expected["trials"]) = (json!("cache"), json!(0));
    assert_eq!(project.json(&[]), expected);
    project
        .tune(&[])
        .prints("from the cache")
        .prints("--retune");
    assert_eq!(calls(), before);
}

#[test]
fn a_retune_searches_again_and_replaces_the_winner() {
    let project = Project::new();
    project.on_run("[ -e flipped ] && cost=$((10 - x))");
    project.json(&[]);
    project.write("flipped", "");
    assert_eq!(project.json(&["--retune"])["trials"], 4);
    assert_eq!(project.json(&[])["best"]["X"], 5);
}

#[test]
fn an_edited_input_program_or_script_is_a_miss() {
    let changes: [fn(&Project); 3] = [
        |project| project.write("data.txt", "other"),
        |project| project.on_build("# edited"),
        |project| project.on_run("# edited"),
    ];
    for change in changes {
        assert_eq!(source_after(&Project::new(), change), "search");
    }
}

#[test]
fn a_changed_setting_is_a_miss() {
    for (old, new) in [
        ("demo", "other"),
        ("1, 4]", "1, 2]"),
        ("inputs", "constraints = ['X > 1']\ninputs"),
        (r#""{X}", "{dir}""#, r#""{X}", "{dir}", "-g""#),
        ("[run]", "[run]\ntimeout = 99"),
        ("exact = true", "exact = true\nmaximize = true"),
        ("[check]\nfile = \"{dir}/out\"", ""),
    ] {
        assert_eq!(
            source_after(&Project::new(), |p| p.edit(old, new)),
            "search",
            "{new}"
        );
    }
}

#[test]
fn a_change_deep_in_an_input_folder_is_a_miss() {
    let project = Project::new();
    fs::create_dir_all(project.path("src/deep")).unwrap();
    project.write("src/deep/a.h", "1");
    project.edit("data.txt", "src");
    assert_eq!(
        source_after(&project, |p| p.write("src/deep/a.h", "2")),
        "search"
    );
}

#[test]
fn an_edited_header_is_a_miss_that_names_it() {
    let project = Project::new();
    for folder in ["inc", "other"] {
        fs::create_dir(project.path(folder)).unwrap();
    }
    project.write("k.c", "#include <stdio.h>\n#include \"near.h\"");
    project.write("near.h", " # include <deep.h>\n#include \"../above.h\"");
    project.edit("X =", "INC = ['inc', 'other']\nX =");
    project.edit(
        r#""{X}", "{dir}""#,
        r#""{X}", "{dir}", "k.c", "-I", "{INC}""#,
    );
    let tune = || project.tune(&["--trials", "1"]).exits(0);
    tune();
    for (header, miss) in [
        ("other/deep.h", "input other/deep.h is new\n"),
        ("other/deep.h", "input other/deep.h changed\n"),
        ("../above.h", "input ../above.h is new\n"),
    ] {
        project.write(header, miss);
        tune().tells(miss);
    }
    project.write("inc/unused.h", "");
    tune().prints("from the cache");
}

#[test]
fn a_header_that_the_build_generates_is_not_an_input() {
    for exists_already in [false, true] {
        let project = Project::new();
        project.write("k.c", "#include \"config.h\"");
        if exists_already {
            project.write("config.h", "");
        }
        project.edit(r#""{X}", "{dir}""#, r#""{X}", "{dir}", "k.c""#);
        project.on_build("echo \"#define X $x\" >> config.h");
        assert_eq!(source_after(&project, |_| {}), "cache");
    }
}

#[test]
fn an_upgraded_compiler_is_a_miss_even_if_a_parameter_names_it() {
    let project = Project::new();
    fs::create_dir(project.path("bin")).unwrap();
    let install =
        |name, version| project.script(name, &format!("exec ./build.sh \"$@\" # {version}"));
    install("bin/cc-a", 1);
    install("bin/cc-b", 1);
    project.edit("X =", "CC = ['a', 'b']\nX =");
    project.edit("./build.sh", "cc-{CC}");
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let source =
        || Ended::of(project.command(&["--json"]).env("PATH", &path)).json()["source"].clone();
    assert_eq!([source(), source()], ["search", "cache"]);
    install("bin/cc-b", 2);
    assert_eq!(source(), "search");
}

#[test]
fn comments_search_settings_and_the_folder_are_not_part_of_the_key() {
    let project = Project::new();
    project.json(&[]);
    let moved = Project::new();
    moved.edit("[check]", "[search] # a comment\ntrials = 2\n[check]");
    let mut command = moved.command(&["--json", "--seed", "3"]);
    let ended = Ended::of(command.env("TUNEWRIGHT_CACHE_DIR", project.cache()));
    assert_eq!(ended.json()["source"], "cache");
}

#[test]
fn a_named_file_that_a_command_writes_is_not_an_input() {
    for exists_already in [false, true] {
        let project = Project::new();
        project.edit(r#""run.sh", "{dir}""#, r#""run.sh", "{dir}", "runs""#);
        if exists_already {
            project.write("runs", "old\n");
        }
        assert_eq!(source_after(&project, |_| {}), "cache");
        assert_eq!(
            source_after(&project, |p| p.write("data.txt", "other")),
            "search"
        );
    }
}

#[test]
fn an_input_that_is_edited_during_the_search_is_reported_and_is_a_miss() {
    let project = Project::new();
    project.on_build("[ $x != 5 ] || grep -q edited run.sh || echo '# edited' >> run.sh");
    project
        .tune(&[])
        .exits(0)
        .tells("`run.sh` changed during the search");
    assert_eq!(project.json(&[])["source"], "search");
}

#[test]
fn frozen_mode_only_looks_up_and_off_mode_not_even_that() {
    let project = Project::new();
    let in_mode = |mode| Ended::of(project.command(&["--json"]).env("TUNEWRIGHT_MODE", mode));
    for mode in ["frozen", "off"] {
        let result = in_mode(mode).exits(0).json();
        assert_eq!(result["decision"], "baseline");
        assert_eq!(result["source"], "none");
        assert_eq!(result["best_metric"], json!(null));
    }
    assert!(!project.cache().exists() && !project.path("builds").exists());
    project.json(&[]);
    assert_eq!(in_mode("frozen").json()["best"]["X"], 1);
    assert_eq!(in_mode("off").json()["best"]["X"], 5);
    in_mode("fast")
        .exits(2)
        .tells("use tune, background, frozen or off");
}

#[test]
fn a_store_that_cannot_be_trusted_costs_one_warning_and_leaves_no_files() {
    let project = Project::new();
    let temporary = project.path("tmp");
    for folder in [project.cache(), temporary.clone()] {
        fs::create_dir(folder).unwrap();
    }
    fs::set_permissions(project.cache(), fs::Permissions::from_mode(0o777)).unwrap();
    let ended = Ended::of(project.command(&["--json"]).env("TMPDIR", &temporary)).exits(0);
    assert_eq!(ended.json()["best"]["X"], 1);
    assert_eq!(ended.stderr.matches("warning").count(), 1);
    for folder in [project.cache(), temporary] {
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    }
}
