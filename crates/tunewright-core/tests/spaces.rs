//! Building spaces, and moving between paths, designs and values.

use tunewright_core::space::{Parameter, Step, TraceError, describe};
use tunewright_core::{PlanId, Point, Space, Value};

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
