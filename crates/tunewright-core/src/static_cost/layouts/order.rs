//! Puts a graph's ops in a row.

use super::GraphError;
use super::graph::Graph;

/// Each op after those whose tensors it reads, and otherwise in the order in which they were added.
pub(super) fn of(graph: &Graph) -> Result<Vec<usize>, GraphError> {
    let (mut order, count) = (Vec::new(), graph.ops.len());
    let (mut entered, mut placed) = (vec![false; count], vec![false; count]);
    let mut pending: Vec<usize> = (0..count).rev().collect();
    while let Some(&op) = pending.last() {
        entered[op] = true;
        let mut producers = graph.inputs(op).map(|tensor| tensor.producer);
        match producers.find(|&producer| !placed[producer]) {
            Some(producer) if entered[producer] => {
                let op = graph.name(producer);
                return Err(GraphError::Cycle { op });
            }
            Some(producer) => pending.push(producer),
            None => {
                pending.pop();
                if !std::mem::replace(&mut placed[op], true) {
                    order.push(op);
                }
            }
        }
    }
    Ok(order)
}
