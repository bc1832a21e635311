//! Ranges, lists of arguments, sets of flags, conditions and `[baseline]`.

use serde_json::json;

use crate::project::Project;

/// Each run notes its arguments in `runs`, and costs 10 less their number.
fn project(parameters: &str, arguments: &str) -> Project {
    let project = Project::new();
    project.script(
        "run.sh",
        "(for a; do printf '<%s>' \"$a\"; done; echo) >> runs; echo $((10 - $#))",
    );
    let rest = "[metric]\nexact = true\n[search]\nstrategy = 'exhaustive'";
    project.write(
        "tune.toml",
        format!("[run]\ncommand = ['./run.sh', {arguments}]\n{rest}\n[parameters]\n{parameters}\n"),
    );
    project
}

fn runs(project: &Project) -> Vec<String> {
    project.json(&["--jobs", "1"]);
    project.read("runs").lines().map(Into::into).collect()
}

#[test]
fn a_range_has_both_ends() {
    for (range, values) in [
        ("from = 8, to = 64, times = 2", "8 16 32 64"),
        ("from = 8, to = 100, times = 4", "8 32"),
        ("from = 1, to = 4, times = 1.5", "1 2 3"),
        ("from = -2, to = 4, step = 3", "-2 1 4"),
        ("from = 1, to = 3", "1 2 3"),
        ("from = -0.1, to = 0.3, step = 0.1", "-0.1 0.0 0.1 0.2 0.3"),
    ] {
        let seen = runs(&project(&format!("N = {{ {range} }}"), "'{N}'")).join(" ");
        assert_eq!(seen.replace(['<', '>'], ""), values);
    }
}

#[test]
fn a_list_is_several_arguments_alone_and_a_shells_words_within_text() {
    let project = project("L = [[], '-a', ['-b', 'c d', 3]]", "'{L}', 'F={L}'");
    assert_eq!(
        runs(&project),
        ["<F=>", "<-a><F=-a>", "<-b><c d><3><F=-b 'c d' 3>"]
    );
}

#[test]
fn a_list_and_the_same_words_as_text_have_their_own_winners() {
    let project = project("L = ['', '-a -b']", "'{L}'");
    assert_eq!(project.json(&[])["best_metric"], 9.0);
    project.edit("'-a -b'", "['-a', '-b']");
    assert_eq!(project.json(&[])["best_metric"], 8.0);
}

#[test]
fn the_baseline_need_not_come_first_and_counts_for_the_winner() {
    let project = project(
        "N = { from = 1, to = 3 }\nL = [[], ['-a']]\n[baseline]\nN = 2\nL = ['-a']",
        "'{N}', '{L}'",
    );
    let result = project.json(&[]);
    assert_eq!(result["baseline"], json!({"N": 2, "L": "-a"}));
    assert_eq!(
        (&result["decision"], &result["trials"]),
        (&json!("baseline"), &json!(6))
    );
    project.edit("N = 2", "N = 3");
    assert_eq!(project.json(&[])["best"]["N"], 3);
}

#[test]
fn each_flag_of_a_set_is_on_or_off() {
    let flags = "F = { any_of = ['-fa-b', ['--p', 'x=1']] }\n[baseline]\nF = ['-fa-b']";
    let project = project(flags, "'{F}'");
    assert_eq!(
        runs(&project),
        ["<-fa-b>", "<-fa-b><--p><x=1>", "", "<--p><x=1>"]
    );
    assert_eq!(
        project.json(&[])["best"],
        json!({"fa_b": true, "p_x_1": true})
    );
}

#[test]
fn an_option_with_a_condition_is_passed_and_varied_only_where_that_holds() {
    let parameters = "MODE = ['off', 'on']\nN = { values = [2, 4], when = \"MODE == 'on'\" }";
    let project = project(parameters, "'--n={N}', 'cc -n{N} -g'");
    assert_eq!(
        runs(&project),
        ["<cc  -g>", "<--n=2><cc -n2 -g>", "<--n=4><cc -n4 -g>"]
    );
}

#[test]
fn an_option_with_a_condition_takes_nothing_else_along() {
    for argument in ["'a --n={N}; b'", "'--all=m={M},n={N}'"] {
        let project = project("M = [0, 1]\nN = { values = [2, 4], when = 'M' }", argument);
        project.tune(&[]).exits(2).tells("would go with it");
    }
}

#[test]
fn a_mistake_is_shown_with_its_line_and_its_cure() {
    for (parameters, line, cure) in [
        ("N = { from = 8, to = 4 }", 8, "swap them"),
        ("N = { from = 0, to = 4, times = 2 }", 8, "start above 0"),
        ("N = { from = 1, to = 4, times = 1 }", 8, "a factor above 1"),
        ("N = { from = 1, to = 4, step = 0 }", 8, "a step above 0"),
        (
            "N = { from = 1, to = 4, step = 1, times = 2 }",
            8,
            "keep only one",
        ),
        ("N = { from = 1, too = 4 }", 8, "did you mean `to`"),
        ("N = { from = 1 }", 8, "add to = 256"),
        (
            "N = { from = 1, to = 9000000000000000000 }",
            8,
            "larger steps",
        ),
        (
            "N = { from = 1, to = 2, values = [1] }",
            8,
            "give it one of",
        ),
        ("N = [[1, [2]]]", 8, "write one such as"),
        ("N = [1]\n[baseline]\nN = 3", 10, "use one of `1`"),
        (
            "NUM = [1]\nN = [1]\n[baseline]\nNUMM = 1",
            11,
            "did you mean `NUM`",
        ),
        ("N = { any_of = ['-a', '--a'] }", 8, "a line of its own"),
        (
            "N = { any_of = ['-flto'] }\n[baseline]\nN = ['-fltoo']",
            10,
            "did you mean `-flto`",
        ),
        (
            "N = { values = [1, 2], when = 'N > 1' }",
            8,
            "name other parameters",
        ),
        (
            "MODE = [1]\nN = { values = [1, 2], when = 'MODEE' }",
            9,
            "did you mean `MODE`",
        ),
        (
            "M = [1]\nN = { values = [1, 2], when = 'M' }",
            2,
            "write \"--n={N}\"",
        ),
    ] {
        let ended = project(parameters, "'--n', '{N}'").tune(&[]).exits(2);
        ended.tells(&format!("tune.toml:{line}:")).tells(cure);
    }
}
