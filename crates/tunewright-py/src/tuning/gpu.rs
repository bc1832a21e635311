//! A GPU that is reached through the CUDA driver, and its memory as torch sees it.

use std::ffi::{OsString, c_void};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tunewright_cuda::{
    Buffer, CudaStream, Event, Identity, Span, disturbing_tool, find_ptxas_with,
};

/// Profilers that a program starts itself: the module, and its flag that is set while one runs.
const PROFILERS: [(&str, &str, &str); 2] = [
    (
        "torch.profiler",
        "torch.autograd.profiler",
        "_is_profiler_enabled",
    ),
    ("Proton", "triton.profiler.flags", "flags.profiling_on"),
];

/// Work on other streams that takes longer than this is not waited for.
const MAX_IDLE_WAIT: Duration = Duration::from_millis(5);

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
    fn on(py: Python, stream: usize, helper: Vec<OsString>) -> Option<Self> {
        find_ptxas_with(tritons_ptxas);
        let stream = current(stream)?;
        let identity = Identity {
            timed_under: timed_under(py).map(str::to_owned),
            ..Identity::of(&stream).ok()?
        };
        Some(Self {
            identity,
            stream,
            helper,
        })
    }

    /// The `model` and `timed_under` of an [`Identity`], for a GPU that is reached through torch.
    #[staticmethod]
    fn conditions(
        py: Python,
        name: String,
        uuid: &str,
        stream: Option<usize>,
    ) -> (String, Option<&'static str>) {
        let stream = stream.and_then(current);
        (
            Identity::model_of(name, uuid, stream.as_ref()),
            timed_under(py),
        )
    }

    pub fn allocate(&self, length: u64) -> PyResult<Arena> {
        let buffer = Buffer::new(length, &self.stream.default_beside());
        let _buffer = Arc::new(buffer.map_err(|it| PyMemoryError::new_err(it.to_string()))?);
        let span = _buffer.span();
        Ok(Arena { span, _buffer })
    }

    pub fn free_memory(&self) -> u64 {
        self.stream.free_memory().unwrap_or(0)
    }

    fn is_capturing(&self) -> bool {
        self.stream.is_capturing()
    }
}

impl Gpu {
    pub fn on_default_stream(&self) -> Self {
        Self {
            stream: self.stream.default_beside(),
            identity: self.identity.clone(),
            helper: self.helper.clone(),
        }
    }

    /// Whether its stream's work ends within `limit`.
    pub fn is_drained_within(&self, limit: Duration) -> bool {
        let wait = |end: Event| end.record().and_then(|()| end.is_reached_within(limit));
        Event::new(&self.stream).and_then(wait).unwrap_or(false)
    }

    /// Whether the work of all this process's streams ends within a moment. No thread may be
    /// capturing a graph.
    pub fn is_idle(&self) -> bool {
        self.is_idle_within(MAX_IDLE_WAIT)
    }

    pub fn is_idle_within(&self, limit: Duration) -> bool {
        let wait = |end: Event| {
            end.record_for_context()?;
            end.is_reached_within(limit)
        };
        Event::new(&self.stream).and_then(wait).unwrap_or(false)
    }
}

fn current(stream: usize) -> Option<CudaStream> {
    // SAFETY: Triton or torch gave this handle as the current stream, and torch keeps its streams
    // and contexts for the life of the process.
    unsafe { CudaStream::from_raw(stream as *mut c_void) }.ok()
}

fn timed_under(py: Python) -> Option<&'static str> {
    let is_on = |module, flag: &str| {
        // One that was never imported is not running.
        let module = py.import("sys")?.getattr("modules")?.get_item(module)?;
        (flag
            .split('.')
            .try_fold(module, |it, name| it.getattr(name)))?
        .is_truthy()
    };
    let mut profilers = PROFILERS.into_iter();
    let running = profilers.find(|(_, module, flag)| is_on(*module, flag).unwrap_or(false));
    disturbing_tool().or(running.map(|(name, ..)| name))
}

fn tritons_ptxas(capability: u32) -> Option<PathBuf> {
    let find = |py: Python| -> PyResult<PathBuf> {
        let compiler = py.import("triton.backends.nvidia.compiler")?;
        let ptxas = compiler.call_method1("get_ptxas", (capability,))?;
        ptxas.getattr("path")?.extract()
    };
    Python::try_attach(|py| find(py).ok())?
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
