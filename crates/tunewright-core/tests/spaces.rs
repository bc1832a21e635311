//! Building spaces, and moving between paths, designs and values.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::constraint::Constraint;
use tunewright_core::space::{Next, Parameter, SpaceError, Step, TraceError, describe};
use tunewright_core::{Path, PlanId, Point, Space, Value};

fn tiles(a: &[i64], constraints: &[&str]) -> Result<Space, String> {
    let parameter = |name: &str, values: &[i64]| Parameter {
        name: name.into(),
        values: values.iter().copied().map(Value::Int).collect(),
    };
    let constraints: Vec<String> = constraints.iter().map(ToString::to_string).collect();
    let parameters = vec![parameter("a", a), parameter("b", &[8, 0, 64])];
    Space::grid(parameters, &constraints).map_err(|error| error.to_string())
}

#[test]
fn a_grid_lists_the_designs_that_keep_its_constraints_baseline_first() {
    let space = tiles(&[16, 2, 32], &["32 <= a*b <= 1024"]).unwrap();
    let configs: Vec<String> = space.paths().map(|p| describe(&space.config(&p))).collect();
    assert_eq!(
        configs,
        ["a=16, b=8", "a=16, b=64", "a=2, b=64", "a=32, b=8"]
    );
    assert_eq!(
        (space.count_up_to(4), space.count_up_to(3)),
        (Some(4), None)
    );
}

#[test]
fn a_design_for_which_a_constraint_divides_by_zero_is_left_out() {
    assert_eq!(tiles(&[64], &["a % b == 0"]).unwrap().paths().count(), 2);
}

#[test]
fn only_complete_valid_designs_have_a_path() {
    let space = tiles(&[16, 2], &["a * b >= 32"]).unwrap();
    let path = |ids: &[&str]| space.path_of(&ids.iter().map(|&id| id.into()).collect::<Vec<_>>());
    assert_eq!(path(&["2", "64"]), Some(vec![1, 2]));
    for design in [&["2", "8"][..], &["2"], &["3", "64"], &["2", "64", "1"]] {
        assert_eq!(path(design), None, "{design:?}");
    }
}

#[test]
fn a_space_that_cannot_be_searched_names_the_cause() {
    let error = |a, constraints| tiles(a, constraints).unwrap_err();
    assert!(error(&[], &[]).contains("`a` has no values"));
    assert!(error(&[1, 1], &[]).contains("`a` lists 1 twice"));
    assert!(error(&[1], &["a > 0", "a > b"]).contains("(a=1, b=8) breaks the constraint `a > b`"));
    assert!(error(&[1], &["a < 'x'"]).contains("cannot be evaluated for a=1, b=8"));
    assert!(error(&[1], &["c > 1"]).starts_with("constraint `c > 1`"));
}

#[test]
fn other_values_another_order_or_other_constraints_are_another_space() {
    let identity = |a, constraints| tiles(a, constraints).unwrap().identity();
    assert_eq!(identity(&[1, 2], &[]), identity(&[1, 2], &[]));
    for other in [
        identity(&[12], &[]),
        identity(&[2, 1], &[]),
        identity(&[1, 2], &["a < 2"]),
    ] {
        assert_ne!(identity(&[1, 2], &[]), other);
    }
}

#[test]
fn a_tree_refuses_a_trace_that_contradicts_an_earlier_one() {
    let step = |name: &str, chosen: &str| Step {
        point: Point {
            name: name.into(),
            plans: vec!["w8".into(), "w16".into()],
        },
        chosen: chosen.into(),
    };
    let mut space = Space::undiscovered();
    assert_eq!(
        space.learn(&[step("x", "w16"), step("y", "w8")]),
        Ok(vec![1, 0])
    );
    assert_eq!(describe(&space.config(&[1, 0])), "x=w16, y=w8");
    assert_eq!(space.count_up_to(9), None);
    let unstable = Err(TraceError::Unstable { depth: 1 });
    assert_eq!(space.learn(&[step("x", "w16"), step("z", "w8")]), unstable);
    assert_eq!(space.learn(&[step("x", "w16")]), unstable);
    let chosen = PlanId::from("w4");
    let unknown = Err(TraceError::UnknownPlan { depth: 0, chosen });
    assert_eq!(space.learn(&[step("x", "w4")]), unknown);

    space.learn(&[step("x", "w16"), step("y", "w16")]).unwrap();
    space.learn(&[step("x", "w8")]).unwrap();
    assert_eq!(space.count_up_to(9), Some(3));
}

#[test]
fn a_space_with_no_valid_config_names_the_constraints_that_clash() {
    let error = |constraints| tiles(&[1, 2, 4], constraints).unwrap_err();
    assert!(error(&["b < 99", "a > 4"]).starts_with("no config keeps the constraint `a > 4`;"));
    let clash = "no config keeps the constraint `a * b >= 64` together with `b < 10`;";
    assert!(error(&["a > 1", "b < 10", "a != 3", "a * b >= 64", "b >= 0"]).starts_with(clash));
}

fn digits(count: usize, values: &[Value], constraints: &[String]) -> Result<Space, SpaceError> {
    let parameter = |index| Parameter {
        name: format!("p{index}"),
        values: values.to_vec(),
    };
    Space::grid((0..count).map(parameter).collect(), constraints)
}

#[test]
fn huge_grids_are_counted_without_being_listed() {
    let values: Vec<Value> = (0..10).map(Value::Int).collect();
    let count = |constraint: String| {
        digits(12, &values, &[constraint])
            .unwrap()
            .count_up_to(usize::MAX)
    };
    let all = |operator| {
        (0..12)
            .map(|p| format!("p{p}"))
            .collect::<Vec<_>>()
            .join(operator)
    };
    assert_eq!(count(all(" == ")), Some(10));
    assert_eq!(count(all(" <= ")), Some(293_930));
    assert_eq!(count(format!("sum([{}]) <= 3", all(", "))), Some(455));
    assert_eq!(count(format!("{} <= 11", all(" + "))), Some(1_351_922));
    let backwards = "p11 + p10 + p9 + p8 + p7 + p6 + p5 + p4 + p3 + p2 + p1 + p0";
    assert_eq!(
        count(format!("({backwards}) % 10 == 0")),
        Some(100_000_000_000)
    );
    assert_eq!(
        count(format!("max({}) < 9", all(", "))),
        Some(9_usize.pow(12))
    );
    assert_eq!(
        count(format!("0 // (p0 - 1) + {} >= 0", all(" + "))),
        Some(900_000_000_000)
    );
    assert_eq!(
        count(format!("{} < 2 ** 64", all(" * "))),
        Some(10_usize.pow(12))
    );
    assert_eq!(
        count(format!("int(((1 << {})) / 2) <= 7", all(") + (1 << "))),
        Some(311)
    );
    let one_value = format!("len({{{}}}) == 1", all(", "));
    assert_eq!(count(one_value), Some(10));
    assert_eq!(count("p0 <= p11".into()), Some(550_000_000_000));
    let none = digits(12, &values, &[format!("{} > 108", all(" + "))]);
    assert!(matches!(none, Err(SpaceError::Unsatisfiable { .. })));
}

fn random_number(rng: &mut ChaCha8Rng, depth: usize) -> String {
    if depth == 0 || rng.random_bool(0.2) {
        let leaves = ["p0", "p1", "p2", "p3", "p4", "p0", "p4", "2", "-3", "0.1"];
        return leaves.choose(rng).unwrap().to_string();
    }
    let (a, b) = (random_number(rng, depth - 1), random_number(rng, depth - 1));
    match rng.random_range(0..20) {
        0 => format!("{}({a}, {b})", ["min", "max"].choose(rng).unwrap()),
        1 => format!("sum([-{a}, {b}])"),
        2 => format!("({a} < {b})"),
        3 => format!(
            "abs({a} ** {})",
            ["2", "p1", "0.5", "70"].choose(rng).unwrap()
        ),
        4 => format!("({a} if p{} > 1 else {b})", rng.random_range(0..5)),
        5 => format!("max([{a}, p3, {b}, p1])"),
        13 => format!("len({{{a}, p0, {b}, p2}})"),
        10 => format!("{}({a})", ["int", "round", "float"].choose(rng).unwrap()),
        11 | 12 => format!(
            "({a} {} {b})",
            ["<<", ">>", "&", "|", "**"].choose(rng).unwrap()
        ),
        6..10 => {
            let chains = [
                ["+", "+"],
                ["-", "+"],
                ["-", "-"],
                ["*", "*"],
                ["*", "//"],
                ["^", "^"],
                ["or", "or"],
            ];
            let [one, other] = chains.choose(rng).unwrap();
            format!("({a} {one} {b} {other} {})", random_number(rng, 0))
        }
        _ => format!(
            "({a} {} {b})",
            ["+", "-", "*", "/", "//", "%"].choose(rng).unwrap()
        ),
    }
}

fn random_condition(rng: &mut ChaCha8Rng, depth: usize) -> String {
    if depth > 0 && rng.random_bool(0.6) {
        let (a, b) = (
            random_condition(rng, depth - 1),
            random_condition(rng, depth - 1),
        );
        return format!(
            "({a} {} {b})",
            ["and", "or", "and not"].choose(rng).unwrap()
        );
    }
    let mut chain = random_number(rng, 2);
    for _ in 0..rng.random_range(0..3) {
        let operator = ["<", "<=", "==", "!=", ">=", ">"].choose(rng).unwrap();
        chain = format!("{chain} {operator} {}", random_number(rng, 1));
    }
    chain
}

#[test]
fn pruning_keeps_exactly_the_designs_for_which_the_whole_constraints_hold() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let choices = [
        [2, 1, 7].map(Value::Int),
        [3, -2, 0].map(Value::Int),
        [Value::Float(0.3), true.into(), 4.into()],
    ];
    let mut compared = 0;
    for _ in 0..3000 {
        let values = choices.choose(&mut rng).unwrap();
        let texts = [random_condition(&mut rng, 2), random_condition(&mut rng, 0)];
        let whole = texts
            .each_ref()
            .map(|text| Constraint::parse(text, &["p0", "p1", "p2", "p3", "p4"]).unwrap());
        let holds = |path: &Path| {
            whole
                .iter()
                .all(|c| c.holds(|p| &values[path[p]]).unwrap_or(false))
        };
        let valid: Vec<Path> = digits(5, values, &[])
            .unwrap()
            .paths()
            .filter(holds)
            .collect();
        match digits(5, values, &texts) {
            Ok(space) => {
                assert_eq!(space.paths().collect::<Vec<_>>(), valid, "{texts:?}");
                assert_eq!(space.count_up_to(999), Some(valid.len()), "{texts:?}");
                compared += 1;
            }
            Err(SpaceError::Unsatisfiable { .. }) => assert!(valid.is_empty(), "{texts:?}"),
            Err(SpaceError::BaselineExcluded { .. }) => assert!(!valid.is_empty(), "{texts:?}"),
            Err(error) => assert!(matches!(error, SpaceError::Evaluation { .. }), "{error}"),
        }
    }
    assert!(compared > 300, "{compared}");
}

#[test]
fn a_long_list_with_a_constraint_gives_its_baseline_without_a_pause() {
    let parameters = ["a", "b"].map(|name| Parameter {
        name: name.into(),
        values: (1..=60_000).map(Value::Int).collect(),
    });
    let constraints = ["a % 2 == 1".into(), "(a + b) % 3 == 2".into()];
    let space = Space::grid(parameters.into(), &constraints).unwrap();
    assert_eq!(space.paths_with_pauses().next(), Some(Some(vec![0, 0])));
}

#[test]
fn long_designs_that_part_at_any_depth_are_told_apart() {
    const POINTS: usize = 100;
    let step = |(depth, &plan): (usize, &usize)| Step {
        point: Point {
            name: format!("loop {depth}"),
            plans: vec![PlanId::Index(0), PlanId::Index(1)],
        },
        chosen: PlanId::Index(plan),
    };
    let ones_from = |first| Vec::from_iter((0..POINTS).map(|depth| usize::from(depth >= first)));
    let mut space = Space::undiscovered();
    for path in (0..=POINTS).map(ones_from) {
        assert_ne!(space.next(&path), Next::End);
        let trace = Vec::from_iter(path.iter().enumerate().map(step));
        assert_eq!(space.learn(&trace).as_ref(), Ok(&path));
        assert_eq!(space.trace(&path), trace);
    }
    assert!(space.paths().eq((0..=POINTS).rev().map(ones_from)));
    assert_eq!(space.count_up_to(usize::MAX), None);
}
