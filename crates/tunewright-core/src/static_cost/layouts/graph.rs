//! Operators, and the tensors between them.

use indexmap::{IndexMap, IndexSet};

/// Ops, and the tensors that pass between them.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(super) ops: IndexMap<String, Op>,
    pub(super) tensors: Vec<Tensor>,
    pub(super) layouts: IndexSet<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Op {
    /// Each layout that it can work in, with its cycles there.
    pub(super) options: Vec<(usize, u64)>,
    /// The tensors that it reads.
    pub(super) inputs: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Tensor {
    pub(super) producer: usize,
    pub(super) consumers: Vec<usize>,
    /// The cycles from each of the producer's options to each layout that a consumer has.
    pub(super) conversions: Vec<Vec<Option<u64>>>,
}

/// The best layouts that were found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LayoutChoice {
    /// Each op's layout, by the op's name.
    pub layouts: IndexMap<String, String>,
    /// The cycles of all ops and conversions.
    pub cycles: u64,
}
