//! The graph of which value feeds which, and of where the kernel touches memory.

use super::Access;
use crate::mlir::{Block, Module, Op, ValueId, text};

/// One operation's use of one address.
struct Touch<'m> {
    address: ValueId,
    loaded: &'m [ValueId],
    stored: &'m [ValueId],
    read: bool,
    written: bool,
    atomic: bool,
}

pub struct Memory {
    /// The node of the graph that stands for what the memory holds.
    pub contents: usize,
    pub escapes: bool,
}

pub struct Flow<'m> {
    module: &'m Module<'m>,
    /// For each value, the values that may carry on an address that it holds.
    carriers: Vec<Vec<ValueId>>,
    /// For each value or memory, what it depends on.
    pub sources: Vec<Vec<usize>>,
    touches: Vec<Touch<'m>>,
    pub steering: Vec<ValueId>,
    pub hidden_pointers: Vec<ValueId>,
    pub indirect: bool,
}

impl<'m> Flow<'m> {
    pub fn new(module: &'m Module<'m>) -> Self {
        Self {
            module,
            carriers: vec![Vec::new(); module.value_count()],
            sources: vec![Vec::new(); module.value_count()],
            touches: Vec::new(),
            steering: Vec::new(),
            hidden_pointers: Vec::new(),
            indirect: false,
        }
    }

    fn feed(&mut self, from: ValueId, to: ValueId) {
        self.carriers[from].push(to);
        self.sources[to].push(from);
    }

    fn feed_each(&mut self, from: &[ValueId], to: &[ValueId]) {
        from.iter()
            .zip(to)
            .for_each(|(&from, &to)| self.feed(from, to));
    }

    fn feed_all(&mut self, from: &[ValueId], to: &[ValueId]) {
        let hub = self.sources.len();
        self.sources.push(Vec::new());
        self.carriers.push(Vec::new());
        from.iter().for_each(|&from| self.feed(from, hub));
        to.iter().for_each(|&to| self.feed(hub, to));
    }

    pub fn add_regions(&mut self, parent: &'m Op<'m>) {
        for region in &parent.regions {
            for op in region.iter().flat_map(|block| &block.ops) {
                self.add_op(op, region);
                self.add_regions(op);
            }
        }
    }

    fn add_op(&mut self, op: &'m Op<'m>, siblings: &[Block]) {
        match op.name {
            "tt.load" | "tt.descriptor_load" | "tt.descriptor_gather" => self.add_load(op),
            "tt.store" | "tt.descriptor_store" | "tt.descriptor_scatter" => self.add_store(op),
            "tt.atomic_rmw" | "tt.atomic_cas" | "tt.descriptor_reduce" => self.add_store(op),
            "scf.for" | "scf.while" | "scf.if" => self.add_structured(op),
            "cf.br" | "cf.cond_br" => self.add_jump(op, siblings),
            "tt.call" => self.add_call(op),
            "scf.yield" | "scf.condition" => {}
            name if name.ends_with(".return") => {}
            "tt.assert" | "llvm.intr.assume" => self.steering.extend(&op.operands),
            _ if op.is_inert() => {}
            _ if op.is_pure() => self.add_pure(op),
            _ => self.add_opaque(op),
        }
    }

    fn add_load(&mut self, op: &'m Op<'m>) {
        let mut steering = op.operands.as_slice();
        if let ("tt.load", [_address, _mask, other]) = (op.name, steering) {
            self.feed_all(&[*other], &op.results);
            steering = &steering[..2];
        }
        self.steering.extend(steering);
        if op.types.contains("ptr<!tt.") {
            self.add_hidden_pointers(op);
        }
        self.touches
            .extend(op.operands.first().map(|&address| Touch {
                address,
                loaded: &op.results,
                stored: &[],
                read: true,
                written: false,
                atomic: false,
            }));
    }

    fn add_store(&mut self, op: &'m Op<'m>) {
        let count = op.operands.len();
        let data = match op.name {
            "tt.store" | "tt.atomic_rmw" => 1..2,
            "tt.atomic_cas" => 1..count,
            _ => count.saturating_sub(1)..count,
        };
        let others = op
            .operands
            .iter()
            .enumerate()
            .filter(|(i, _)| !data.contains(i));
        self.steering.extend(others.map(|(_, value)| value));
        let atomic = op.name.contains("atomic") || op.name.ends_with("reduce");
        self.touches
            .extend(op.operands.first().map(|&address| Touch {
                address,
                loaded: &op.results,
                stored: op.operands.get(data).unwrap_or(&[]),
                read: atomic,
                written: true,
                atomic,
            }));
    }

    fn add_structured(&mut self, op: &Op) {
        let split_first = |values: &[ValueId], count: usize| {
            let (head, tail) = values.split_at(count.min(values.len()));
            (head.to_vec(), tail.to_vec())
        };
        match op.name {
            "scf.for" => {
                let (bounds, initial) = split_first(&op.operands, 3);
                let (counter, carried) = split_first(op.arguments(0), 1);
                self.feed_all(&bounds, &counter);
                self.feed_each(&initial, &carried);
                self.feed_each(op.yielded(0), &carried);
                self.feed_each(&carried, &op.results);
                self.steering.extend(bounds);
            }
            "scf.while" => {
                let (condition, passed) = split_first(op.yielded(0), 1);
                self.feed_each(&op.operands, op.arguments(0));
                self.feed_each(op.yielded(1), op.arguments(0));
                self.feed_each(&passed, op.arguments(1));
                self.feed_each(&passed, &op.results);
                self.steering.extend(condition);
            }
            _ => {
                self.feed_each(op.yielded(0), &op.results);
                self.feed_each(op.yielded(1), &op.results);
                self.feed_all(&op.operands, &op.results);
                let mut only_computes = true;
                op.walk(&mut |inner| {
                    only_computes &= inner.is_pure()
                        || matches!(inner.name, "scf.if" | "scf.yield")
                        || inner.name.ends_with(".return");
                });
                if !only_computes {
                    self.steering.extend(&op.operands);
                }
            }
        }
    }

    fn add_jump(&mut self, op: &Op, siblings: &[Block]) {
        let mut operands = op.operands.iter().copied();
        if op.name == "cf.cond_br" {
            self.steering.extend(operands.next());
        }
        for target in op.text.split('^').skip(1) {
            let label = target.split(['(', ',', ' ']).next();
            let passed: Vec<_> = operands
                .by_ref()
                .take(text::values(target).count())
                .collect();
            if let Some(block) = siblings.iter().find(|block| block.label.get(1..) == label) {
                self.feed_each(&passed, &block.arguments);
            }
        }
    }

    fn add_call(&mut self, op: &'m Op<'m>) {
        let Some(callee) = self
            .module
            .callee(op)
            .filter(|callee| !callee.regions.is_empty())
        else {
            return self.add_opaque(op);
        };
        self.feed_each(&op.operands, callee.arguments(0));
        for last in callee.blocks().filter_map(|block| block.ops.last()) {
            if last.name == "tt.return" {
                self.feed_each(&last.operands, &op.results);
            }
        }
    }

    fn add_pure(&mut self, op: &Op) {
        match op.name {
            "tt.int_to_ptr" => self.add_hidden_pointers(op),
            // Its indices address shared memory.
            "tt.gather" => self.steering.extend(op.operands.get(1)),
            "tt.histogram" => self.steering.extend(&op.operands),
            _ => {}
        }
        self.feed_through(op);
    }

    fn add_opaque(&mut self, op: &'m Op<'m>) {
        self.add_hidden_pointers(op);
        self.feed_through(op);
        self.steering.extend(&op.operands);
        self.steering.extend(&op.results);
        self.touches
            .extend(op.operands.iter().map(|&address| Touch {
                address,
                loaded: &op.results,
                stored: &[],
                read: true,
                written: true,
                atomic: true,
            }));
    }

    /// Lets every operand, and whatever a region yields, reach every result and region argument.
    fn feed_through(&mut self, op: &Op) {
        let (mut from, mut to) = (op.operands.clone(), op.results.clone());
        for block in op.blocks() {
            from.extend(block.ops.last().iter().flat_map(|last| &last.operands));
            to.extend(&block.arguments);
        }
        self.feed_all(&from, &to);
    }

    fn add_hidden_pointers(&mut self, op: &Op) {
        self.indirect = true;
        self.hidden_pointers.extend(&op.results);
    }

    /// Adds the memory behind `pointers` to the graph and notes in `access` how it is used.
    pub fn add_memory(&mut self, pointers: Vec<ValueId>, access: &mut Access) -> Memory {
        let points_here = reachable(&self.carriers, pointers);
        let mut memory = Memory {
            contents: self.sources.len(),
            escapes: false,
        };
        self.sources.push(Vec::new());
        for touch in &self.touches {
            memory.escapes |= touch.stored.iter().any(|&value| points_here[value]);
            if points_here[touch.address] {
                access.read |= touch.read;
                access.written |= touch.written;
                access.atomic |= touch.atomic;
                self.sources[memory.contents].extend(touch.stored);
                touch
                    .loaded
                    .iter()
                    .for_each(|&value| self.sources[value].push(memory.contents));
            }
        }
        memory
    }
}

pub fn reachable(edges: &[Vec<usize>], mut pending: Vec<usize>) -> Vec<bool> {
    let mut seen = vec![false; edges.len()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            pending.extend(&edges[node]);
        }
    }
    seen
}
