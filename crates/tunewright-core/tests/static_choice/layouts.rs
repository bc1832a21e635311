//! Tensor layouts, against exact optima.

use tunewright_core::static_cost::Search;
use tunewright_core::static_cost::layouts::{Graph, GraphError};

use crate::graphs::Case;

#[test]
fn chains_of_thirty_ops_come_within_two_percent() {
    for (seed, (layouts, conversion)) in (0..).zip(Case::KINDS) {
        let case = Case::chain(30, layouts, conversion, seed);
        let excess = case.excess(&case.graph().choose().unwrap(), case.optimum_of_chain());
        assert!(excess <= 0.02, "seed {seed}: {excess}");
    }
}

#[test]
fn graphs_with_branches_come_within_two_percent() {
    for (seed, (_, conversion)) in (0..).zip(Case::KINDS) {
        let case = Case::chain(9, 3, conversion, seed).branched(seed);
        let excess = case.excess(
            &case.graph().choose().unwrap(),
            case.optimum_by_brute_force(),
        );
        assert!(excess <= 0.02, "seed {seed}: {excess}");
    }
}

#[test]
fn a_graph_with_no_more_designs_than_trials_gets_its_optimum() {
    for seed in 0..10 {
        let case = Case::chain(5, 3, 100, seed).branched(seed);
        let choice = case.graph().choose_with(Search::new(243)).unwrap();
        assert_eq!(case.excess(&choice, case.optimum_by_brute_force()), 0.0);
    }
    assert_eq!(Graph::default().choose().unwrap().cycles, 0);
}

#[test]
fn a_seed_fixes_the_choice() {
    let graph = Case::chain(30, 6, 100, 0).graph();
    let choose = |seed| graph.choose_with(Search::new(500).seed(seed)).unwrap();
    assert_eq!(choose(1), choose(1));
    assert_ne!(choose(1), choose(2));
}

/// Twenty ops, added last to first, in which nothing can be converted.
fn rigid_chain(first: &[(&str, u64)]) -> Graph {
    let mut graph = Graph::default();
    let names: Vec<String> = (0..20).map(|op| format!("op{op}")).collect();
    graph.op("op19", [("slow", 9)]).unwrap();
    for name in names[1..19].iter().rev() {
        graph.op(name, [("fast", 1), ("slow", 9)]).unwrap();
    }
    graph.op("op0", first.iter().copied()).unwrap();
    for pair in names.windows(2) {
        graph
            .tensor(&pair[0], [pair[1].as_str()], |_, _| None)
            .unwrap();
    }
    graph
}

#[test]
fn a_conversion_that_cannot_be_done_is_avoided_or_named() {
    let choice = rigid_chain(&[("fast", 1), ("slow", 9)]).choose().unwrap();
    assert_eq!(choice.cycles, 180);
    assert_eq!(
        rigid_chain(&[("fast", 1)])
            .choose()
            .unwrap_err()
            .to_string(),
        "found no layouts that fit together: in the closest, `op18` writes `fast`, which cannot \
         be converted to the `slow` that `op19` reads"
    );
}

#[test]
fn a_bad_graph_is_refused_with_the_cause() {
    let message = |outcome: Result<(), GraphError>| outcome.unwrap_err().to_string();
    let mut graph = Graph::default();
    for name in ["after", "a", "b"] {
        graph.op(name, [("rows", 1)]).unwrap();
    }
    assert_eq!(
        message(graph.op("a", [("rows", 1)])),
        "the graph already has an op `a`"
    );
    assert_eq!(message(graph.op("c", [])), "op `c` has no layout");
    assert_eq!(
        message(graph.op("c", [("rows", 1), ("rows", 2)])),
        "op `c` has the layout `rows` twice"
    );
    assert_eq!(
        message(graph.tensor("a", ["a", "c"], |_, _| None)),
        "the graph has no op `c`; add ops before their tensors"
    );
    assert_eq!(graph.choose().unwrap().cycles, 3);

    graph.tensor("a", ["after", "b"], |_, _| None).unwrap();
    graph.tensor("b", ["a"], |_, _| None).unwrap();
    assert_eq!(
        message(graph.choose().map(drop)),
        "op `a` depends on its own output"
    );
}
