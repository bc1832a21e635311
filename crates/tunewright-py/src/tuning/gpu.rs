//! A GPU that is reached through the CUDA driver, and its memory as torch sees it.

use std::ffi::{OsString, c_void};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tunewright_cuda::{Buffer, CudaStream, Identity, Span};

/// The current device and stream.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Gpu {
    pub stream: CudaStream,
    pub identity: Identity,
    /// Starts the sandbox's helper. Empty where there can be none.
    pub helper: Vec<OsString>,
}

#[pymethods]
impl Gpu {
    /// `None` if the driver cannot measure on `stream`, a live stream of the current context.
    #[staticmethod]
    fn on(stream: usize, helper: Vec<OsString>) -> Option<Self> {
        // SAFETY: Triton's driver gave this handle as the current stream, and torch keeps its
        // streams and contexts for the life of the process.
        let stream = unsafe { CudaStream::from_raw(stream as *mut c_void) }.ok()?;
        Some(Self {
            identity: Identity::of(&stream).ok()?,
            stream,
            helper,
        })
    }

    fn free_memory(&self) -> u64 {
        self.stream.free_memory().unwrap_or(0)
    }

    fn is_capturing(&self) -> bool {
        self.stream.is_capturing()
    }
}

/// Device memory that torch can view, and that lives as long as any such view.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Arena {
    pub span: Span,
    pub _buffer: Arc<Buffer>,
}

#[pymethods]
impl Arena {
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("shape", (self.span.length,))?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("data", (self.span.address, false))?;
        interface.set_item("version", 2)?;
        Ok(interface)
    }
}
