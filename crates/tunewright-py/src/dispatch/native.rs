//! What Triton tells of a kernel.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

/// Triton's own types of argument.
#[derive(FromPyObject)]
pub struct Types {
    /// Their instances are compiled in wherever they are passed.
    pub constants: Py<PyTuple>,
    pub descriptors: Vec<Py<PyAny>>,
    /// What `triton.reinterpret` gives.
    pub reinterpreted: Py<PyAny>,
}

pub struct KernelParameter {
    pub name: Py<PyString>,
    pub is_constexpr: bool,
    pub default: Option<Py<PyAny>>,
}

/// What only a kernel that can be launched natively has.
#[derive(FromPyObject)]
pub struct Native {
    /// The `JITFunction`.
    pub jit: Py<PyAny>,
    /// The functions of each `triton.heuristics` between the autotuner and it, outermost first.
    pub heuristics: Vec<Py<PyDict>>,
    pub types: Types,
    /// The context variable that holds the allocator of scratch memory.
    pub allocator: Py<PyAny>,
    /// Launch hooks are set, so only tuning's launches may pass Triton's launcher by.
    pub is_hooked: bool,
    /// Gives how a `CompiledKernel` is launched, or `None` if only Triton can launch it.
    pub describe: Py<PyAny>,
    pub get_stream: Py<PyAny>,
    /// Whether the device and the stream are torch's, and tensors can be taken at their word.
    pub follows_torch: bool,
}
