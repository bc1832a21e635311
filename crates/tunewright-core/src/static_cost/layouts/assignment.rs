//! A layout for each op, and what each op adds to the cost of those before it.

use super::GraphError;
use super::graph::{Graph, LayoutChoice, Tensor};

pub(super) struct Assignment<'a> {
    pub graph: &'a Graph,
    /// The ops, each after those whose tensors it reads.
    pub order: Vec<usize>,
    /// Each op's place in that order.
    pub places: Vec<usize>,
    /// The option that each op takes.
    pub taken: Vec<usize>,
    /// The cost of a conversion that cannot be done. It outweighs all cycles, but is finite, so
    /// that a search can tell fewer from more.
    penalty: f64,
}

impl<'a> Assignment<'a> {
    pub fn new(graph: &'a Graph) -> Result<Self, GraphError> {
        let order = topological_order(graph)?;
        let mut places = vec![0; order.len()];
        for (place, &op) in order.iter().enumerate() {
            places[op] = place;
        }
        let options = graph.ops.values().flat_map(|op| &op.options);
        let rows = graph.tensors.iter().flat_map(|tensor| &tensor.conversions);
        let cycles = options
            .map(|option| &option.1)
            .chain(rows.flatten().flatten());
        Ok(Self {
            graph,
            taken: vec![0; order.len()],
            order,
            places,
            penalty: 1.0 + cycles.map(|&cycles| cycles as f64).sum::<f64>(),
        })
    }

    fn layout(&self, op: usize) -> usize {
        self.graph.ops[op].options[self.taken[op]].0
    }

    /// What it adds for `op` to read `tensor` in `layout`.
    fn conversion(&self, tensor: &Tensor, op: usize, layout: usize) -> Option<u64> {
        let has_paid =
            |&other: &usize| self.places[other] < self.places[op] && self.layout(other) == layout;
        if tensor.consumers.iter().any(has_paid) {
            return Some(0);
        }
        tensor.conversions[self.taken[tensor.producer]][layout]
    }

    pub fn price(&self, conversion: Option<u64>) -> f64 {
        conversion.map_or(self.penalty, |cycles| cycles as f64)
    }

    /// What it adds for `op` to read all its inputs in `layout`.
    pub fn reading(&self, op: usize, layout: usize) -> f64 {
        let price = |tensor| self.price(self.conversion(tensor, op, layout));
        self.graph.inputs(op).map(price).sum()
    }

    /// What `ops` add as they stand.
    pub fn cost(&self, ops: &[usize]) -> f64 {
        let of_op = |&op: &usize| {
            let (layout, cycles) = self.graph.ops[op].options[self.taken[op]];
            cycles as f64 + self.reading(op, layout)
        };
        ops.iter().map(of_op).sum()
    }

    pub fn choice(&self) -> Result<LayoutChoice, GraphError> {
        let graph = self.graph;
        let layout_of = |op: usize| graph.layouts[self.layout(op)].clone();
        let mut cycles: u64 = 0;
        for &op in &self.order {
            cycles = cycles.saturating_add(graph.ops[op].options[self.taken[op]].1);
            for tensor in graph.inputs(op) {
                let impossible = || GraphError::NoConversion {
                    producer: graph.name(tensor.producer),
                    from: layout_of(tensor.producer),
                    consumer: graph.name(op),
                    to: layout_of(op),
                };
                let conversion = self.conversion(tensor, op, self.layout(op));
                cycles = cycles.saturating_add(conversion.ok_or_else(impossible)?);
            }
        }
        let layouts = graph
            .ops
            .keys()
            .cloned()
            .zip((0..).map(layout_of))
            .collect();
        Ok(LayoutChoice { layouts, cycles })
    }
}

/// Each op after those whose tensors it reads, and otherwise in the order in which they were added.
fn topological_order(graph: &Graph) -> Result<Vec<usize>, GraphError> {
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
