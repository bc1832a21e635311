//! Joins the stores to one memory with the loads that may see them.
//!
//! An update in place loads before it stores. Were its store to feed its load, the last rounding
//! would count as an earlier one, and any addition as an accumulation.

use super::flow::{Flow, MemoryKind, Touch};
use super::graph::{Edge, FlowNode};

pub struct Memory {
    /// The nodes for what it holds before and after the kernel.
    pub before: FlowNode,
    pub after: FlowNode,
    pub read: bool,
    pub written: bool,
    pub is_counter: bool,
    /// Its address is stored somewhere.
    pub escapes: bool,
    pub stores: Vec<MemoryWrite>,
}

pub struct MemoryWrite {
    pub place: FlowNode,
    pub value: FlowNode,
    pub kind: MemoryKind,
    touch: usize,
    /// What the memory holds after it.
    contents: FlowNode,
}

impl Flow<'_> {
    /// Adds the memory behind `pointers` to the graph.
    pub fn add_memory(&mut self, pointers: Vec<FlowNode>) -> Memory {
        let points_here = self.graph.downstream(pointers, Edge::is_direct);
        let numbered = self.touches.iter().copied().enumerate();
        let touches = Vec::from_iter(numbered.filter(|(_, touch)| points_here[touch.address]));
        let mut all_stored = self.touches.iter().filter_map(|touch| touch.stored);
        let before = self.graph.add_node();
        let mut memory = Memory {
            before,
            after: before,
            read: touches.iter().any(|(_, touch)| touch.loaded.is_some()),
            written: touches.iter().any(|(_, touch)| touch.stored.is_some()),
            is_counter: touches
                .iter()
                .any(|(_, touch)| touch.kind == MemoryKind::Counter),
            escapes: all_stored.any(|value| points_here[value]),
            stores: Vec::new(),
        };

        for &(at, touch) in &touches {
            if let Some(value) = touch.stored {
                memory.after = self.graph.join(&[memory.after, value], Edge::Memory);
                memory.stores.push(MemoryWrite {
                    place: touch.place,
                    value,
                    kind: touch.kind,
                    touch: at,
                    contents: memory.after,
                });
            }
        }
        for &(at, touch) in &touches {
            if let Some(loaded) = touch.loaded {
                let (end, is_scheduled) = self.seen_by(at, &memory.stores);
                let seen = memory.stores.partition_point(|store| store.touch < end);
                let contents = (memory.stores[..seen].last()).map_or(before, |last| last.contents);
                self.graph.link(contents, loaded, Edge::Memory);
                self.graph.scheduled.extend(is_scheduled.then_some(loaded));
            }
        }
        self.graph.link(memory.after, before, Edge::Alias);
        self.graph.own[before].unordered = self.takes_lock && memory.read && memory.written;
        memory
    }

    /// The end of the touches whose stores the load `at` may see, and whether it sees the last of
    /// them by way of a loop that draws from a counter.
    fn seen_by(&self, at: usize, stores: &[MemoryWrite]) -> (usize, bool) {
        let load = &self.touches[at];
        let later = &stores[stores.partition_point(|store| store.touch < at)..];
        let stores_before = |end: usize| {
            let inside = later.iter().take_while(move |store| store.touch < end);
            inside.map(|store| &self.touches[store.touch])
        };
        let is_in_place = |end| stores_before(end).all(|store| self.same_place(store, load));

        let all = self.touches.len();
        if load.kind != MemoryKind::Plain
            || self.takes_lock
            || self.out_of_order && !is_in_place(all)
        {
            return (all, false);
        }
        for around in self.loops.iter().filter(|each| each.touches.contains(&at)) {
            let end = around.touches.end;
            if stores_before(end).next().is_none() {
                break;
            }
            let varies = around.varies.get_or_init(|| {
                let follow = |step: Edge| !matches!(step, Edge::Memory | Edge::Alias);
                self.graph.downstream(around.arguments.clone(), follow)
            });
            // A loop that updates in place, and moves on, never meets its own stores.
            if !(varies[load.place] && is_in_place(end)) {
                return (end, around.is_scheduled);
            }
        }
        (at, false)
    }

    fn same_place(&self, one: &Touch, other: &Touch) -> bool {
        let parts = |touch: &Touch| {
            (touch.place != touch.address).then(|| &self.graph.sources[touch.place])
        };
        one.address == other.address && parts(one) == parts(other)
    }
}
