//! A stored winner serves only while all that its commands used is as it was.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{Ended, HANG, Project};

const PROGRAM: &str = r#"#include <stdio.h>
#include "costs.h"
int main(int argc, char **argv) {
    int costs[] = {COSTS};
    return fprintf(fopen(argv[1], "w"), "%d\n", costs[N - 1]) < 0;
}
"#;

impl Project {
    /// The winner's value of the only parameter, and where it came from.
    fn answer(&self, flags: &[&str], variables: &[(&str, &str)]) -> (i64, String) {
        let mut command = self.command(&[flags, &["--json"]].concat());
        let result = Ended::of(command.envs(variables.iter().copied()))
            .exits(0)
            .json();
        let best = result["best"].as_object().unwrap().values().next().unwrap();
        (
            best.as_i64().unwrap(),
            result["source"].as_str().unwrap().to_owned(),
        )
    }

    /// A search finds `best`, and the next run has it from the store.
    #[track_caller]
    fn searches_once_for(&self, best: i64) {
        assert_eq!(self.answer(&[], &[]), (best, "search".into()));
        self.has_stored(best);
    }

    #[track_caller]
    fn has_stored(&self, best: i64) {
        assert_eq!(self.answer(&[], &[]), (best, "cache".into()));
    }

    /// A C program whose metric is the `N`th of the costs in a header.
    fn in_c(build: &str) -> Self {
        let project = Self::new();
        project.write("prog.c", PROGRAM);
        project.write("costs.h", "#define COSTS 30, 20, 10");
        let text = format!(
            r#"parameters.N = [1, 2, 3]
            build.command = ["sh", "-c", '{build}', "sh", "{{N}}", "{{dir}}"]
            run.command = ["{{dir}}/prog", "{{dir}}/cost"]
            metric = {{ file = "{{dir}}/cost", exact = true }}"#
        );
        project.write("tune.toml", text);
        project
    }
}

#[test]
fn a_header_that_cmake_builds_counts_and_an_unrelated_file_does_not() {
    let project = Project::in_c(r#"cmake -S . -B "$2" -DN=$1 && cmake --build "$2""#);
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)\nset(CMAKE_C_COMPILER_FORCED ON)\nproject(p C)\n\
         add_executable(prog prog.c)\ntarget_compile_definitions(prog PRIVATE N=${N})\n",
    );
    project.searches_once_for(3);
    project.write("data.txt", "edited");
    project.write("notes.md", "new");
    project.has_stored(3);
    project.write("costs.h", "#define COSTS 30, 5, 10");
    let ended = project.tune(&["--json"]).tells("file costs.h changed\n");
    assert_eq!(ended.json()["best"]["N"], 2);
    project.write("costs.h", "#define COSTS 30, 20, 10");
    project.has_stored(3);
}

#[test]
fn what_make_only_looks_at_or_finds_by_a_wildcard_counts() {
    let project = Project::in_c(r#"make -s lib.o && make -s N=$1 OUT="$2""#);
    project.write("lib.in", "int unused;");
    project.write(
        "Makefile",
        "all: lib.o\n\tcc -DN=$(N) $(wildcard *.c) lib.o -o \"$(OUT)/prog\"\n\
         lib.o: lib.in\n\tcc -c -x c lib.in -o lib.o\n",
    );
    let mut make = project.program("make");
    Ended::of(make.arg("-C").arg(project.path("")).arg("lib.o")).exits(0);
    project.searches_once_for(3);
    for (name, text) in [("lib.in", "int other;"), ("more.c", "int more;")] {
        project.write(name, text);
        project.searches_once_for(3);
    }
}

#[test]
fn a_file_that_only_a_timed_loser_reads_counts_also_in_a_parent_folder() {
    let project = Project::noisy();
    project.write("../cost-of-4", "4");
    project.on_run("[ $x != 4 ] || cost=$(cat ../cost-of-4)");
    project.searches_once_for(1);
    project.write("../cost-of-4", "0.5");
    project.searches_once_for(4);
}

#[test]
fn no_sample_of_a_noisy_metric_comes_from_an_observed_run() {
    let project = Project::noisy();
    let filters = "grep Seccomp_filters /proc/self/status";
    let own = Ended::of(project.program("sh").args(["-c", filters])).stdout;
    project.write("filters", own);
    project.on_run(&format!(
        "{filters} | cmp -s - filters || {{ cost=99; echo $x >> observed; }}"
    ));
    project.json(&[]);
    assert_eq!(project.words("observed"), ["1", "3", "4", "5", "5", "5"]);
    let records = fs::read_dir(project.cache()).unwrap().flatten();
    let records = records.flat_map(|folder| fs::read_dir(folder.path()).unwrap().flatten());
    let record: Value =
        serde_json::from_slice(&fs::read(records.last().unwrap().path()).unwrap()).unwrap();
    for trial in record["finding"]["trials"].as_array().unwrap() {
        assert!(!trial["samples"].as_array().unwrap().contains(&json!(99.0)));
    }
}

#[test]
fn an_interpreter_counts_and_so_does_the_link_by_which_a_program_is_found() {
    let project = Project::new();
    let place = project.cache().with_file_name("");
    for name in ["one", "two"] {
        fs::create_dir(place.join(name)).unwrap();
        std::os::unix::fs::symlink("/bin/sh", place.join(name).join("sh")).unwrap();
    }
    let interpreter = place.join("interpreter");
    fs::copy("/bin/true", &interpreter).unwrap();
    project.script("tool", "");
    project.write("tool", format!("#!{}\n", interpreter.display()));
    project.on_build("./tool; true");
    let source = |name| {
        let path = format!("{}:/usr/bin:/bin", place.join(name).display());
        project.answer(&[], &[("PATH", &path)]).1
    };
    assert_eq!(
        ["one", "one", "two"].map(source),
        ["search", "cache", "search"]
    );
    fs::copy("/bin/false", &interpreter).unwrap();
    assert_eq!(source("two"), "search");
}

#[test]
fn a_file_that_was_looked_for_counts_when_it_comes() {
    let project = Project::new();
    project.on_run("[ -e flipped ] && cost=$((10 - x))");
    project.searches_once_for(1);
    project.write("flipped", "");
    project.searches_once_for(5);
}

#[test]
fn a_file_that_was_made_once_and_is_now_read_counts() {
    let project = Project::new();
    project.on_run("[ -e best ] || echo 3 > best; [ $x != $(cat best) ] || cost=0.5");
    project.searches_once_for(3);
    fs::remove_file(project.path("best")).unwrap();
    project.has_stored(3);
    project.write("best", "4");
    project.searches_once_for(4);
}

#[test]
fn a_file_that_is_touched_or_edited_in_place_and_then_read_counts() {
    for change in ["touch best", "sed -i s/x/y/ best"] {
        let project = Project::new();
        project.on_run(&format!("{change}; [ $x != $(cat best) ] || cost=0.5"));
        for best in [3, 4] {
            project.write("best", best.to_string());
            project.searches_once_for(best);
        }
    }
}

#[test]
fn variables_count_if_they_steer_or_are_named_and_only_their_digests_are_kept() {
    let project = Project::new();
    project.on_run(r#"[ $x != "$FAVOURITE" ] || cost=0.5"#);
    project.searches_once_for(1);
    for (variable, best, source) in [
        (("UNRELATED_SETTING", "1"), 1, "cache"),
        (("FAVOURITE", "4"), 4, "search"),
        (("CFLAGS", "-Dhidden"), 1, "search"),
        (("CFLAGS", "-Dhidden"), 1, "cache"),
    ] {
        assert_eq!(project.answer(&[], &[variable]), (best, source.into()));
    }
    let export = project.cache_command(&["export"]).prints("variable CFLAGS");
    assert!(!export.stdout.contains("hidden"));
}

#[test]
fn a_command_that_loads_the_cuda_driver_depends_on_the_gpu() {
    let project = Project::new();
    project.write("libcuda.so.1", "");
    project.on_run("cat libcuda.so.1");
    project.searches_once_for(1);
    project.cache_command(&["export"]).prints("GPU model");
}

#[test]
fn the_whole_folder_counts_where_commands_cannot_be_observed() {
    let project = Project::new();
    project.write("unread.txt", "1");
    // The system allows a process one observer, so a search inside a search has none.
    let inner = format!(
        r#"TUNEWRIGHT_CACHE_DIR="$PWD/../inner" '{}' tune "$PWD/tune.toml" --json > ../result"#,
        env!("CARGO_BIN_EXE_tunewright")
    );
    project.write("outer.sh", inner + "; echo 1 > \"$1\"");
    project.write(
        "outer.toml",
        "parameters.N = [1]\nrun.command = ['sh', 'outer.sh', '{dir}/m', '{N}']\n\
         metric = { file = '{dir}/m', exact = true }",
    );
    let source = || {
        let mut outer = project.program(env!("CARGO_BIN_EXE_tunewright"));
        Ended::of(outer.args(["tune", "my projéct/outer.toml", "--retune"])).exits(0);
        serde_json::from_str::<Value>(&project.read("../result")).unwrap()["source"].clone()
    };
    assert_eq!([source(), source()], ["search", "cache"]);
    for name in ["unread.txt", "new.txt"] {
        project.write(name, "2");
        assert_eq!([source(), source()], ["search", "cache"]);
    }
}

#[test]
fn projects_with_the_default_name_share_nothing_but_what_is_exported() {
    let [one, other] = [(); 2].map(|()| Project::new());
    for project in [&one, &other] {
        project.edit("name = \"demo\"", "");
    }
    let store = one.cache();
    let shared = ("TUNEWRIGHT_CACHE_DIR", store.to_str().unwrap());
    one.searches_once_for(1);
    let winners = one.path("../winners.json");
    one.write("../winners.json", one.cache_command(&["export"]).stdout);
    let shipped = ("TUNEWRIGHT_WINNERS", winners.to_str().unwrap());
    assert_eq!(other.answer(&[], &[shipped, ("CPATH", "/none")]).1, "cache");
    assert_eq!(other.answer(&[], &[shared]).1, "search");
    one.cache_command(&["clear", "my projéct/tune.toml"])
        .exits(0);
    assert_eq!(other.answer(&[], &[shared]).1, "cache");
    one.searches_once_for(1);
}

#[test]
fn an_edit_during_a_search_or_before_it_resumes_leaves_no_mixed_record() {
    let project = Project::new();
    project.write("offset", "0");
    project.on_run(&format!(
        "cost=$((x + $(cat offset))); [ $x != 1 ] || [ -e pids ] || {{ {HANG}; }}"
    ));
    let command = &mut project.command(&["--jobs", "1", "--strategy", "exhaustive"]);
    Ended::wait(project.signal_at_hang(command, Signal::INT)).exits(130);
    project.write("offset", "100");
    assert_eq!(project.json(&[])["baseline_metric"], 105.0);

    project.on_run(
        "cat offset; [ $x != 1 ] || { : > ../waits; until [ -e ../go ]; do sleep 0.01; done; }",
    );
    let search = command.spawn().unwrap();
    crate::project::wait_until("it waits", || project.path("../waits").exists());
    project.write("offset", "2000");
    project.write("../go", "");
    Ended::wait(search).tells("`offset` changed during the search");
    project.searches_once_for(1);
}

#[test]
fn a_larger_budget_carries_on_and_a_smaller_one_is_answered() {
    let project = Project::new();
    let run = |trials| {
        let result = project.json(&["--trials", trials]);
        (result["source"].clone(), result["trials"].clone())
    };
    for (budget, source, trials) in [
        ("2", "search", 2),
        ("2", "cache", 0),
        ("1", "cache", 0),
        ("3", "search", 1),
        ("4", "search", 1),
        ("5", "cache", 0),
    ] {
        assert_eq!(run(budget), (json!(source), json!(trials)), "{budget}");
    }
    project.has_stored(1);
}

#[test]
fn a_longer_time_carries_on() {
    let project = Project::new();
    assert_eq!(
        project.answer(&["--time", "1ms"], &[]),
        (5, "search".into())
    );
    assert_eq!(project.answer(&["--time", "1ms"], &[]), (5, "cache".into()));
    project.searches_once_for(1);
}

#[test]
fn continuing_after_a_value_is_added_keeps_the_trials_and_what_they_read() {
    let project = Project::new();
    project.write("cost-of-4", "4");
    project.on_run("[ $x != 4 ] || cost=$(cat cost-of-4)");
    project.json(&[]);
    project.edit("1, 4]", "1, 4, 2]");
    assert_eq!(project.json(&["--continue"])["trials"], 1);
    project.has_stored(1);
    project.write("cost-of-4", "0.5");
    project.searches_once_for(4);
}

#[test]
fn a_winner_with_no_list_of_files_serves_when_frozen_and_else_is_tried_first() {
    let project = Project::new();
    project.edit("[5, 3, 1, 4]", "[5, 3, 4, 6, 7, 8, 1]");
    project.json(&[]);
    let mut export = project.cache_command(&["export"]).json();
    export["winners"][0]["key"]
        .as_object_mut()
        .unwrap()
        .remove("dependencies")
        .unwrap();
    project.write("old.json", export.to_string());
    project.cache_command(&["clear", "demo"]).exits(0);
    project
        .cache_command(&["import", "my projéct/old.json"])
        .exits(0);
    let frozen = [("TUNEWRIGHT_MODE", "frozen")];
    assert_eq!(project.answer(&[], &frozen), (1, "cache".into()));
    let two = ["--trials", "2", "--strategy", "exhaustive"];
    assert_eq!(project.answer(&two, &[]), (1, "search".into()));
    assert_eq!(
        project.answer(&[], &[("CC", "other"), frozen[0]]),
        (5, "none".into())
    );
}

/// Runs `script` for a metric, by which 1 is best until `change` has run in the project.
#[track_caller]
fn assert_noticed(setup: &str, script: &str, change: &str) {
    let project = Project::new();
    let shell = |line| {
        let mut shell = project.program("sh");
        Ended::of(shell.args(["-c", line]).current_dir(project.path(""))).exits(0)
    };
    shell(setup);
    project.on_run(&format!("best=1; {script}; [ $x != $best ] || cost=0"));
    project.searches_once_for(1);
    project.write("unrelated.py", "");
    project.has_stored(1);
    shell(change);
    project.searches_once_for(4);
}

#[test]
fn files_behind_links_count_and_so_do_the_links() {
    let (setup, edit) = (
        "mkdir a b; echo 1 > a/n; echo 4 > b/n; ln -s a now",
        "echo 4 > a/n",
    );
    let into_dir = r#"ln -s "$PWD/a" "$dir/in"; best=$(cat "$dir/in/n")"#;
    assert_noticed(setup, into_dir, edit);
    assert_noticed(setup, r#"ln a/n "$dir/n"; best=$(cat "$dir/n")"#, edit);
    assert_noticed(setup, "best=$(cd -P now; cat n)", "ln -sfn b now");
}

#[test]
fn new_files_count_where_a_command_would_have_found_them() {
    let last = "best=$( (echo 1; find in -type f | sort | xargs cat) | tail -n 1)";
    assert_noticed("mkdir in", last, "echo 4 > in/a");
    assert_noticed("mkdir in; echo 1 > in/a.txt", last, "echo 4 > in/b.csv");
    assert_noticed(
        "mkdir in; echo 1 > in/a",
        last,
        "mkdir in/b; echo 4 > in/b/c",
    );
    assert_noticed("", "[ ! -f ../own ] || best=4", "touch ../own");
    assert_noticed(
        "printf 'try: from fast import n\nexcept ImportError: n = 1\nprint(n)' > best.py",
        "best=$(python3 best.py)",
        "mkdir fast; echo 'n = 4' > fast/__init__.py",
    );
}

#[test]
fn a_saved_design_does_not_count_as_a_new_input() {
    let project = Project::new();
    project.write("sizes.json", "[]");
    project.on_run("ls > /dev/null; cat sizes.json");
    project.json(&["--save-design", "my projéct/best.json"]);
    project.has_stored(1);
}

#[test]
fn a_file_that_a_timed_run_reads_for_one_combination_of_values_counts() {
    let project = Project::noisy();
    project.edit("X = [5, 3, 1, 4]", "X = [5, 3]\nY = [1, 2]");
    project.edit(r#""run.sh", "{dir}""#, r#""run.sh", "{dir}", "{Y}""#);
    project.on_run("cost=$(cat cost-$x-$2)");
    for (name, cost) in [("5-1", "9"), ("5-2", "8"), ("3-1", "2"), ("3-2", "7")] {
        project.write(&format!("cost-{name}"), cost);
    }
    let best = || project.json(&["--strategy", "exhaustive"])["best"].clone();
    assert_eq!(best(), json!({"X": 3, "Y": 1}));
    project.write("cost-3-2", "1");
    assert_eq!(best(), json!({"X": 3, "Y": 2}));
}

#[test]
fn a_variable_counts_that_is_only_tested_for() {
    for text in ["ifdef FAST\n", "if 'FAST' in os.environ:"] {
        let project = Project::new();
        project.write("data.txt", text);
        project.searches_once_for(1);
        assert_eq!(project.answer(&[], &[("FAST", "1")]).1, "search", "{text}");
    }
}

#[test]
fn an_edit_to_an_input_that_is_opened_for_updating_stores_nothing() {
    let project = Project::new();
    project.write("base", "old");
    project
        .on_run(": <> base; [ $x != 1 ] || { touch done; until [ -e go ]; do sleep 0.01; done; }");
    let child = project
        .command(&["--strategy", "exhaustive"])
        .spawn()
        .unwrap();
    crate::project::wait_until("a run waits", || project.path("done").exists());
    project.write("base", "edited");
    project.write("go", "");
    Ended::wait(child)
        .exits(0)
        .tells("`base` changed during the search");
}
