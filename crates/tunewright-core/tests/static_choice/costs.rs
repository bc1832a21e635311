//! Searches over a caller's cost function.

use std::collections::HashSet;

use tunewright_core::static_cost::{Search, SearchError};

#[test]
fn a_search_keeps_its_budget_and_gives_the_least_that_it_saw() {
    let (mut seen, mut least) = (HashSet::new(), f64::MAX);
    let best = Search::new(1_000).minimise(&[5; 12], |plans| {
        assert!(seen.is_empty() == (plans == [0; 12]) && seen.insert(plans.to_vec()));
        let cost = plans.iter().map(|&plan| plan.abs_diff(3) as f64).sum();
        least = least.min(cost);
        cost
    });
    let best = best.unwrap();
    assert_eq!((best.trials, seen.len(), best.cost), (1_000, 1_000, least));
    // One design in 100,000 is so good.
    assert!(least <= 3.0, "{least}");
}

#[test]
fn a_small_space_is_tried_in_full_and_costs_that_are_not_finite_lose() {
    let costs = [f64::NAN, 7.0, f64::NEG_INFINITY, -2.0, f64::INFINITY, 0.0];
    let best = Search::new(99).minimise(&[2, 1, 3], |plans| costs[3 * plans[0] + plans[2]]);
    let best = best.unwrap();
    assert_eq!(
        (best.plans, best.cost, best.trials),
        (vec![1, 0, 0], -2.0, 6)
    );
}

#[test]
fn no_answer_says_why() {
    let search = Search::new(5);
    assert_eq!(
        search.minimise(&[9, 9], |_| f64::NAN),
        Err(SearchError::NoFiniteCost { trials: 5 })
    );
    for plans in [0, usize::MAX] {
        assert_eq!(
            search.minimise(&[2, plans], |_| 0.0),
            Err(SearchError::Plans { point: 1, plans })
        );
    }
}
