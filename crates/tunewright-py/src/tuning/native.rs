//! A GPU reached through the CUDA driver.

use std::ffi::{OsString, c_void};
use std::sync::Arc;
use std::time::Instant;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tunewright::engine::Fault;
use tunewright::outputs::{Device, Span};
use tunewright_core::numerics::{Comparison, Element, Tolerance};
use tunewright_cuda::{Buffer, CudaStream, Identity, Kernels, StackMark, Timer};

use super::host::Host;
use super::rig::{Cache, Rig};

/// The driver packs smaller allocations together, and sharing one would share its neighbours.
const WHOLE_BLOCK: u64 = 2 << 20;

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
    span: Span,
    _buffer: Arc<Buffer>,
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

/// Every span that it is given lies in one of its own buffers or in a tensor of the call, and
/// those outlive it. The `unsafe` blocks below rest on that.
pub struct NativeRig<'a> {
    host: &'a Host,
    stream: CudaStream,
    kernels: Kernels,
    timer: Timer,
    sample_began: Instant,
    buffers: Vec<Arc<Buffer>>,
    _stack: StackMark,
}

impl<'a> NativeRig<'a> {
    pub fn new(host: &'a Host, stream: CudaStream) -> Result<Self, Fault> {
        Ok(Self {
            host,
            stream,
            kernels: Kernels::new(&stream).map_err(|error| host.cuda(error))?,
            timer: Timer::new(&stream).map_err(|error| host.cuda(error))?,
            sample_began: Instant::now(),
            buffers: Vec::new(),
            _stack: StackMark::new(&stream).map_err(|error| host.cuda(error))?,
        })
    }
}

impl Device for NativeRig<'_> {
    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        // The first allocation is the arena, which the sandbox shares.
        let rounded = if self.buffers.is_empty() {
            length.next_multiple_of(WHOLE_BLOCK)
        } else {
            length
        };
        let buffer = Buffer::new(rounded, &self.stream).map_err(|error| self.host.cuda(error))?;
        let span = Span {
            length,
            ..buffer.span()
        };
        self.buffers.push(Arc::new(buffer));
        Ok(span)
    }

    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        // SAFETY: see the type.
        unsafe {
            Span {
                address: to,
                ..from
            }
            .copy_from(from, &self.stream)
        }
        .map_err(|error| self.host.cuda(error))
    }

    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault> {
        // SAFETY: see the type.
        unsafe { span.fill(byte, &self.stream) }.map_err(|error| self.host.cuda(error))
    }

    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        seed: u64,
        keep_size: bool,
    ) -> Result<(), Fault> {
        // SAFETY: see the type.
        unsafe { self.kernels.generate(span, element, seed, keep_size) }
            .map_err(|error| self.host.cuda(error))
    }

    fn compare(
        &mut self,
        actual: Span,
        expected: u64,
        element: &Element,
        tolerance: Tolerance,
    ) -> Result<Comparison, Fault> {
        // SAFETY: see the type.
        unsafe { self.kernels.compare(actual, expected, element, tolerance) }
            .map_err(|error| self.host.cuda(error))
    }
}

impl Rig for NativeRig<'_> {
    fn free_memory(&mut self) -> Result<u64, Fault> {
        self.stream
            .free_memory()
            .map_err(|error| self.host.cuda(error))
    }

    fn bytes(&mut self, span: Span) -> Result<Py<PyAny>, Fault> {
        let holds = |buffer: &&Arc<Buffer>| {
            buffer.span().address <= span.address && span.end() <= buffer.span().end()
        };
        let buffer = self
            .buffers
            .iter()
            .find(holds)
            .ok_or_else(|| Fault::Broken("a copy lies outside the arena".to_owned()))?;
        let arena = Arena {
            span,
            _buffer: Arc::clone(buffer),
        };
        self.host
            .own(|session| Ok(session.call_method1("adopt", (arena,))?.unbind()))
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        self.stream
            .synchronize()
            .map_err(|error| self.host.cuda(error))
    }

    fn cache_bytes(&self) -> Result<u64, Fault> {
        Ok(self.timer.cache_bytes())
    }

    fn start(&mut self, cache: Cache) -> Result<(), Fault> {
        self.sample_began = Instant::now();
        let started = match cache {
            Cache::Cold => self.timer.start(),
            Cache::Warm => self.timer.start_warm(),
        };
        started.map_err(|error| self.host.cuda(error))
    }

    fn stop(&mut self) -> Result<bool, Fault> {
        self.timer.stop().map_err(|error| self.host.cuda(error))?;
        Ok(self.sample_began.elapsed() > Timer::LONGEST_HOLD)
    }

    fn elapsed(&mut self) -> Result<f64, Fault> {
        self.timer.elapsed().map_err(|error| self.host.cuda(error))
    }
}
