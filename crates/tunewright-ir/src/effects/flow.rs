//! Builds the graph from a module, one operation at a time.

use std::cell::OnceCell;
use std::ops::Range;

use super::graph::{FlowGraph, FlowNode};
use crate::mlir::{Module, Op};

pub struct Flow<'m> {
    pub module: &'m Module<'m>,
    /// For each value, the operation that gives it.
    pub definitions: Vec<Option<&'m Op<'m>>>,
    pub graph: FlowGraph,
    /// Every use of an address, in the order of the text.
    pub touches: Vec<Touch>,
    /// Each loop comes before those inside it.
    pub loops: Vec<LoopMemory>,
    /// The addresses, masks, bounds and conditions.
    pub steering: Vec<FlowNode>,
    /// The conditions of branches and loops.
    pub conditions: Vec<FlowNode>,
    /// The results of atomic exchanges, with or without a comparison.
    pub exchanged: Vec<FlowNode>,
    /// The kernel's own allocations: shared memory, tensor memory and scratch space.
    pub buffers: Vec<FlowNode>,
    pub hidden_pointers: Vec<FlowNode>,
    /// A load may see a store that comes after it in the text, though no loop holds both.
    pub out_of_order: bool,
    pub takes_lock: bool,
    pub indirect: bool,
    pub opaque: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    Plain,
    /// It may see any store, by any program.
    Atomic,
    /// An integer atomic add whose result is used.
    Counter,
}

/// One operation's use of one address.
#[derive(Clone, Copy)]
pub struct Touch {
    pub address: FlowNode,
    /// The address together with any coordinates.
    pub place: FlowNode,
    pub loaded: Option<FlowNode>,
    pub stored: Option<FlowNode>,
    pub kind: MemoryKind,
}

pub struct LoopMemory {
    pub arguments: Vec<FlowNode>,
    pub touches: Range<usize>,
    /// It draws from an atomic counter.
    pub is_scheduled: bool,
    /// For each node, whether it may change from one iteration to the next.
    pub(super) varies: OnceCell<Vec<bool>>,
}

impl LoopMemory {
    pub fn of(op: &Op) -> Self {
        Self {
            arguments: [op.arguments(0), op.arguments(1)].concat(),
            touches: 0..0,
            is_scheduled: false,
            varies: OnceCell::new(),
        }
    }
}
