//! Trees whose choices interact.

use tunewright_core::Space;
use tunewright_core::strategy::StrategyKind::{Auto, Mcts, Random, Sequential};
use tunewright_core::strategy::{NodeValue, StrategyKind};

use crate::driver::{Search, grid, mean_over_seeds};
use crate::landscapes::{chain, chain_optimum};

const PLANS: usize = 4;

/// By how much the best design found exceeds the optimum of a chain, on average.
fn excess(kind: StrategyKind, value: NodeValue, space: &Space, depth: usize, jobs: usize) -> f64 {
    let compiler = |prefix: &[usize]| (prefix.len() < depth).then_some(PLANS);
    mean_over_seeds(20, |seed| {
        let mut search = Search {
            jobs,
            compiler: &compiler,
            ..Search::new(kind, space, Some(200), seed)
        };
        search.setup.settings.node_value = value;
        search.best(|path| chain(seed, path)) - chain_optimum(seed, depth, PLANS)
    })
}

#[test]
fn mcts_clearly_beats_random_and_sequential_on_given_and_on_discovered_trees() {
    for space in [grid(8, PLANS as i64, "True"), Space::undiscovered()] {
        let candidates =
            [Random, Sequential].map(|kind| excess(kind, NodeValue::Best, &space, 8, 1));
        for (value, jobs) in [
            (NodeValue::Best, 1),
            (NodeValue::Best, 8),
            (NodeValue::Mean, 1),
        ] {
            let mcts = excess(Mcts, value, &space, 8, jobs);
            assert!(
                candidates.iter().all(|candidate| mcts < 0.6 * candidate),
                "{value:?} with {jobs} jobs: {mcts} against {candidates:?}"
            );
        }
    }
}

#[test]
fn auto_clearly_beats_random_and_sequential_on_discovered_trees() {
    let [auto, random, sequential] = [Auto, Random, Sequential]
        .map(|kind| excess(kind, NodeValue::Best, &Space::undiscovered(), 8, 1));
    assert!(
        auto < 0.6 * random.min(sequential),
        "{auto} against {random} and {sequential}"
    );
}

#[test]
fn mcts_turns_away_from_a_subtree_that_fails() {
    for value in [NodeValue::Best, NodeValue::Mean] {
        let mut search = Search::new(Mcts, &grid(6, 4, "True"), Some(100), 0);
        search.setup.settings.node_value = value;
        let tried = search.run(|path| {
            if path[0] < 3 {
                f64::INFINITY
            } else {
                chain(0, path)
            }
        });
        assert!(
            tried
                .iter()
                .filter(|(_, score)| score.is_infinite())
                .count()
                <= 12
        );
    }
}

#[test]
fn mcts_comes_close_to_the_optimum_of_a_long_chain_when_trials_are_cheap() {
    let ratio = mean_over_seeds(5, |seed| {
        let search = Search::new(Mcts, &grid(30, PLANS as i64, "True"), Some(5_000), seed);
        (30.0 + search.best(|path| chain(seed, path))) / (30.0 + chain_optimum(seed, 30, PLANS))
    });
    assert!(ratio < 1.02, "{ratio}");
}
