//! Chooses a tensor layout for each op of a graph, so that the ops and the conversions between them
//! take the fewest cycles.
//!
//! An op reads its inputs and writes its outputs in one layout. A tensor is converted once for each
//! other layout in which it is read, however many ops read it so.
//!
//! ```
//! use tunewright_core::static_cost::layouts::Graph;
//!
//! let mut graph = Graph::default();
//! graph.op("input", [("nchw", 0)])?;
//! graph.op("conv", [("nchw", 900), ("nhwc", 600)])?;
//! graph.op("add", [("nchw", 40), ("nhwc", 50)])?;
//! graph.tensor("input", ["conv", "add"], |_from, _to| Some(100))?;
//! graph.tensor("conv", ["add"], |_from, _to| Some(100))?;
//!
//! let choice = graph.choose()?;
//! assert_eq!(choice.layouts["add"], "nhwc");
//! assert_eq!(choice.cycles, 100 + 600 + 50);
//! # Ok::<(), tunewright_core::static_cost::layouts::GraphError>(())
//! ```

mod assignment;
mod error;
mod graph;
mod stretches;

use assignment::Assignment;
pub use error::GraphError;
pub use graph::{Graph, LayoutChoice};
use graph::{Op, Tensor};
use indexmap::IndexSet;

use super::Search;

/// The trials of [`Graph::choose`] for each layout of each op.
const TRIALS_PER_LAYOUT: usize = 300;

impl Graph {
    /// Adds an op, with the cycles that it takes in each layout that it can work in. An input or an
    /// output of the graph whose layout is fixed is an op with that layout alone.
    pub fn op<'a>(
        &mut self,
        name: &str,
        cycles: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Result<(), GraphError> {
        let op = name.to_owned();
        if self.ops.contains_key(name) {
            return Err(GraphError::RepeatedOp { op });
        }
        let mut options: Vec<(usize, u64)> = Vec::new();
        for (layout, cycles) in cycles {
            let (id, _) = self.layouts.insert_full(layout.to_owned());
            if options.iter().any(|option| option.0 == id) {
                let layout = layout.to_owned();
                return Err(GraphError::RepeatedLayout { op, layout });
            }
            options.push((id, cycles));
        }
        if options.is_empty() {
            return Err(GraphError::NoLayout { op });
        }
        let inputs = Vec::new();
        self.ops.insert(op, Op { options, inputs });
        Ok(())
    }

    /// Adds a tensor that one op writes and others read. `convert` gives the cycles that it takes
    /// to go from one layout to another, or `None` where that cannot be done.
    pub fn tensor<'a>(
        &mut self,
        producer: &str,
        consumers: impl IntoIterator<Item = &'a str>,
        mut convert: impl FnMut(&str, &str) -> Option<u64>,
    ) -> Result<(), GraphError> {
        let find = |name: &str| {
            let unknown = || GraphError::UnknownOp {
                op: name.to_owned(),
            };
            self.ops.get_index_of(name).ok_or_else(unknown)
        };
        let producer = find(producer)?;
        let consumers: IndexSet<usize> =
            consumers.into_iter().map(find).collect::<Result<_, _>>()?;
        let options = consumers.iter().flat_map(|&op| &self.ops[op].options);
        let wanted: IndexSet<usize> = options.map(|(layout, _)| *layout).collect();
        let row = |&(from, _): &(usize, u64)| {
            let cycles = |to: usize| match to {
                _ if to == from => Some(0),
                _ if wanted.contains(&to) => convert(&self.layouts[from], &self.layouts[to]),
                _ => None,
            };
            (0..self.layouts.len()).map(cycles).collect()
        };
        let conversions = self.ops[producer].options.iter().map(row).collect();
        for &consumer in &consumers {
            self.ops[consumer].inputs.push(self.tensors.len());
        }
        let consumers = consumers.into_iter().collect();
        self.tensors.push(Tensor {
            producer,
            consumers,
            conversions,
        });
        Ok(())
    }

    /// Searches with 300 trials for each layout of each op.
    pub fn choose(&self) -> Result<LayoutChoice, GraphError> {
        let options: usize = self.ops.values().map(|op| op.options.len()).sum();
        self.choose_with(Search::new(TRIALS_PER_LAYOUT * options))
    }

    /// [`Graph::choose`], with the given trials and seed. If there are no more ways to choose than
    /// trials, the answer is the optimum.
    pub fn choose_with(&self, search: Search) -> Result<LayoutChoice, GraphError> {
        let mut assignment = Assignment::new(self)?;
        stretches::improve(&mut assignment, search);
        assignment.choice()
    }

    fn name(&self, op: usize) -> String {
        self.ops.keys()[op].clone()
    }

    fn inputs(&self, op: usize) -> impl Iterator<Item = &Tensor> {
        self.ops[op]
            .inputs
            .iter()
            .map(|&tensor| &self.tensors[tensor])
    }
}
