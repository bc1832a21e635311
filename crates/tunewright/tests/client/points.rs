use serde_json::{Value, json};
use tunewright::client;
use tunewright::client::{Label, Offer, PassError, Role, Roofline, SavedDesign, Session};
use tunewright::roofline::Attributes;

use crate::process::Project;

fn tile(on_chip_bytes: u64, compute_time: f64) -> Attributes {
    Attributes {
        on_chip_bytes,
        compute_time,
        ..Attributes::default()
    }
}

pub fn compile() -> Result<(), PassError> {
    let unroll = client::choose("unroll", [1, 2, 4])?;
    let mut scope = client::scope("tile");
    scope
        .add(16)
        .id("t16")
        .attributes(tile(16, 9.0))
        .describe("small");
    scope.add(32).id("t32").attributes(tile(32, 5.0));
    scope.add(64).id("t64").attributes(tile(64, 1.0));
    scope.roofline(Roofline::Decides(32));
    let tile = scope.take()?;
    let order = client::choose_by("order", ["ij", "ji"], |order| *order)?;
    client::done()?;
    let depth = client::misfit().map(|misfit| misfit.depth());
    println!(
        "{:?}: {unroll} {tile} {order}, misfit at {depth:?}",
        client::role()?
    );
    Ok(())
}

fn offer(point: &str, count: usize) -> Offer<'_> {
    Offer {
        point,
        labels: vec![Label::default(); count],
        ..Offer::default()
    }
}

/// A copy of the session stands for the copy of a process.
pub fn compile_with_a_fork() -> Result<(), PassError> {
    let mut session = Session::from_env()?;
    session.decide(&offer("given", 2))?;
    assert!(session.branches().is_empty() && !session.branch(0));
    session.decide(&offer("open", 2))?;
    for plan in session.branches() {
        let mut fork = session.clone();
        assert!(fork.branch(plan));
        fork.decide(&offer("below", 1))?;
        fork.finish()?;
    }
    Ok(session.finish()?)
}

fn trace(project: &Project) -> Vec<Value> {
    project
        .read("trace")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn with_tuning_off_a_choice_allocates_nothing_and_formats_nothing() {
    assert_eq!(client::role(), Ok(Role::Off));
    let counted = allocation_counter::measure(|| assert_eq!(client::choose("p", 5..), Ok(5)));
    assert_eq!(counted.count_total, 0);

    struct Costly;
    impl std::fmt::Display for Costly {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
            panic!("formatted")
        }
    }
    let mut scope = client::scope("p");
    scope.add('a').id(Costly).describe(Costly);
    scope.add('b').id(Costly).by_default();
    assert_eq!(scope.take(), Ok('b'));
}

#[test]
fn a_point_with_no_plans_mixed_ids_or_a_repeated_id_is_an_error() {
    let empty = client::choose("p", [0; 0]).unwrap_err();
    assert_eq!(empty.to_string(), "the decision point `p` has no plans");
    let mut scope = client::scope("p");
    scope.add(1).id("one");
    scope.add(2);
    assert!(
        scope
            .take()
            .unwrap_err()
            .to_string()
            .contains("mixes ids and positions")
    );

    let label = Label {
        id: Some("a".into()),
        ..Label::default()
    };
    let twice = Offer {
        labels: vec![label; 2],
        ..offer("p", 0)
    };
    let error = Session::applying(SavedDesign::default())
        .decide(&twice)
        .unwrap_err();
    assert!(error.to_string().contains("two plans with the id a"));
}

#[test]
fn the_roofline_rule_picks_the_default_only_if_asked_and_able() {
    let mut offer = offer("p", 3);
    offer.labels[1].attributes = Some(tile(8, 2.0));
    offer.labels[2].attributes = Some(tile(9, 1.0));
    for (roofline, default) in [
        (Roofline::Decides(9), 2),
        (Roofline::Decides(8), 1),
        (Roofline::Decides(7), 0),
        (Roofline::Orders(9), 0),
    ] {
        offer.roofline = Some(roofline);
        assert_eq!(offer.default_plan(), Ok(default));
    }
}

#[test]
fn a_candidate_follows_its_design_then_takes_defaults_and_reports_every_point() {
    let project = Project::new();
    project.run("points", &[]).has("Off: 1 32 ij");
    project.write("design", "[2]");
    let printed = project.run("points", &[("DESIGN", "design"), ("TRACE", "trace")]);
    assert_eq!(printed.has("Candidate: 4 32 ij, misfit at None").err, "");
    let expected = [
        json!({"point": "unroll", "plans": [0, 1, 2], "chosen": 2, "recovers": true}),
        json!({"point": "tile", "plans": ["t16", "t32", "t64"], "chosen": "t32",
               "descriptions": ["small", "", ""], "order": ["t32", "t16"]}),
        json!({"point": "order", "plans": ["ij", "ji"], "chosen": "ij"}),
    ];
    assert_eq!(trace(&project), expected);
}

#[test]
fn an_enumerating_compiler_ends_at_its_last_point() {
    let project = Project::new();
    let printed = project.run("points", &[("TRACE", "trace"), ("ENUMERATE", "1")]);
    assert!(printed.succeeded && !printed.out.contains("misfit"));
    assert_eq!(trace(&project).len(), 3);
}

#[test]
fn a_fork_reports_its_own_way_and_its_end() {
    let project = Project::new();
    project.write("design", "[1]");
    let variables = [
        ("DESIGN", "design"),
        ("TRACE", "trace"),
        ("ENUMERATE", "1"),
        ("FORK", "1"),
    ];
    assert!(project.run("forks", &variables).succeeded);
    let expected = [
        json!({"after": [1, 1], "point": "below", "plans": [0], "chosen": 0}),
        json!({"end": [1, 1, 0]}),
    ];
    assert_eq!(trace(&project)[2..], expected);
}

#[test]
fn applying_a_design_that_no_longer_fits_warns_once_and_takes_defaults_from_there() {
    let project = Project::new();
    for (design, taken, warning) in [
        (r#"[1, "t16", "ji"]"#, "2 16 ji, misfit at None", None),
        (
            r#"[1, "t8", "ji"]"#,
            "2 32 ij, misfit at Some(1)",
            Some("depth 1: `tile` has no plan t8"),
        ),
        (
            r#"[3, "t16"]"#,
            "1 32 ij, misfit at Some(0)",
            Some("depth 0: `unroll` has no plan 3"),
        ),
        (
            r#"["1", "t16"]"#,
            "1 32 ij, misfit at Some(0)",
            Some(r#"has the plan 1, a number, and the design gives the string "1""#),
        ),
        (
            r#"[1, "t16"]"#,
            "2 16 ij, misfit at Some(2)",
            Some("depth 2: it ends before `order`"),
        ),
        (
            r#"[1, "t16", "ji", 0]"#,
            "2 16 ji, misfit at Some(3)",
            Some("no further point"),
        ),
        (
            r#"{"design": [1, "t16", "ji"], "points": ["unroll", "block"]}"#,
            "2 32 ij",
            Some("made for `block`"),
        ),
    ] {
        project.write("design", design);
        let printed = project
            .run("points", &[("DESIGN", "design")])
            .has(&format!("Applying: {taken}"));
        assert_eq!(printed.err.lines().count(), usize::from(warning.is_some()));
        printed.has(warning.unwrap_or_default());
    }
}

#[test]
fn a_design_or_trace_that_cannot_be_used_is_an_error() {
    let project = Project::new();
    for (variable, cause) in [
        ("DESIGN", "cannot read the design"),
        ("TRACE", "cannot write the trace"),
    ] {
        assert!(
            !project
                .run("points", &[(variable, "no/such")])
                .has(cause)
                .succeeded
        );
    }
}
