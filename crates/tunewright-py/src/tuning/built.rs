//! A config that Triton has compiled, and what the result does.

use std::sync::OnceLock;

use pyo3::prelude::*;
use tunewright::engine::Fault;
use tunewright::outputs::Usage;
use tunewright::store::FailureKind;
use tunewright_ir::{Compiled, effects, order};

use super::host::Host;
use super::runner::Runner;

/// The texts that a compiled kernel carries. Those that it lacks are empty.
#[derive(Default, FromPyObject)]
pub struct Texts {
    pub ttir: String,
    ttgir: String,
    llir: String,
    ptx: String,
    fp_fusion: bool,
    /// The run-time arguments that follow from the config, which the IR does not show.
    passed: String,
    /// Triton's own name for this very binary.
    pub hash: String,
}

impl Texts {
    fn order(&self) -> Result<tunewright_ir::Order, String> {
        if self.ptx.is_empty() {
            return Err(
                "the order of arithmetic can be read only from kernels compiled for NVIDIA GPUs"
                    .to_owned(),
            );
        }
        let Self {
            ttir,
            ttgir,
            llir,
            ptx,
            fp_fusion,
            ..
        } = self;
        order(&Compiled {
            ttir,
            ttgir,
            llir,
            ptx,
            fp_fusion: *fp_fusion,
        })
        .map_err(|error| error.to_string())
    }

    /// Why this kernel's arithmetic may not be the baseline's, if it may not.
    pub fn departure_from(&self, baseline: &Self) -> Option<String> {
        if self.passed != baseline.passed {
            return Some(format!(
                "its run-time arguments ({}) may not be the baseline's",
                self.passed
            ));
        }
        let baseline = baseline
            .order()
            .map_err(|reason| format!("in the baseline, {reason}"));
        baseline
            .and_then(|baseline| self.order()?.keeps(&baseline))
            .err()
    }
}

/// Why one kernel's arithmetic may not be the other's, or `None` if it is the same.
#[pyfunction]
pub fn keeps_order(kernel: Texts, baseline: Texts) -> Option<String> {
    kernel.departure_from(&baseline)
}

pub struct Built {
    /// A `tunewright._triton.session.Compiled`.
    pub compiled: Py<PyAny>,
    /// Made when it first runs.
    pub runner: OnceLock<Runner>,
}

impl Built {
    pub fn new(compiled: Py<PyAny>) -> Self {
        let runner = OnceLock::new();
        Self { compiled, runner }
    }

    /// Puts it on the device, if it is not there. That is when it may prove too large.
    pub fn load(&self, host: &Host) -> Result<(), Fault> {
        host.on_behalf(FailureKind::BuildError, |session| {
            self.compiled.call_method0(session.py(), "load").map(drop)
        })
    }
}

/// What a kernel does with the call's tensors.
pub struct Footprint {
    pub usages: Vec<Usage>,
    /// It may reach memory that is not one of the tensors.
    pub indirect: bool,
}

impl Footprint {
    /// `owners` has, for each pointer that the kernel takes, the tensor that it is, if it is one.
    pub fn of(ttir: &str, owners: &[Option<usize>], tensors: usize) -> Self {
        let unknown = |indirect| Self {
            usages: vec![Usage::UNKNOWN; tensors],
            indirect,
        };
        let Ok(effects) = effects(ttir) else {
            return unknown(!ttir.is_empty());
        };
        let pointers: Vec<_> = effects
            .arguments
            .iter()
            .filter(|access| access.pointer)
            .collect();
        if effects.indirect || pointers.len() != owners.len() {
            return unknown(true);
        }
        let mut usages = vec![Usage::default(); tensors];
        for (access, owner) in pointers.into_iter().zip(owners) {
            let usage = Usage {
                read: access.read,
                written: access.written,
                steers: access.steers,
            };
            match owner.and_then(|owner| usages.get_mut(owner)) {
                Some(known) => *known = known.and(usage),
                None if usage.read || usage.written => return unknown(true),
                None => {}
            }
        }
        Self {
            usages,
            indirect: false,
        }
    }
}
