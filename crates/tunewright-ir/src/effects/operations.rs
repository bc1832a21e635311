//! Follows each operation of a function.

use super::flow::{Flow, LoopMemory, MemoryKind, Touch};
use super::graph::{Edge, FlowGraph, FlowNode};
use super::{arithmetic, on_chip};
use crate::mlir::{Block, Module, Op};

impl<'m> Flow<'m> {
    pub fn of(module: &'m Module<'m>) -> Self {
        let mut flow = Self {
            module,
            definitions: vec![None; module.value_count()],
            graph: FlowGraph::new(module.value_count()),
            touches: Vec::new(),
            loops: Vec::new(),
            steering: Vec::new(),
            conditions: Vec::new(),
            exchanged: Vec::new(),
            buffers: Vec::new(),
            hidden_pointers: Vec::new(),
            out_of_order: false,
            takes_lock: false,
            indirect: false,
            opaque: false,
        };
        for function in &module.functions {
            flow.add_regions(function);
        }
        let decides = flow.graph.upstream(flow.conditions.clone(), |step| {
            step.is_direct() || step == Edge::Condition
        });
        flow.takes_lock = flow.exchanged.iter().any(|&result| decides[result]);
        flow
    }

    fn add_regions(&mut self, parent: &'m Op<'m>) {
        for region in &parent.regions {
            for (at, block) in region.iter().enumerate() {
                for op in &block.ops {
                    self.add_op(op, region, at);
                }
            }
        }
    }

    fn add_op(&mut self, op: &'m Op<'m>, region: &[Block], block: usize) {
        for &result in &op.results {
            self.definitions[result] = Some(op);
        }
        let understood = self
            .add_arithmetic(op)
            .or_else(|| self.add_access(op))
            .or_else(|| self.add_control(op, region, block))
            .or_else(|| self.add_on_chip(op));
        if understood.is_none() {
            self.add_opaque(op);
        }

        let (at, first_touch) = (self.loops.len(), self.touches.len());
        let is_loop = matches!(op.name, "scf.for" | "scf.while");
        if is_loop {
            self.loops.push(LoopMemory::of(op));
        }
        self.add_regions(op);
        if is_loop {
            let (this, inside) = (&mut self.loops[at], &self.touches[first_touch..]);
            this.touches = first_touch..self.touches.len();
            this.is_scheduled = inside.iter().any(|touch| touch.kind == MemoryKind::Counter);
            if this.is_scheduled {
                self.graph.scheduled.extend(&this.arguments);
            }
        }
    }

    /// Lets everything that goes in reach everything that comes out, and any memory it points to.
    fn add_opaque(&mut self, op: &Op) {
        let (mut from, mut to) = (op.operands.clone(), op.results.clone());
        for block in op.blocks() {
            from.extend(block.ops.last().iter().flat_map(|last| &last.operands));
            to.extend(&block.arguments);
        }
        self.graph.link_all(&from, &to, Edge::Function);
        self.add_hidden_pointers(&to);
        self.steering.extend(&to);
        self.out_of_order |= !op.regions.is_empty();
        let stored = self.add_unknown_use(&from);
        self.graph.own[stored].unordered = is_atomic_assembly(op);
    }

    /// Assumes the worst of `values`. Returns the node for what may be stored through them.
    pub fn add_unknown_use(&mut self, values: &[FlowNode]) -> FlowNode {
        (self.opaque, self.indirect) = (true, true);
        let (loaded, stored) = (self.graph.add_node(), self.graph.add_node());
        self.steering.extend(values.iter().chain([&loaded]));
        self.touches.extend(values.iter().map(|&address| Touch {
            address,
            // Nothing is known of the place, so nothing follows from it.
            place: stored,
            loaded: Some(loaded),
            stored: Some(stored),
            kind: MemoryKind::Atomic,
        }));
        stored
    }

    pub fn add_hidden_pointers(&mut self, pointers: &[FlowNode]) {
        self.indirect = true;
        self.hidden_pointers.extend(pointers);
    }
}

/// Whether an operation is harmless whatever the branch around it decides.
pub fn only_computes(op: &Op) -> bool {
    arithmetic::is_arithmetic(op)
        || on_chip::only_serves_arithmetic(op)
        || matches!(op.name, "scf.if" | "scf.yield")
        || op.name.ends_with(".return")
}

fn is_atomic_assembly(op: &Op) -> bool {
    // By whole words, since `st.shared.b32` holds `red.` too. MLIR prints a newline as `\0A`.
    let has = |name: &str| {
        op.text
            .match_indices(name)
            .any(|(at, _)| !op.text[..at].ends_with(|c: char| c.is_ascii_lowercase() || c == '_'))
    };
    op.name.ends_with("inline_asm") && (has("red.") || has("atom."))
}
