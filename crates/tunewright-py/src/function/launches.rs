//! What the Triton kernels do that a function launches in a candidate's first run.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use pyo3::prelude::*;
use tunewright_core::check::Usage;
use tunewright_cuda::sandbox::Image;
use tunewright_engine::Fault;
use tunewright_engine::mutex::lock;
use tunewright_kernel::{Description, Span};

use super::helper::{Attempt, Helper};
use crate::dispatch::Prepared;
use crate::tuning::Gpu;

/// One run's launches so far.
#[derive(Default)]
pub struct Launched {
    /// Each pointer, with what its kernel does through it.
    pub pointers: Vec<(u64, Usage)>,
    /// Why the run was ended.
    pub fault: Option<Fault>,
}

#[derive(Default)]
pub struct State {
    pub launched: Launched,
    /// When a kernel counts as hung. `None` while the baseline runs.
    pub limit: Option<Duration>,
    /// One of the baseline's kernels may reach memory other than its tensors.
    is_baseline_indirect: bool,
    /// By IR.
    descriptions: HashMap<String, Description>,
    helper: Option<Helper>,
}

#[pyclass(frozen, module = "tunewright._native")]
#[derive(Default)]
pub struct Launches(pub Mutex<State>);

#[pymethods]
impl Launches {
    /// Takes note of a launch with these `pointers`, and says whether it can run on copies.
    fn note(&self, ir: String, pointers: Vec<u64>) -> bool {
        let state = &mut *lock(&self.0);
        let follows_addresses = ir.is_empty() || ir.contains("tt.int_to_ptr");
        let owners = Vec::from_iter((0..pointers.len()).map(Some));
        let description = (state.descriptions.entry(ir))
            .or_insert_with_key(|ir| Description::of_ir(ir, &owners, owners.len()));
        if description.hidden.is_none() {
            let usages = description.usages.iter().copied();
            (state.launched.pointers).extend(pointers.into_iter().zip(usages));
            return true;
        }
        // As in a Triton kernel's own tuning, code that cannot be read goes by the baseline's.
        state.is_baseline_indirect |= state.limit.is_none();
        !(follows_addresses || state.is_baseline_indirect)
    }

    /// Tries a launch in the helper process, if it can be. Says whether the run may go on.
    fn try_in_helper(
        &self,
        py: Python,
        gpu: &Gpu,
        prepared: &Prepared,
        kernel: (Vec<u8>, String),
        storages: Vec<(u64, u64)>,
    ) -> PyResult<bool> {
        let mut signal = None;
        let may_go_on = py.detach(|| {
            let state = &mut *lock(&self.0);
            let span = |(address, length)| Span { address, length };
            let attempt = Attempt {
                image: Image {
                    cubin: &kernel.0,
                    name: &kernel.1,
                    pointers: &prepared.pointers,
                    scratch: prepared.scratch.as_ref().map(|(scratch, _)| *scratch),
                },
                launch: &prepared.launch,
                storages: storages.into_iter().map(span).collect(),
                limit: state.limit,
            };
            let should_stop = &mut || {
                signal = Python::attach(|py| py.check_signals()).err();
                signal.is_some()
            };
            // SAFETY: the storages are those of the tensors that the kernel is about to be given.
            let tried = unsafe { Helper::run(&mut state.helper, gpu, attempt, should_stop) };
            state.launched.fault = tried.err();
            state.launched.fault.is_none()
        });
        signal.map_or(Ok(may_go_on), Err)
    }
}
