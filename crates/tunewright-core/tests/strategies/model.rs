//! `model`, its prior, and `auto`.

use std::cell::Cell;

use std::collections::HashSet;

use tunewright_core::space::Parameter;
use tunewright_core::strategy::StrategyKind::{Auto, Model, Random};
use tunewright_core::strategy::{CheapTrials, Demands, Proposal};
use tunewright_core::{Config, PlanId, Space, Value};

use crate::driver::{Search, grid, listed, mean_over_seeds};
use crate::landscapes::{bowl, noise};

const CENTRE: [usize; 4] = [7, 2, 5, 8];

#[test]
fn the_model_follows_the_order_of_values_and_not_their_places_in_the_list() {
    const SIZES: [usize; 10] = [6, 1, 9, 3, 0, 8, 4, 7, 2, 5];
    let parameter = |index| Parameter {
        name: format!("p{index}"),
        values: SIZES
            .iter()
            .map(|size| Value::Text(format!("w{}", 1 << size)))
            .collect(),
    };
    let space = Space::grid((0..4).map(parameter).collect(), &[]).unwrap();
    let cost = |path: &[usize]| bowl(&CENTRE, &path.iter().map(|&p| SIZES[p]).collect::<Vec<_>>());
    let best = mean_over_seeds(10, |seed| {
        Search::new(Model, &space, Some(50), seed).best(cost)
    });
    assert!(best < 1.05, "{best}");
}

#[test]
fn the_model_learns_categories_that_have_no_order() {
    let parameter = |index| Parameter {
        name: format!("p{index}"),
        values: ["ash", "elm", "fir", "oak", "yew"].map(Value::from).into(),
    };
    let space = Space::grid((0..5).map(parameter).collect(), &[]).unwrap();
    let [model, random] = [Model, Random].map(|kind| {
        mean_over_seeds(10, |seed| {
            let cost = |path: &[usize]| (0..5).map(|p| noise(seed, &[p, path[p]])).sum();
            let optimum = space
                .paths()
                .map(|path| cost(&path))
                .fold(f64::MAX, f64::min);
            Search::new(kind, &space, Some(60), seed).best(cost) - optimum
        })
    });
    assert!(model < random / 5.0, "{model} against {random}");
}

#[test]
fn the_model_learns_many_flags_in_fewer_trials_than_there_are_flags() {
    let flag = |index| Parameter {
        name: format!("f{index}"),
        values: vec![false.into(), true.into()],
    };
    let space = Space::grid((0..48).map(flag).collect(), &[]).unwrap();
    let share = mean_over_seeds(10, |seed| {
        // Most flags do little, and as many harm as help.
        let effect = |flag: usize| (2.0 * noise(seed, &[flag]) - 1.0).powi(7);
        let cost = |path: &[usize]| (0..48).map(|flag| effect(flag) * path[flag] as f64).sum();
        let optimum: f64 = (0..48).map(|flag| effect(flag).min(0.0)).sum();
        Search::new(Model, &space, Some(40), seed).best(cost) / optimum
    });
    assert!(share > 0.88, "{share} of the possible gain");
}

#[test]
fn the_model_handles_parameters_that_only_some_configs_have() {
    let of_kind = |names: [&'static str; 2]| {
        (0..400).map(move |n| {
            Config::from([
                (names[0].into(), Value::Int(n / 20)),
                (names[1].into(), Value::Int(n % 20)),
            ])
        })
    };
    let configs = of_kind(["rows", "columns"]).chain(of_kind(["splits", "depth"]));
    let space = Space::list("config", (0..).map(PlanId::Index).zip(configs).collect()).unwrap();
    let cost = |path: &[usize]| {
        let (centre, floor) = if path[0] < 400 {
            ([3, 3], 1.0)
        } else {
            ([12, 6], 0.0)
        };
        floor + bowl(&centre, &[path[0] % 400 / 20, path[0] % 20])
    };
    let best = mean_over_seeds(10, |seed| {
        Search::new(Model, &space, Some(50), seed).best(cost)
    });
    assert!(best < 1.15, "{best}");
}

#[test]
fn the_model_learns_to_stay_out_of_where_trials_fail() {
    let cost = |path: &[usize]| {
        if path[1] > 3 {
            f64::INFINITY
        } else {
            bowl(&CENTRE, path)
        }
    };
    let failed = mean_over_seeds(10, |seed| {
        let tried = Search::new(Model, &grid(4, 10, "True"), Some(60), seed).run(cost);
        tried
            .iter()
            .filter(|(_, score)| score.is_infinite())
            .count() as f64
    });
    assert!(
        failed < 12.0,
        "{failed} of 60 failed, where chance gives 36"
    );
}

#[test]
fn sixteen_trials_at_once_are_varied_and_still_find_the_optimum() {
    let search = |seed| Search {
        jobs: 16,
        ..Search::new(Model, &grid(4, 10, "True"), Some(100), seed)
    };
    let tried = search(0).run(|path| bowl(&CENTRE, path));
    for parameter in 0..4 {
        let values: HashSet<usize> = tried[16..32]
            .iter()
            .map(|(path, _)| path[parameter])
            .collect();
        assert!(values.len() >= 3, "p{parameter} only takes {values:?}");
    }
    let best = mean_over_seeds(10, |seed| search(seed).best(|path| bowl(&CENTRE, path)));
    assert!(best < 1.05, "{best}");
}

/// The best cost that `trials` find, after an earlier run whose costs were `earlier`.
fn best_after(trials: usize, earlier: Option<fn(&[usize]) -> f64>) -> f64 {
    let space = grid(4, 10, "True");
    mean_over_seeds(10, |seed| {
        let mut search = Search::new(Model, &space, Some(trials), seed);
        if let Some(earlier) = earlier {
            let tried = Search::new(Random, &space, Some(100), seed + 100).run(earlier);
            let configs: Vec<_> = tried
                .iter()
                .map(|(path, score)| (space.config(path), *score))
                .collect();
            search.setup.prior.add_run(
                &space,
                configs
                    .iter()
                    .map(|(config, score)| (&[][..], config, *score)),
            );
        }
        search.best(|path| bowl(&CENTRE, path))
    })
}

#[test]
fn a_similar_earlier_run_saves_trials() {
    let cold = best_after(12, None);
    let warm = best_after(12, Some(|path| 3.0 * bowl(&[7, 2, 6, 8], path)));
    assert!(warm - 1.0 < (cold - 1.0) / 3.0, "{warm} against {cold}");
}

#[test]
fn an_earlier_run_that_points_the_wrong_way_is_overruled() {
    let misled = best_after(50, Some(|path| -bowl(&CENTRE, path)));
    assert!(misled < best_after(50, None) + 0.02, "{misled}");
}

#[test]
fn with_no_budget_auto_tries_all_of_a_small_space_in_order() {
    let space = listed(&grid(3, 4, "True"));
    let tried = Search::new(Auto, &space, None, 0).run(|path| 1.0 + path[0] as f64);
    assert!(tried.iter().map(|(path, _)| path[0]).eq(0..64));
}

#[test]
fn with_no_budget_auto_goes_on_while_trials_pay_and_stops_when_they_do_not() {
    let space = grid(4, 10, "True");
    let tried = Search::new(Auto, &space, None, 0).run(|path| bowl(&CENTRE, path));
    assert!((64..120).contains(&tried.len()), "{}", tried.len());
    assert!(tried.iter().any(|(path, _)| path == &CENTRE));

    let mut told = 0;
    let gains_until_150 = |_: &[usize]| {
        told += 1;
        0.9_f64.powi(told.min(150))
    };
    let search = Search {
        jobs: 8,
        ..Search::new(Auto, &space, None, 0)
    };
    assert_eq!(search.run(gains_until_150).len(), 190);
}

#[test]
fn auto_finds_the_best_of_the_few_valid_pairs_in_two_long_lists() {
    let parameters = ["group", "work"].map(|name| Parameter {
        name: name.into(),
        values: (1..=32_768).map(Value::Int).collect(),
    });
    let constraints = ["32768 % work == 0", "32768 // work % group == 0"].map(String::from);
    let space = Space::grid(parameters.into(), &constraints).unwrap();
    assert_eq!(space.count_up_to(1_000), Some(136));
    let doublings = |plan: usize, best: u32| f64::from((plan + 1).ilog2().abs_diff(best));
    let cost = |path: &[usize]| doublings(path[0], 6) + doublings(path[1], 4);
    assert_eq!(Search::new(Auto, &space, Some(40), 0).best(cost), 0.0);
}

#[test]
fn with_no_budget_auto_is_more_patient_where_many_cheap_trials_run_at_once() {
    let trials = |score: f64, gain_at: usize| {
        let mut search = Search::new(Auto, &grid(4, 10, "True"), None, 0);
        search.setup.cheap_trials = Some(CheapTrials {
            jobs: 16,
            slowest: 5.0,
        });
        let told = Cell::new(0);
        let cost = |_: &[usize]| match told.replace(told.get() + 1) < gain_at {
            true => score,
            false => score / 2.0,
        };
        search.run(cost).len()
    };
    assert_eq!([trials(1.0, 0), trials(50.0, 0)], [256, 64]);
    assert_eq!([trials(1.0, 99), trials(1.0, 199)], [256, 328]);
}

/// How many of 60 trials need too much, where larger sizes are faster for as long as they fit.
fn overreaching(reveal: Option<fn(&mut Demands, f64)>) -> f64 {
    let size = |index| Parameter {
        name: format!("p{index}"),
        values: (0..8).map(|step| Value::Int(16 << step)).collect(),
    };
    let space = Space::grid((0..3).map(size).collect(), &[]).unwrap();
    mean_over_seeds(6, |seed| {
        let mut strategy = Auto.start(&space, &Search::new(Auto, &space, Some(60), seed).setup);
        let (mut path, mut count) = (vec![0; 3], 0.0);
        for _ in 0..60 {
            let need = f64::from(1 << path.iter().sum::<usize>()) / 1_500.0;
            count += f64::from(need > 1.0);
            let score = if need > 1.0 {
                f64::INFINITY
            } else {
                need.recip()
            };
            strategy.tell(&space, &path, score + noise(seed, &path));
            let mut demands = Demands::default();
            reveal.inspect(|reveal| reveal(&mut demands, need));
            strategy.reveal(&space, &path, demands);
            let Proposal::Try(next) = strategy.ask(&space) else {
                panic!("it ended early");
            };
            path = next;
        }
        count
    })
}

#[test]
fn the_model_learns_from_builds_where_designs_stop_fitting() {
    let blind = overreaching(None);
    let reveals: [fn(&mut Demands, f64); 3] = [
        |demands, need| demands.shared_memory = Some(need),
        |demands, need| demands.registers = Some(need),
        |demands, need| demands.compile_seconds = Some(need * need),
    ];
    for warned in reveals.map(Some).map(overreaching) {
        assert!(warned < blind / 2.0, "{warned} against {blind}");
    }
}

#[test]
fn the_model_starts_with_middling_sizes_and_still_finds_a_best_at_the_ends() {
    let size = |index| Parameter {
        name: format!("p{index}"),
        values: (0..8).map(|step| Value::Int(16 << step)).collect(),
    };
    let space = Space::grid((0..3).map(size).collect(), &[]).unwrap();
    for corner in [[0, 7, 0], [7, 7, 7], [0, 0, 4]] {
        let tried = Search::new(Model, &space, Some(30), 0).run(|path| bowl(&corner, path));
        let opening = || tried[1..4].iter().flat_map(|(path, _)| path);
        assert!(opening().all(|level| (2..7).contains(level)), "{tried:?}");
        assert!(tried.iter().any(|(path, _)| *path == corner), "{corner:?}");
    }
}
