//! One contract for every strategy, on every shape of space. The driver checks that no design is
//! repeated or invalid, and that no strategy waits for nothing.

use tunewright_core::space::Step;
use tunewright_core::strategy::{Proposal, Setup, StrategyKind};
use tunewright_core::{Config, PlanId, Point, Space, Value};

use crate::driver::{Search, grid, listed};
use crate::landscapes::noise;

fn kinds() -> impl Iterator<Item = StrategyKind> {
    StrategyKind::ALL.iter().map(|(kind, _)| *kind)
}

/// Those that end after one pass over the points, with designs left untried.
fn makes_one_pass(kind: StrategyKind) -> bool {
    matches!(kind, StrategyKind::Sequential | StrategyKind::Downsampled)
}

/// The first plan decides how many more points there are, and how wide they are.
fn branching(prefix: &[usize]) -> Option<usize> {
    match prefix.first() {
        None => Some(4),
        Some(first) => (prefix.len() <= *first).then_some(first + 1),
    }
}

fn often_failing(path: &[usize]) -> f64 {
    let cost = noise(0, path);
    if cost > 0.8 { f64::INFINITY } else { cost }
}

fn list_of(configs: impl Iterator<Item = Config>) -> Space {
    Space::list("config", (0..).map(PlanId::Index).zip(configs).collect()).unwrap()
}

/// Spaces of every shape, with their numbers of designs.
fn spaces() -> Vec<(Space, usize)> {
    let uneven = |row: i64| {
        let values = [
            Value::Int(row % 4),
            Value::Float(-1e308 * (row % 2) as f64),
            "w8".into(),
        ];
        let names = ["a", "b", "c"].map(String::from);
        names
            .into_iter()
            .zip(values)
            .skip(row as usize % 3)
            .collect()
    };
    vec![
        (grid(3, 4, "p0 + p2 <= 2"), 6 * 4),
        (grid(3, 6, "p0 * p1 != 4"), 33 * 6),
        (grid(0, 0, "True"), 1),
        (
            grid(
                12,
                10,
                "p0 == p1 == p2 == p3 == p4 == p5 == p6 == p7 == p8 == p9 == p10 == p11",
            ),
            10,
        ),
        (listed(&grid(3, 5, "p0 >= p1")), 15 * 5),
        (list_of((0..7).map(|_| Config::new())), 7),
        (list_of((0..30).map(uneven)), 30),
        (Space::undiscovered(), 1 + 2 + 3 * 3 + 4 * 4 * 4),
    ]
}

#[test]
fn with_budget_to_spare_every_valid_design_is_tried_exactly_once() {
    for kind in kinds() {
        for (space, designs) in spaces() {
            for jobs in [1, 5, 16] {
                let search = Search::new(kind, &space, Some(1000), 3);
                let search = Search {
                    jobs,
                    compiler: &branching,
                    ..search
                };
                let tried = search.run(often_failing).len();
                let least = if makes_one_pass(kind) {
                    designs.min(4)
                } else {
                    designs
                };
                assert!(
                    (least..=designs).contains(&tried),
                    "{kind}: {tried} of {designs}"
                );
            }
        }
    }
}

#[test]
fn no_scores_however_odd_keep_a_search_from_spending_its_budget() {
    let odd = [
        f64::INFINITY,
        f64::NAN,
        f64::NEG_INFINITY,
        f64::MAX,
        f64::MIN,
        0.0,
        -1.0,
        1e-320,
    ];
    let space = grid(4, 5, "True");
    for kind in kinds().filter(|&kind| !makes_one_pass(kind)) {
        for mixed in 1..=odd.len() {
            let cost = |path: &[usize]| odd[(noise(1, path) * mixed as f64) as usize];
            assert_eq!(
                Search::new(kind, &space, Some(40), 0).run(cost).len(),
                40,
                "{kind}"
            );
        }
        assert_eq!(
            Search::new(kind, &space, Some(40), 0).run(|_| 1.0).len(),
            40,
            "{kind}"
        );
    }
}

#[test]
fn a_design_that_was_told_is_never_proposed() {
    let space = grid(2, 3, "True");
    for kind in kinds() {
        let mut strategy = kind.start(&space, &Setup::default());
        for path in space.paths().filter(|path| path != &[1, 2]) {
            strategy.tell(&space, &path, if path == [1, 0] { 1.0 } else { 2.0 });
        }
        assert_eq!(strategy.ask(&space), Proposal::Try(vec![1, 2]), "{kind}");
        strategy.tell(&space, &[1, 2], 2.0);
        assert_eq!(strategy.ask(&space), Proposal::Done, "{kind}");
    }
}

#[test]
fn a_design_that_is_traced_but_not_yet_measured_is_not_proposed_again() {
    let step = |chosen| Step {
        point: Point {
            name: "loop".into(),
            plans: (0..2).map(PlanId::Index).collect(),
        },
        chosen: PlanId::Index(chosen),
    };
    for kind in kinds() {
        let mut space = Space::undiscovered();
        let mut strategy = kind.start(&space, &Setup::default());
        space.learn(&[step(0)]).unwrap();
        strategy.tell(&space, &[0], 1.0);
        assert_eq!(strategy.ask(&space), Proposal::Try(vec![1]), "{kind}");
        space.learn(&[step(1), step(0)]).unwrap();
        assert_eq!(strategy.ask(&space), Proposal::Wait, "{kind}");
        strategy.tell(&space, &[1, 0], 0.5);
        assert_eq!(strategy.ask(&space), Proposal::Try(vec![1, 1]), "{kind}");
    }
}

#[test]
fn a_trillion_combinations_are_searched_without_being_listed() {
    let all = |operator| {
        (0..12)
            .map(|p| format!("p{p}"))
            .collect::<Vec<_>>()
            .join(operator)
    };
    let constraints = [
        "p0 == p1 == p2 == p11".to_owned(),
        format!("{} <= 3", all(" + ")),
        all(" <= "),
        "(p0 * 7 + p10 * p11) % 53 == 0 and p0 <= p11".to_owned(),
        (0..9)
            .map(|p| format!("p{p} == p11"))
            .collect::<Vec<_>>()
            .join(" and "),
    ];
    for constraint in constraints {
        let space = grid(12, 10, &constraint);
        for kind in kinds() {
            let search = Search {
                jobs: 4,
                ..Search::new(kind, &space, Some(60), 0)
            };
            let tried = search.run(|path| noise(0, path)).len();
            let least = if makes_one_pass(kind) { 6 } else { 60 };
            assert!(tried >= least, "{kind} tried {tried} under {constraint}");
        }
    }
}

#[test]
fn where_no_pruning_finds_the_valid_designs_asking_still_returns() {
    let digits: Vec<String> = (0..12)
        .map(|p| format!("p{p} * {}", 10_i64.pow(p)))
        .collect();
    let space = grid(
        12,
        10,
        &format!("({}) % 499999999979 == 0", digits.join(" + ")),
    );
    for kind in kinds() {
        let mut strategy = kind.start(&space, &Setup::default());
        strategy.tell(&space, &[0; 12], 1.0);
        let proposal = strategy.ask(&space);
        assert!(
            matches!(proposal, Proposal::Looking | Proposal::Done),
            "{kind}: {proposal:?}"
        );
    }
}

#[test]
fn a_seed_fixes_a_search() {
    for space in [grid(4, 9, "p0 <= p1"), listed(&grid(3, 9, "True"))] {
        for kind in kinds() {
            let run = |seed| Search::new(kind, &space, Some(30), seed).run(often_failing);
            assert_eq!(run(1), run(1), "{kind}");
            let draws = !matches!(kind, StrategyKind::Exhaustive | StrategyKind::Sequential);
            assert!(
                !draws || run(1) != run(2),
                "{kind} ignores its seed; if it draws nothing, list it above"
            );
        }
    }
}

#[test]
fn the_best_designs_of_earlier_runs_go_first_and_only_once() {
    let space = grid(3, 5, "p0 != 3");
    let earlier = [
        ([3, 0, 0], 0.1),
        ([0, 0, 0], 0.2),
        ([4, 4, 4], 0.4),
        ([0, 0, 1], 0.3),
    ];
    let earlier = earlier.map(|(path, score)| (grid(3, 5, "True").config(&path), score));
    for kind in kinds() {
        let mut search = Search::new(kind, &space, Some(100), 0);
        let trials = earlier
            .iter()
            .map(|(config, score)| (&[][..], config, *score));
        search.setup.prior.add_run(&space, trials);
        let tried = search.clone().run(often_failing);
        assert_eq!(
            [&tried[1].0, &tried[2].0],
            [&[0, 0, 1], &[4, 4, 4]],
            "{kind}"
        );
        assert!(Search { jobs: 8, ..search }.run(often_failing).len() > 3);
    }
}

#[test]
fn random_draws_are_even_over_the_valid_designs() {
    // Nine of the ten valid designs have p0 == 0, though that is one value of two or more.
    let space = grid(2, 9, "p0 == 0 or (p0 == 1 and p1 == 0)");
    let is_rare = |&seed: &u64| {
        let mut strategy = StrategyKind::Random.start(
            &space,
            &Setup {
                seed,
                ..Setup::default()
            },
        );
        strategy.ask(&space) == Proposal::Try(vec![1, 0])
    };
    let rare = (0..2000).filter(is_rare).count();
    assert!((160..240).contains(&rare), "{rare} of 2000");
}
