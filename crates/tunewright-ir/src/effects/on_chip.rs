//! What TTGIR adds to TTIR: shared and tensor memory, and the asynchronous units that use them.
//!
//! A buffer is memory like any other, and its descriptor an address. The tokens that order
//! asynchronous operations carry no data, so nothing feeds them.

use super::flow::Flow;
use super::graph::{Edge, FlowNode};
use crate::mlir::{Op, text};

/// These move no data, though a wrong phase or count may hang the kernel.
const SYNCHRONIZATION: &[&str] = &[
    "ttg.async_commit_group",
    "ttg.async_wait",
    "ttg.local_barrier",
    "ttg.local_dealloc",
    "ttng.arrive_barrier",
    "ttng.async_copy_mbarrier_arrive",
    "ttng.async_tma_store_wait",
    "ttng.barrier_expect",
    "ttng.clc_try_cancel",
    "ttng.clc_try_cancel_sync",
    "ttng.cluster_arrive",
    "ttng.cluster_barrier",
    "ttng.cluster_wait",
    "ttng.fence_async_shared",
    "ttng.fence_mbarrier_init_release_cluster",
    "ttng.init_barrier",
    "ttng.inval_barrier",
    "ttng.tc_gen5_commit",
    "ttng.tensormap_fenceproxy_acquire",
    "ttng.tmem_wait",
    "ttng.wait_barrier",
];

const VIEWS: &[&str] = &[
    "ttg.memdesc_index",
    "ttg.memdesc_reinterpret",
    "ttg.memdesc_reshape",
    "ttg.memdesc_subslice",
    "ttg.memdesc_trans",
    "ttng.tmem_subslice",
];

/// Whether it is one of the operations that a `tt.dot` becomes on Hopper.
pub fn only_serves_arithmetic(op: &Op) -> bool {
    matches!(
        op.name,
        "ttg.local_alloc"
            | "ttg.local_load"
            | "ttg.memdesc_trans"
            | "ttng.fence_async_shared"
            | "ttng.warp_group_dot"
            | "ttng.warp_group_dot_wait"
    )
}

impl Flow<'_> {
    /// None if the operation is not of this kind.
    pub fn add_on_chip(&mut self, op: &Op) -> Option<()> {
        match (op.name, op.operands.as_slice()) {
            (name, operands) if SYNCHRONIZATION.contains(&name) => self.steering.extend(operands),
            (name, &[buffer, ref index @ ..]) if VIEWS.contains(&name) => {
                self.graph.link_each(&[buffer], &op.results);
                self.steering.extend(index);
            }
            ("ttng.warp_group_dot", _) => self.add_warp_group_dot(op)?,
            ("ttng.warp_group_dot_wait", waited) => self.graph.link_each(waited, &op.results),
            ("ttng.tc_gen5_mma" | "ttng.tc_gen5_mma_scaled", _) => self.add_tcgen05_mma(op)?,
            ("ttng.tensormap_create", &[map, ref described @ ..]) => {
                let spaces = self.scratch_behind(map)?;
                self.graph.link_all(described, &spaces, Edge::Compute);
                self.steering.extend(&op.operands);
            }
            ("ttng.reinterpret_tensor_descriptor", &[map]) => {
                self.graph.link_each(&[map], &op.results);
                // One that the host filled may describe any memory.
                if self.scratch_behind(map).is_none() {
                    self.add_hidden_pointers(&op.results);
                }
            }
            _ => self.add_buffer_use(op).or_else(|| self.add_copy(op))?,
        }
        Some(())
    }

    /// Data that moves between registers and a buffer.
    fn add_buffer_use(&mut self, op: &Op) -> Option<()> {
        match (op.name, op.operands.as_slice()) {
            ("ttg.local_alloc" | "ttng.tmem_alloc" | "ttg.global_scratch_alloc", initial) => {
                let buffer = *op.results.first()?;
                self.buffers.push(buffer);
                for &value in initial {
                    self.store(buffer, &[], value);
                }
            }
            (
                "ttg.local_load" | "ttg.local_gather" | "ttng.tmem_load" | "ttng.clc_load_result",
                &[buffer, ref rest @ ..],
            ) => {
                let loaded = self.load(buffer, rest);
                self.graph.link_each(&[loaded], &op.results);
                // A load from tensor memory may give its maximum too, after any token.
                if let ([_, .., extreme], true) = (&op.results[..], op.text.contains("redOp")) {
                    self.graph.link(loaded, *extreme, Edge::Compute);
                }
                if op.types.contains("!tt.ptr") {
                    self.add_hidden_pointers(&op.results);
                }
            }
            (
                "ttg.local_store" | "ttng.tmem_store" | "ttng.async_shared_store",
                &[value, buffer, ref rest @ ..],
            ) => {
                self.store(buffer, &[], value);
                self.steering.extend(rest);
            }
            ("ttg.local_scatter", &[buffer, indices, value, ..]) => {
                self.store(buffer, &[indices], value);
            }
            ("ttg.local_atomic_scatter_rmw", &[buffer, indices, value, ref mask @ ..]) => {
                self.update(op, buffer, &[indices], value);
                self.steering.extend(mask);
            }
            _ => return None,
        }
        Some(())
    }

    /// Data that moves from one memory to another.
    fn add_copy(&mut self, op: &Op) -> Option<()> {
        match (op.name, op.operands.as_slice()) {
            ("ttg.async_copy_global_to_local" | "ttng.tmem_copy", &[from, to, ref rest @ ..]) => {
                let loaded = self.load(from, &[]);
                self.store(to, &[], loaded);
                match rest.split_last() {
                    Some((&other, mask)) if op.text.contains(" other %") => {
                        self.graph.link(other, loaded, Edge::Move);
                        self.steering.extend(mask);
                    }
                    _ => self.steering.extend(rest),
                }
            }
            (
                "ttng.async_tma_copy_global_to_local" | "ttng.async_tma_gather",
                &[descriptor, ref at @ .., buffer, barrier, predicate],
            ) => {
                let loaded = self.load(descriptor, at);
                self.store(buffer, &[], loaded);
                self.steering.extend([barrier, predicate]);
            }
            (
                "ttng.async_tma_copy_local_to_global" | "ttng.async_tma_scatter",
                &[descriptor, ref at @ .., buffer],
            ) => {
                let value = self.load(buffer, &[]);
                self.store(descriptor, at, value);
            }
            ("ttng.async_tma_reduce", &[descriptor, ref at @ .., buffer]) => {
                let value = self.load(buffer, &[]);
                self.update(op, descriptor, at, value);
            }
            _ => return None,
        }
        Some(())
    }

    fn add_warp_group_dot(&mut self, op: &Op) -> Option<()> {
        let (&[mut a, b, addend], uses_addend) = op.operands.split_first_chunk()?;
        let types = op.tensors();
        let [a_type, b_type, total_type] = types.first_chunk()?;
        if !op.types.starts_with("tensor<") {
            a = self.load(a, &[]);
        }
        let factors = [(a, a_type), (self.load(b, &[]), b_type)];
        let total = self.add_mma(&factors, addend, total_type);
        self.graph.link_all(uses_addend, &[total], Edge::Condition);
        self.graph.link_each(&[total], &op.results);
        Some(())
    }

    fn add_tcgen05_mma(&mut self, op: &Op) -> Option<()> {
        let (&[a, b, accumulator], rest) = op.operands.split_first_chunk()?;
        let types = op.tensors();
        let [a_type, b_type, total_type] = types.first_chunk()?;
        let mut factors = vec![(a, a_type), (b, b_type)];
        if op.name.ends_with("scaled") {
            let (_, after) = text::values(op.text).nth(2)?;
            let has_token = after.split(',').next()?.contains('%');
            let scales = rest.iter().copied().skip(usize::from(has_token));
            factors.extend(scales.zip(types.get(3..5)?));
        }
        for (factor, _) in &mut factors {
            *factor = self.load(*factor, &[]);
        }
        let addend = self.load(accumulator, &[]);
        let total = self.add_mma(&factors, addend, total_type);
        self.store(accumulator, &[], total);
        self.steering.extend(rest);
        Some(())
    }

    /// The kernel's own allocations that `pointer` may lie in, if there are any.
    fn scratch_behind(&self, pointer: FlowNode) -> Option<Vec<FlowNode>> {
        let feeds = self.graph.upstream(vec![pointer], Edge::is_direct);
        let spaces = Vec::from_iter(self.buffers.iter().copied().filter(|&each| feeds[each]));
        (!spaces.is_empty()).then_some(spaces)
    }
}
