//! What each value went through on its way: roundings, sums, comparisons and atomics.

use super::graph::{Edge, FlowGraph, FlowNode, History, least, neighbours};

/// The history of every node.
pub fn histories(graph: &FlowGraph) -> Vec<History> {
    let mut histories = graph.own.clone();
    let accumulates = accumulations(graph);
    for (history, _) in histories.iter_mut().zip(&accumulates).filter(|(_, a)| **a) {
        history.is_sum = true;
        history.sum_precision = least(history.sum_precision, history.last_rounding);
    }
    let everything = (0..histories.len()).rev().collect();
    propagate(graph, &mut histories, everything);

    let mut scheduled = graph.scheduled.clone();
    scheduled.retain(|&node| accumulates[node] && histories[node].counted);
    for &node in &scheduled {
        histories[node].unordered = true;
    }
    propagate(graph, &mut histories, scheduled);
    histories
}

/// For each node, whether it is on a cycle that adds to a running total. Loops, reductions, scans
/// and totals kept in memory all have this form.
fn accumulations(graph: &FlowGraph) -> Vec<bool> {
    let components = graph.components(Edge::is_linear);
    let mut adds = vec![false; components.len()];
    for (sources, &component) in graph.sources.iter().zip(&components) {
        adds[component] |=
            neighbours(sources, |step| step == Edge::Add).any(|term| components[term] == component);
    }
    components.iter().map(|&each| adds[each]).collect()
}

/// Ends because a history only gains flags and loses precision.
fn propagate(graph: &FlowGraph, histories: &mut [History], mut pending: Vec<FlowNode>) {
    while let Some(node) = pending.pop() {
        for &(user, step) in &graph.users[node] {
            let merged = histories[user].and(histories[node].after(step));
            if std::mem::replace(&mut histories[user], merged) != merged {
                pending.push(user);
            }
        }
    }
}

/// For each node, the least precision that it is rounded to before any function, by a rounding
/// that more arithmetic follows on the way to one of `outputs`.
pub fn read_precisions(graph: &FlowGraph, outputs: Vec<FlowNode>) -> Vec<Option<u32>> {
    let decides_value = |step: Edge| step.is_data() || step == Edge::Condition;
    let is_stored = graph.upstream(outputs, decides_value);
    let stored = graph.sources.iter().zip(is_stored).filter(|(_, is)| *is);
    let operands = stored.flat_map(|(sources, _)| {
        neighbours(sources, |step| decides_value(step) && !step.only_moves())
    });
    let is_operand = graph.upstream(operands.collect(), Edge::only_moves);

    let roundings = graph.own.iter().zip(is_operand);
    let mut precisions: Vec<_> = roundings
        .map(|(own, is_operand)| own.last_rounding.filter(|_| is_operand))
        .collect();
    let mut pending = Vec::from_iter((0..precisions.len()).filter(|&at| precisions[at].is_some()));
    while let Some(node) = pending.pop() {
        let keeps_scale = |step: Edge| step.is_data() && step != Edge::Function;
        for source in neighbours(&graph.sources[node], keeps_scale) {
            let merged = least(precisions[source], precisions[node]);
            if std::mem::replace(&mut precisions[source], merged) != merged {
                pending.push(source);
            }
        }
    }
    precisions
}
