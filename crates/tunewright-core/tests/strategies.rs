//! One contract for every strategy, on every shape of space.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::space::{Next, Parameter, Step};
use tunewright_core::strategy::{Proposal, StrategyKind};
use tunewright_core::{Budget, Config, Path, PlanId, Point, Space, Value};

fn grid(parameters: usize, values: i64, constraint: &str) -> Space {
    let parameter = |index| Parameter {
        name: format!("p{index}"),
        values: (0..values).map(Value::Int).collect(),
    };
    Space::grid(
        (0..parameters).map(parameter).collect(),
        &[constraint.into()],
    )
    .unwrap()
}

/// A compiler whose first plan decides how many more points it meets, and how wide they are.
fn compile(prefix: &[usize]) -> Vec<Step> {
    let first = prefix.first().copied().unwrap_or(0);
    let step = |depth: usize| Step {
        point: Point {
            name: format!("loop {depth}"),
            plans: (0..if depth == 0 { 4 } else { first + 1 })
                .map(PlanId::Index)
                .collect(),
        },
        chosen: PlanId::Index(prefix.get(depth).copied().unwrap_or(0)),
    };
    (0..=first).map(step).collect()
}

/// The complete designs tried, with up to `jobs` out at once and told in a random order.
fn search(
    kind: StrategyKind,
    mut space: Space,
    seed: u64,
    jobs: usize,
    trials: usize,
) -> Vec<Path> {
    let budget = Budget {
        trials: Some(trials),
        time: None,
    };
    let mut strategy = kind.start(&space, budget, seed);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (mut out, mut tried) = (Vec::new(), Vec::new());
    loop {
        while out.len() < jobs && out.len() + tried.len() < trials {
            match strategy.ask(&space) {
                Proposal::Try(path) => out.push(path),
                Proposal::Wait if out.is_empty() => panic!("{kind} waits for nothing"),
                Proposal::Wait | Proposal::Done => break,
            }
        }
        if out.is_empty() {
            return tried;
        }
        let mut path = out.swap_remove(rng.random_range(0..out.len()));
        if space.next(&path) == Next::Unexplored {
            path = space.learn(&compile(&path)).unwrap();
        }
        assert_eq!(space.path_of(&space.design(&path)).as_ref(), Some(&path));
        let failed = rng.random_bool(0.2);
        strategy.tell(
            &space,
            &path,
            if failed { f64::INFINITY } else { rng.random() },
        );
        tried.push(path);
    }
}

fn distinct(paths: &[Path]) -> usize {
    paths.iter().collect::<BTreeSet<_>>().len()
}

#[test]
fn with_budget_to_spare_every_valid_design_is_tried_exactly_once() {
    let plans = (0..7).map(|index| (PlanId::Index(index), Config::new()));
    let spaces = [
        (grid(3, 4, "p0 + p2 <= 2"), 6 * 4),
        (Space::list("config", plans.collect()).unwrap(), 7),
        (Space::undiscovered(), 1 + 2 + 3 * 3 + 4 * 4 * 4),
    ];
    for &(kind, _) in StrategyKind::ALL {
        for (space, designs) in &spaces {
            for jobs in [1, 5] {
                let tried = search(kind, space.clone(), 3, jobs, 1000);
                assert_eq!(
                    (tried.len(), distinct(&tried)),
                    (*designs, *designs),
                    "{kind}"
                );
            }
        }
    }
}

#[test]
fn a_design_that_was_told_is_never_proposed() {
    let space = grid(2, 3, "True");
    for &(kind, _) in StrategyKind::ALL {
        let mut strategy = kind.start(&space, Budget::default(), 0);
        for path in space.paths().filter(|path| path != &[1, 2]) {
            strategy.tell(&space, &path, 1.0);
        }
        assert_eq!(strategy.ask(&space), Proposal::Try(vec![1, 2]), "{kind}");
        assert_eq!(strategy.ask(&space), Proposal::Done, "{kind}");
    }
}

#[test]
fn a_trillion_combinations_are_searched_without_being_listed() {
    for &(kind, _) in StrategyKind::ALL {
        let tried = search(kind, grid(12, 10, "p0 == p1 == p2 == p11"), 0, 4, 60);
        assert_eq!(distinct(&tried), 60, "{kind}");
    }
}

#[test]
fn a_seed_fixes_a_random_search() {
    let run = |seed| search(StrategyKind::Random, grid(4, 5, "True"), seed, 1, 20);
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn random_draws_are_even_over_the_valid_designs() {
    // Nine of the ten valid designs have p0 == 0, though that is one value of two or more.
    let space = grid(2, 9, "p0 == 0 or (p0 == 1 and p1 == 0)");
    let first = |seed| search(StrategyKind::Random, space.clone(), seed, 1, 1).remove(0);
    let rare = (0..2000).filter(|&seed| first(seed)[0] == 1).count();
    assert!((140..400).contains(&rare), "{rare} of 2000");
}
