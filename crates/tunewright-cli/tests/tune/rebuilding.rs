//! `make` goes by the times of files, and yet each candidate gets a build of its own.

use serde_json::json;

use crate::project::{Ended, Project};

/// The metric is the `N`th of the costs, and so least for 2.
const MAIN: &str = r#"#include <stdio.h>
int cost(void);
int main(int argc, char **argv) { return fprintf(fopen(argv[1], "w"), "%d\n", cost()) < 0; }
"#;
const KERNEL: &str = "#include \"costs.h\"\nint cost(void) { return (int[]){COSTS}[N - 1]; }\n";

/// A C project that its owner has built already, with `N=3`.
fn built(makefile: &str, build: &str, program: &str) -> Project {
    let project = Project::new();
    project.write("main.c", MAIN);
    project.write("kernel.c", KERNEL);
    project.write("costs.h", "#define COSTS 30, 10, 20\n");
    project.write(
        "Makefile",
        format!("CFLAGS = -DN=$(N)\nOUT = .\n{makefile}"),
    );
    project.write("build.sh", build);
    let dir = if build.contains("$2") {
        ", '{dir}'"
    } else {
        ""
    };
    project.write(
        "tune.toml",
        format!(
            "parameters.N = [1, 2, 3]\nbuild.command = ['sh', 'build.sh', '{{N}}'{dir}]\n\
             run.command = ['{program}', '{{dir}}/cost']\n\
             metric = {{ file = '{{dir}}/cost', exact = true }}"
        ),
    );
    Ended::of(
        project
            .program("make")
            .arg("-C")
            .arg(project.path(""))
            .arg("N=3"),
    )
    .exits(0);
    project
}

#[track_caller]
fn assert_each_is_built(project: &Project) {
    let result = project.json(&[]);
    let found = ["best", "best_metric", "baseline_metric", "failures"].map(|it| &result[it]);
    assert_eq!(json!(found), json!([{"N": 2}, 10.0, 30.0, {}]));
    assert_eq!(project.json(&[])["source"], "cache");
}

#[test]
fn a_build_in_the_projects_folder_is_remade_but_rules_that_run_once_are_not() {
    let makefile = "obj/app: main.c kernel.o | obj\n\tcc $^ -o $@\nkernel.o: costs.h\n\
                    obj:\n\tmkdir obj\ncosts.h:\n\techo '#define COSTS 1, 2, 3' > $@\n";
    let project = built(makefile, "make N=$1", "obj/app");
    assert_each_is_built(&project);
    assert_eq!(project.read("costs.h"), "#define COSTS 30, 10, 20\n");
}

#[test]
fn an_object_that_the_builds_share_is_remade_for_each() {
    let makefile = "all: kernel.o\n\tcc $(CFLAGS) -g3 main.c kernel.o -o '$(OUT)/app'\n";
    assert_each_is_built(&built(makefile, r#"make N=$1 OUT="$2""#, "{dir}/app"));
}

#[test]
fn a_library_that_make_has_no_rule_for_keeps_its_time() {
    let makefile = "all: main.o\n\tcc $(CFLAGS) kernel.c main.o -o '$(OUT)/app'\n";
    let project = built(makefile, r#"make N=$1 OUT="$2""#, "{dir}/app");
    std::fs::remove_file(project.path("main.c")).unwrap();
    let time = || {
        project
            .path("main.o")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = time();
    assert_each_is_built(&project);
    assert_eq!(time(), before);
}

#[test]
fn a_run_of_what_every_build_overwrites_stops_the_search() {
    let makefile = "app: main.c kernel.o\n\tcc $^ -o $@\n";
    let project = built(makefile, r#"make N=$1 && echo $1 > "$2/n""#, "./app");
    project
        .tune(&[])
        .exits(1)
        .tells("which each candidate's build overwrites");
}

/// The product is text, and so cannot be told from a source until it has been seen to be made.
fn with_text_product(rule: &str) -> Project {
    let project = Project::new();
    project.write("Makefile", rule);
    project.edit(
        r#"["./build.sh", "{X}", "{dir}"]"#,
        "['sh', '-c', 'make -s X={X}']",
    );
    project.write("run.sh", project.read("run.sh").replace("$dir/x", "x"));
    project
}

#[test]
fn a_target_that_the_search_made_is_remade_and_then_removed() {
    let project = with_text_product("x:\n\techo $(X) > x\n");
    assert_eq!(project.json(&[])["best"]["X"], 1);
    assert!(!project.path("x").exists());
}

#[test]
fn a_make_that_sees_nothing_to_do_stops_the_search_and_equal_builds_get_a_warning() {
    let project = with_text_product("x:\n\techo 2 > x\n");
    let ended = project
        .tune(&["--json"])
        .exits(0)
        .tells("one and the same build");
    assert_eq!(ended.json()["decision"], "baseline");
    project.write("x", "2\n");
    project.tune(&["--retune"]).exits(1).tells("make clean");
}

#[test]
fn a_timed_make_behind_a_script_works_in_every_sample() {
    let project = Project::new();
    project.write(
        "Makefile",
        "out: data.txt\n\techo $(X) >> works; cp data.txt out\n",
    );
    project.write("run.sh", "echo $1 >> runs; make X=$1");
    project.write(
        "tune.toml",
        "parameters.X = [1, 2]\nrun.command = ['sh', 'run.sh', '{X}']",
    );
    project.json(&[]);
    assert_eq!(project.read("works"), project.read("runs"));
    project.write("out", "up to date");
    project
        .tune(&["--retune"])
        .exits(1)
        .tells("saw nothing to do");
}
