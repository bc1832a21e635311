//! The roofline rule.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::roofline::{Attributes, NoPick, order, pick};

fn plan(on_chip_bytes: u64, spill_bytes: u64, compute_time: f64, memory_time: f64) -> Attributes {
    Attributes {
        on_chip_bytes,
        spill_bytes,
        compute_time,
        memory_time,
    }
}

#[test]
fn each_step_of_the_rule_outranks_the_next() {
    let plans = [
        plan(12, 0, 1.0, 1.0),
        plan(11, 0, 1.0, 1.0),
        plan(10, 0, f64::NAN, 1.0),
        plan(10, 1, 1.0, 1.0),
        plan(10, 0, 101.1, 1.0),
        plan(10, 0, 100.0, 50.6),
        plan(10, 0, 100.9, 50.0),
        plan(10, 0, 100.5, 50.4),
    ];
    assert_eq!(order(&plans, 10), [7, 6, 5, 4, 3, 2, 1, 0]);
}

#[test]
fn the_binding_resource_breaks_ties() {
    let compute_bound = [plan(0, 0, 100.5, 10.0), plan(0, 0, 100.0, 10.05)];
    let memory_bound = [plan(0, 0, 10.0, 100.5), plan(0, 0, 10.05, 100.0)];
    assert_eq!(pick(&compute_bound, 0), Ok(1));
    assert_eq!(pick(&memory_bound, 0), Ok(1));
    assert_eq!(pick(&[Attributes::default(); 3], 0), Ok(0));
}

#[test]
fn no_pick_says_why() {
    assert_eq!(pick(&[], 8), Err(NoPick::NoPlans));
    let large = [plan(20, 0, 1.0, 1.0), plan(9, 0, 2.0, 2.0)];
    assert_eq!(
        pick(&large, 8).unwrap_err().to_string(),
        "no plan fits: the smallest needs 9 bytes on the chip, which has 8"
    );
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0] {
        let plans = [
            plan(0, 0, bad, 1.0),
            plan(0, 0, 1.0, bad),
            plan(9, 5, 9.0, 9.0),
        ];
        assert_eq!(pick(&plans, 8), Err(NoPick::NoTimes));
        assert_eq!(pick(&plans, 9), Ok(2));
    }
}

#[test]
fn the_order_has_every_plan_and_starts_with_what_filtering_leaves() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..300 {
        let mut random = || {
            let times = [(); 2].map(|()| f64::from(rng.random_range(500..515)));
            plan(
                rng.random_range(0..4),
                rng.random_range(0..2),
                times[0],
                times[1],
            )
        };
        let plans: Vec<Attributes> = (0..40).map(|_| random()).collect();
        let mut left: Vec<usize> = (0..40).filter(|&p| plans[p].on_chip_bytes <= 2).collect();
        let mut keep = |tolerance: f64, value: fn(&Attributes) -> f64| {
            let least = left
                .iter()
                .map(|&p| value(&plans[p]))
                .fold(f64::MAX, f64::min);
            left.retain(|&p| value(&plans[p]) <= least * tolerance);
        };
        keep(1.0, |plan| plan.spill_bytes as f64);
        keep(1.01, |plan| plan.compute_time);
        keep(1.01, |plan| plan.memory_time);
        keep(1.0, |plan| plan.compute_time.max(plan.memory_time));
        keep(1.0, |plan| plan.compute_time.min(plan.memory_time));
        let mut ordered = order(&plans, 2);
        assert_eq!(ordered[..left.len()], left);
        ordered.sort_unstable();
        assert!(ordered.into_iter().eq(0..40));
    }
}

#[test]
fn attributes_read_from_json() {
    let text = r#"{"on_chip_bytes": 1, "spill_bytes": 2, "compute_time": 3, "memory_time": 4.5}"#;
    assert_eq!(
        serde_json::from_str::<Attributes>(text).unwrap(),
        plan(1, 2, 3.0, 4.5)
    );
}
