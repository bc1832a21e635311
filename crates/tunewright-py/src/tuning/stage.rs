//! Sets the device up for one call's candidates: its rig, its workspace and its protection.

use pyo3::prelude::*;
use tunewright::engine::Fault;
use tunewright::outputs::{Argument, Room, Span, Usage, Workspace};
use tunewright_core::numerics::Element;
use tunewright_cuda::sandbox::Sandbox;

use super::built::Footprint;
use super::host::Host;
use super::native::{Gpu, NativeRig};
use super::rig::{Rig, TorchRig};
use super::runner::Protection;

/// With less free than this, tuning would take memory that the program is about to need.
const LEAST_FREE: u64 = 256 << 20;

/// What a helper's context takes, with room for its kernels' local memory.
const HELPER_MEMORY: u64 = 1 << 30;

/// A `tunewright._triton.tensors.TensorFacts`.
#[derive(FromPyObject)]
struct TensorFacts {
    name: String,
    span: (u64, u64),
    storage: (u64, u64),
    dtype: String,
    movable: bool,
    ignored: bool,
    zeroed: bool,
}

impl From<TensorFacts> for Argument {
    fn from(facts: TensorFacts) -> Self {
        let span = |(address, length)| Span { address, length };
        Self {
            name: facts.name,
            span: span(facts.span),
            storage: span(facts.storage),
            element: Element::named(&facts.dtype).unwrap_or(Element::BYTE),
            movable: facts.movable,
            ignored: facts.ignored,
            zeroed: facts.zeroed,
        }
    }
}

/// The helper comes first, so that it lets go of the arena before the rig frees that.
pub struct Stage<'a> {
    pub protection: Protection,
    pub workspace: Workspace,
    pub rig: Box<dyn Rig + 'a>,
    /// How many tensors the call has, those found behind pointers included.
    pub tensors: usize,
    /// What any candidate so far may have done to each.
    pub touched: Vec<Usage>,
}

/// Starts the helper without waiting for it, if there can be one.
pub fn summon_helper(gpu: Option<&Gpu>) -> Result<Sandbox, String> {
    let gpu = gpu.ok_or("the device is reached through torch")?;
    if gpu.helper.is_empty() {
        return Err("no helper can be started".to_owned());
    }
    let uuid = &gpu.identity.uuid;
    if !Sandbox::is_warm(uuid) && gpu.stream.free_memory().unwrap_or(0) < 2 * HELPER_MEMORY {
        return Err("the device has no room for a helper".to_owned());
    }
    Ok(Sandbox::open(gpu.helper.clone(), uuid))
}

impl<'a> Stage<'a> {
    pub fn new(
        host: &'a Host,
        gpu: Option<&Gpu>,
        mut protection: Protection,
        baseline: &Footprint,
    ) -> Result<Self, Fault> {
        let mut rig: Box<dyn Rig> = match gpu {
            Some(gpu) => Box::new(NativeRig::new(host, gpu.stream)?),
            None => Box::new(TorchRig(host)),
        };
        // A fault that is waiting in the stream is the program's, and no candidate's.
        rig.synchronize()?;
        let free = rig.free_memory()?;
        if free < LEAST_FREE {
            return Err(host.out_of_memory());
        }
        let facts: Vec<TensorFacts> = host.own(|session| {
            session
                .call_method1("tensors", (baseline.indirect,))?
                .extract()
        })?;
        let mut usages = baseline.usages.clone();
        usages.resize(facts.len(), Usage::UNKNOWN);
        if baseline.indirect {
            protection.withdraw("the kernel uses pointers that are not its arguments");
        }
        let room = Room {
            free,
            sandboxed: protection.has_helper(),
        };
        let arguments = facts.into_iter().map(Argument::from).collect();
        let workspace = Workspace::new(&mut *rig, arguments, &usages, room)?;
        if !workspace.is_self_contained() {
            protection.withdraw(if workspace.is_roomy() {
                "an argument cannot be copied"
            } else {
                "there is no room to copy the arguments"
            });
        }
        // What another stream wrote beside a view would be taken for a candidate's, and undone.
        if workspace.has_views_in_place() {
            host.own(|session| {
                let device = session.getattr("device")?;
                device.call_method0("wait_for_all_streams").map(drop)
            })?;
        }
        if let Some(gpu) = gpu {
            protection.attach(workspace.arena(), &gpu.stream);
        }
        let mut copies = Vec::new();
        for copy in workspace.copies() {
            copies.push(
                copy.map(|(span, offset)| rig.bytes(span).map(|bytes| (bytes, offset)))
                    .transpose()?,
            );
        }
        host.own(|session| session.call_method1("move", (copies,)).map(drop))?;
        Ok(Self {
            protection,
            workspace,
            rig,
            tensors: usages.len(),
            touched: usages,
        })
    }
}
