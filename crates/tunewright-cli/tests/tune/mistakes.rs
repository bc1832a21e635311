use crate::project::{Ended, Project, TUNE_FILE};

/// Replacing `old` with `new` is refused at `place`, which is a line and perhaps a column.
#[track_caller]
fn refused(old: &str, new: &str, place: &str, cure: &str) {
    let project = Project::new();
    project.edit(old, new);
    let ended = project
        .tune(&[])
        .exits(2)
        .tells(&format!("tune.toml:{place}"))
        .tells("help: ");
    assert_eq!(ended.tells(cure).stdout, "");
    assert!(!project.path("builds").exists());
}

#[test]
fn bad_toml_is_explained() {
    refused("\"demo\"", "demo", "1:", "text needs quotes");
    refused("\"demo\"", "“demo”", "1:", "straight quotes");
    refused("exact = true", "exact = True", "16:", "small letters");
    refused("X =", "X = [1]\nX =", "6:", "keep only one");
    refused("X =", "X\u{a0}=", "5:", "no-break spaces");
    refused("\n", "\r", "1:", "LF or CRLF");
}

#[test]
fn a_value_of_the_wrong_type_is_shown_the_right_one() {
    refused("[5, 3, 1, 4]", "5", "5:5", "write X = [5]");
    refused("[5, 3, 1, 4]", "[5, {}]", "5:9", "write one such as");
    refused("exact = true", "exact = 'yes'", "16:9", "true or false");
    refused(
        r#"["sh", "run.sh", "{dir}"]"#,
        "'sh run.sh'",
        "11:",
        r#"["sh", "run.sh"]"#,
    );
    refused(r#""run.sh""#, "7", "11:18", "in quotes");
    refused("[run]", "[[run]]", "10:", "write [run]");
}

#[test]
fn a_misspelt_or_misplaced_key_is_never_ignored() {
    refused("inputs", "input", "2:1", "did you mean `inputs`?");
    refused("[check]", "[chekc]", "18:2", "did you mean `check`?");
    refused("exact", "maximise", "16:1", "did you mean `maximize`?");
    refused(
        "exact",
        "colour",
        "16:1",
        "use one of exact, file, key, maximize",
    );
    refused(
        "exact = true",
        "constraints = []",
        "16:1",
        "move it to the top",
    );
    refused(
        "X =",
        "constraints = ['X > 1']\nX =",
        "5:1",
        "move it to the top",
    );
}

#[test]
fn what_is_missing_is_named() {
    refused("file = \"{dir}/out\"", "", "18:", "add file = ");
    refused("X = [5, 3, 1, 4]", "", "4:", "TILE = [16, 32]");
    refused(
        r#"["sh", "run.sh", "{dir}"]"#,
        "[]",
        "11:",
        "the program to run",
    );
    refused(
        TUNE_FILE,
        "parameters.X = [1]",
        "1:",
        "add [run] or [build]",
    );
    refused(TUNE_FILE, "", "1", "add [parameters]");
    refused("data.txt", "dta.txt", "2:11", "the tune file's folder");
    refused("data.txt", "*.txt", "2:11", "patterns are not expanded");
}

#[test]
fn a_bad_placeholder_is_marked_inside_its_string() {
    refused("{X}", "-é{x}", "8:29", "did you mean `{X}`?");
    refused("{X}", "${HOME}", "8:28", "write {{ and }}");
    refused("{X}", "{X", "8:27", "write {{ and }}");
}

#[test]
fn a_check_that_could_not_do_what_it_says_is_refused() {
    for (keys, place, cure) in [
        ("numerics = 'exakt'", "20:12", "did you mean `exact`?"),
        ("dtype = 'flaot32'", "20:9", "did you mean `float32`?"),
        (
            "format = 'hdf5'",
            "20:10",
            "use one of bytes, binary, npy, text",
        ),
        ("format = 'binary'", "18:", "add dtype = "),
        (
            "format = 'npy'\ndtype = 'int8'",
            "21:1",
            "says its own type",
        ),
        (
            "format = 'text'\ndtype = 'int8'",
            "21:1",
            "name a float type",
        ),
        ("dtype = 'int8'\natol = 1", "21:1", "remove the tolerance"),
        ("rtol = 1e-3", "20:8", "say what the file holds"),
        ("numerics = 'close'", "20:12", "say what the file holds"),
        ("format = 'text'\nrtol = -1", "21:8", "0 or more"),
        ("format = 'text'\natol = nan", "21:8", "finite"),
        ("format = 'text'\natol = '1e-3'", "21:8", "no quotes"),
        ("timeout = 5", "20:1", "add `command`"),
        (
            "command = ['cmp']\nrtol = 0.1",
            "21:1",
            "remove one of the two",
        ),
        (
            "command = ['cmp', '{baseline_file}']",
            "20:20",
            "did you mean `{baseline.file}`?",
        ),
    ] {
        refused("/out\"\n", &format!("/out\"\n{keys}\n"), place, cure);
    }
    refused(
        "file = \"{dir}/out\"",
        "command = ['cat', '{baseline.file}']",
        "18:",
        "add file = ",
    );
    refused("{X}", "{baseline.dir}", "8:", "is not a placeholder");
}

#[test]
fn bad_parameters_are_refused() {
    refused("[5, 3, 1, 4]", "[]", "5:5", "at least one");
    refused("[5, 3, 1, 4]", "[5, 3, 5]", "5:12", "remove one");
    refused("[5, 3, 1, 4]", "[5, nan]", "5:9", "finite");
    refused("[5, 3, 1, 4]", "[99999999999999999999]", "5:6", "smaller");
    refused("X =", "dir =", "5:1", "another name");
    refused("X =", "'a b' =", "5:1", "letters, digits");
}

#[test]
fn a_bad_constraint_is_marked_inside_its_expression() {
    let with = |constraint: &str| format!("constraints = ['True', '{constraint}']\ninputs");
    refused("inputs", &with("X > 1 && X < 9"), "2:31", "use `and`");
    refused("inputs", &with("1 < x"), "2:29", "did you mean `X`?");
    refused("inputs", &with("X >"), "2:28", "ends too early");
    refused(
        "inputs",
        &with("X < 5"),
        "2:24",
        "put values that keep it first",
    );
    refused("inputs", &with("X / 0"), "2:24", "division by zero");
}

#[test]
fn bad_search_settings_are_refused() {
    let with = |line: &str| format!("[search]\n{line}\n[check]");
    refused(
        "[check]",
        &with("strategy = 'randon'"),
        "19:12",
        "did you mean `random`?",
    );
    refused("[check]", &with("trials = 0"), "19:10", "1 or more");
    refused("[check]", &with("seed = -1"), "19:8", "0 or more");
    refused("[check]", &with("time = 'soon'"), "19:8", "\"1.5 min\"");
    refused("[run]", "[run]\ntimeout = 0", "11:11", "more than zero");
}

#[test]
fn an_input_cannot_be_the_checked_file() {
    refused(
        "{dir}/out",
        "./data.txt",
        "19:8",
        "a file that the command writes",
    );
}

#[test]
fn a_machine_needs_a_name_of_its_own_and_one_way_to_reach_it() {
    let one = "[[machines]]\nname = 'a'";
    let whole = format!("{one}\nconnect = ['env']");
    for (text, line, cure) in [
        (one.to_owned(), "18:", "add connect = "),
        (format!("{one}\nconnect = []"), "20:", "is this machine"),
        (format!("{one}\nconnect = 'a b'"), "20:", r#"["a", "b"]"#),
        (format!("{one}\nray = 'local'"), "20:", "that is running"),
        (format!("{whole}\nray = 'auto'"), "20:", "only one"),
        (format!("{whole}\ngpus = [0, 0]"), "21:", "remove one"),
        (format!("{whole}\n{whole}"), "22:", "use `gpus`"),
        ("[machines]\nname = 'a'".to_owned(), "18:", "two brackets"),
        ("[retry]\nattempts = 0".to_owned(), "19:", "1 or more"),
    ] {
        refused("[check]", &format!("{text}\n[check]"), line, cure);
    }
    refused("name", "machines = []\nname", "1:", "add a machine");
}

#[test]
fn a_parameter_that_no_command_uses_gets_a_warning() {
    let project = Project::new();
    project.edit("X =", "Y = [1, 2]\nX =");
    project
        .tune(&[])
        .exits(0)
        .tells("warning: no command uses `Y`")
        .tells("tune.toml:5:1");
}

#[test]
fn a_file_cut_off_anywhere_never_causes_a_panic() {
    let project = Project::new();
    let text = TUNE_FILE.replace("demo", "dé€mo").replace('\n', "\r\n");
    for length in 0..text.len() {
        project.write("tune.toml", &text.as_bytes()[..length]);
        let ended = Ended::of(project.command(&[]).env("TUNEWRIGHT_MODE", "off"));
        assert!(matches!(ended.code, Some(0 | 2)), "{ended:?}");
    }
}

#[test]
fn bad_flags_and_unreadable_files_exit_with_2() {
    let project = Project::new();
    for flags in [
        ["--trials", "0"],
        ["--jobs", "0"],
        ["--time", "soon"],
        ["--strategy", "best"],
    ] {
        project.tune(&flags).exits(2).tells(flags[0]);
    }
    project.write("tune.toml", b"\n# caf\xe9");
    project.tune(&[]).exits(2).tells("line 2 is not UTF-8");
    std::fs::remove_file(project.path("tune.toml")).unwrap();
    project
        .tune(&[])
        .exits(2)
        .tells("cannot read my projéct/tune.toml");
}
