use crate::project::Project;

fn searching(lines: &str) -> Project {
    let project = Project::new();
    project.edit("[check]", &format!("[search]\n{lines}\n\n[check]"));
    project
}

#[test]
fn a_strategys_settings_come_from_the_tune_file() {
    let project = searching("strategy = 'downsampled'\nplans = 3");
    assert_eq!(project.json(&[])["trials"], 3);
    assert_eq!(
        project.json(&["--retune", "--strategy", "mcts"])["trials"],
        4
    );
}

#[test]
fn after_an_edit_the_last_winner_is_tried_first_unless_the_prior_is_off() {
    for (prior, best) in [(true, 1), (false, 3)] {
        let project = searching(&format!("strategy = 'exhaustive'\nprior = {prior}"));
        project.json(&[]);
        project.write("data.txt", "other data");
        assert_eq!(project.json(&["--trials", "2"])["best"]["X"], best);
    }
}

#[test]
fn a_setting_out_of_its_range_is_refused() {
    let refused = |lines, cure| drop(searching(lines).tune(&[]).exits(2).tells(cure));
    refused("neighbours = 0", "give 1 or more");
    refused("plans = 1", "give 2 or more");
    refused("node_value = 'means'", "did you mean `mean`?");
}

#[test]
fn constraints_that_leave_no_config_are_named() {
    let project = Project::new();
    project.edit(
        "[parameters]",
        "constraints = ['X > 3', 'X < 2']\n[parameters]",
    );
    let ended = project.tune(&[]).exits(2).tells("tune.toml:4:");
    ended.tells("no config keeps the constraint `X < 2` together with `X > 3`");
}
