//! `greedy`, `sequential` and `downsampled`.

use std::num::NonZeroUsize;

use tunewright_core::Path;
use tunewright_core::strategy::StrategyKind::{Downsampled, Greedy, Sequential};

use crate::driver::{Search, grid, listed};
use crate::landscapes::bowl;

fn paths(tried: Vec<(Path, f64)>) -> Vec<Path> {
    tried.into_iter().map(|(path, _)| path).collect()
}

fn distance(one: &[usize], other: &[usize]) -> usize {
    one.iter().zip(other).filter(|(a, b)| a != b).count()
}

#[test]
fn greedy_tries_its_neighbours_at_their_distance_and_moves_to_the_best() {
    let mut search = Search::new(Greedy, &grid(5, 8, "True"), Some(11), 0);
    search.setup.settings.neighbours = NonZeroUsize::new(5).unwrap();
    search.setup.settings.least_distance = NonZeroUsize::new(2).unwrap();
    let tried = search.run(|path| bowl(&[7; 5], path));
    let (first_round, second_round) = tried[1..].split_at(5);
    let (best, _) = first_round
        .iter()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap();
    assert!(
        first_round
            .iter()
            .all(|(path, _)| distance(path, &[0; 5]) == 2)
    );
    assert!(
        second_round
            .iter()
            .all(|(path, _)| distance(path, best) == 2)
    );
}

#[test]
fn greedy_starts_anew_from_a_design_that_no_neighbour_beats() {
    let trap = |path: &[usize]| match distance(path, &[0; 5]) {
        0 => 1.5,
        1 | 2 => 100.0,
        _ => bowl(&[5; 5], path),
    };
    assert!(Search::new(Greedy, &grid(5, 8, "True"), Some(200), 0).best(trap) < 1.5);
}

#[test]
fn sequential_tries_every_plan_of_a_point_and_keeps_the_best() {
    let space = grid(2, 3, "True");
    let cost = |path: &[usize]| bowl(&[1, 2], path);
    let expected = [[0, 0], [1, 0], [2, 0], [1, 1], [1, 2]];
    assert_eq!(
        paths(Search::new(Sequential, &space, None, 0).run(cost)),
        expected
    );

    let rows = Search::new(Sequential, &listed(&space), None, 0)
        .run(|row| cost(&[row[0] / 3, row[0] % 3]));
    assert_eq!(paths(rows), [[0], [3], [6], [4], [5]]);
}

#[test]
fn downsampled_tries_no_more_plans_at_a_point_than_its_cap() {
    let mut search = Search::new(Downsampled, &grid(4, 20, "True"), None, 0);
    search.setup.settings.plans = NonZeroUsize::new(3).unwrap();
    let tried = paths(search.run(|path| bowl(&[0; 4], path)));
    let varied = |point: usize| tried.iter().filter(|path| path[point] != 0).count();
    assert_eq!((tried.len(), [0, 1, 2, 3].map(varied)), (9, [2; 4]));
}
