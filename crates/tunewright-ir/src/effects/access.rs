//! Loads, stores and atomics.

use super::flow::{Flow, MemoryKind, Touch};
use super::graph::{Edge, FlowNode};
use crate::mlir::Op;

impl Flow<'_> {
    /// None if the operation is not of this kind.
    pub fn add_access(&mut self, op: &Op) -> Option<()> {
        let operands = op.operands.as_slice();
        // A descriptor is followed by its coordinates, and a pointer by its data and its mask.
        match (op.name, operands) {
            ("tt.load" | "tt.atomic_load" | "tt.atomic_poll", &[address, ref rest @ ..]) => {
                let loaded = self.load(address, &[]);
                self.steering.extend(rest.first());
                self.add_loaded(op, loaded);
                match (op.name, rest) {
                    ("tt.load", &[_mask, other]) => self.graph.link(other, loaded, Edge::Move),
                    _ => self.steering.extend(rest),
                }
                // It may be waiting for another program.
                self.out_of_order |= op.name != "tt.load" || op.text.contains("isVolatile = true");
            }
            ("tt.descriptor_load" | "tt.descriptor_gather", &[descriptor, ref at @ ..]) => {
                let loaded = self.load(descriptor, at);
                self.add_loaded(op, loaded);
            }
            ("tt.store" | "tt.atomic_store", &[address, value, ref mask @ ..]) => {
                self.store(address, &[], value);
                self.steering.extend(mask);
            }
            (
                "tt.descriptor_store" | "tt.descriptor_scatter",
                &[descriptor, ref at @ .., value],
            ) => self.store(descriptor, at, value),
            ("tt.atomic_rmw", &[address, value, ref mask @ ..]) => {
                self.update(op, address, &[], value);
                self.steering.extend(mask);
            }
            ("tt.atomic_cas", &[address, expected, value]) => {
                let stored = self.update(op, address, &[], value);
                self.graph.link(expected, stored, Edge::Condition);
            }
            ("tt.descriptor_reduce", &[descriptor, ref at @ .., value]) => {
                self.update(op, descriptor, at, value);
            }
            _ => return None,
        }
        Some(())
    }

    fn add_loaded(&mut self, op: &Op, loaded: FlowNode) {
        self.graph.link_each(&[loaded], &op.results);
        if op.types.contains("ptr<!tt.") {
            self.add_hidden_pointers(&op.results);
        }
    }

    /// Notes a use of `address` at `coordinates`.
    fn touch(
        &mut self,
        kind: MemoryKind,
        address: FlowNode,
        coordinates: &[FlowNode],
        loaded: Option<FlowNode>,
        stored: Option<FlowNode>,
    ) {
        let mut place = address;
        if !coordinates.is_empty() {
            place = self.graph.join(coordinates, Edge::Compute);
            self.graph.link(address, place, Edge::Compute);
        }
        self.steering.push(place);
        if let Some(loaded) = loaded {
            self.graph.link(place, loaded, Edge::Address);
        }
        self.touches.push(Touch {
            address,
            place,
            loaded,
            stored,
            kind,
        });
    }

    /// Returns the node for what is loaded.
    pub fn load(&mut self, address: FlowNode, coordinates: &[FlowNode]) -> FlowNode {
        let loaded = self.graph.add_node();
        self.touch(MemoryKind::Plain, address, coordinates, Some(loaded), None);
        loaded
    }

    pub fn store(&mut self, address: FlowNode, coordinates: &[FlowNode], value: FlowNode) {
        self.touch(MemoryKind::Plain, address, coordinates, None, Some(value));
    }

    /// Adds the atomic `op`, and returns the node for what it leaves in memory.
    pub fn update(
        &mut self,
        op: &Op,
        address: FlowNode,
        coordinates: &[FlowNode],
        value: FlowNode,
    ) -> FlowNode {
        let (old, new) = (self.graph.add_node(), self.graph.add_node());
        self.graph.link_each(&[old], &op.results);
        let used = op.results.first().filter(|&&id| self.module.used[id]);
        let mut kind = MemoryKind::Atomic;
        let is_cas = op.name == "tt.atomic_cas";
        let operation = if is_cas { "exch" } else { op.keyword() };
        match (operation, op.last_type().precision()) {
            ("exch", _) => {
                self.exchanged.extend(used);
                self.graph.link(value, new, Edge::Move);
            }
            ("add" | "fadd", Some(precision)) => {
                self.graph.link_all(&[old, value], &[new], Edge::Add);
                self.graph.own[new].last_rounding = Some(precision);
                self.graph.own[new].unordered = true;
            }
            (keyword, _) => {
                if let ("add", Some(&result)) = (keyword, used) {
                    self.graph.own[result].counted = true;
                    kind = MemoryKind::Counter;
                }
                let is_extreme = keyword.ends_with("max") || keyword.ends_with("min");
                let float = self.before_bitcast(address).and(self.before_bitcast(value));
                // Triton takes the maximum of floats on their bits, which rounds nothing.
                let value = float.filter(|_| is_extreme).unwrap_or(value);
                self.graph.link_all(&[old, value], &[new], Edge::Compute);
            }
        }
        self.touch(kind, address, coordinates, Some(old), Some(new));
        new
    }

    fn before_bitcast(&self, value: FlowNode) -> Option<FlowNode> {
        // What comes from a buffer is a node of the graph, but no value of the IR.
        let mut op = (*self.definitions.get(value)?)?;
        while matches!(op.name, "ttg.convert_layout" | "tt.splat" | "tt.broadcast") {
            op = self.definitions[*op.operands.first()?]?;
        }
        op.operands
            .first()
            .copied()
            .filter(|_| op.name == "tt.bitcast")
    }
}
