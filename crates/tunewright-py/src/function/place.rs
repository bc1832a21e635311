//! Where a function's arrays are: on one GPU, or in host memory.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use tunewright_cuda::{CudaStream, DeviceMemory};
use tunewright_engine::Fault;
use tunewright_kernel::{
    Argument, ArgumentCopy, CudaDevice, HostDevice, KernelDevice, Span, cuda_fault,
};

use super::process_memory::{Block, BlockOwner, Blocks, ProcessMemory};
use crate::error::value_error;
use crate::tuning::host::Host;
use crate::tuning::{Arena, Gpu};

/// A copy keeps its address modulo this, so that it is compiled for like the original.
pub(super) const ALIGNMENT: u64 = 1024;

pub enum Place<'a> {
    Gpu(&'a Gpu),
    /// With the thread's GPU, if it has one. The function may queue work there all the same.
    Host(Blocks, Option<CudaStream>),
}

/// A `tunewright._function.arrays.Memory`: what keeps it, its address and length, and an offset.
pub type Memory = (Py<PyAny>, u64, u64, u64);

/// Their memory. Views that overlap are copied as one.
fn covered(spans: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut spans = Vec::from_iter(spans);
    spans.sort_by_key(|span| span.address);
    spans.dedup_by(|next, last| {
        let overlaps = next.address < last.end();
        if overlaps {
            last.length = last.end().max(next.end()) - last.address;
        }
        overlaps
    });
    spans
}

/// Copies the arrays that lie at `spans`, on `gpu` or on the host. Raises `MemoryError` if that
/// takes more than `room`.
#[pyfunction]
pub fn copy_arrays(
    py: Python,
    gpu: Option<&Gpu>,
    spans: Vec<(u64, u64)>,
    room: u64,
) -> PyResult<Vec<Memory>> {
    let spans = spans
        .iter()
        .map(|&(address, length)| Span { address, length });
    let (wholes, place) = (covered(spans.clone()), Place::of(gpu));
    if wholes.iter().map(|whole| whole.length).sum::<u64>() > room {
        return Err(PyMemoryError::new_err(()));
    }
    let mut copies = Vec::new();
    for whole in &wholes {
        let length = whole.length + ALIGNMENT;
        let (memory, owner) = match gpu {
            Some(gpu) => gpu
                .allocate(length)
                .map(|it| (it.span, it.into_py_any(py)))?,
            None => {
                let (_block, span) = Block::new(length).map_err(|_| PyMemoryError::new_err(()))?;
                (span, BlockOwner { _block }.into_py_any(py))
            }
        };
        let offset = whole.address.wrapping_sub(memory.address) % ALIGNMENT;
        // SAFETY: the source is of arrays that the caller holds, and it fits in the new memory.
        let copied = unsafe { place.copy(whole.at(memory.address + offset), *whole) };
        copied.map_err(|fault| value_error(format!("{fault:?}")))?;
        copies.push((owner?, memory, offset));
    }
    let locate = |span: Span| {
        let number = wholes.partition_point(|whole| whole.address <= span.address) - 1;
        let (owner, memory, offset) = &copies[number];
        let offset = offset + span.address - wholes[number].address;
        (owner.clone_ref(py), memory.address, memory.length, offset)
    };
    Ok(spans.map(locate).collect())
}

impl<'a> Place<'a> {
    pub fn of(gpu: Option<&'a Gpu>) -> Self {
        gpu.map_or_else(Self::host, Self::Gpu)
    }

    fn host() -> Self {
        // SAFETY: null is the default stream, and libraries keep their contexts for good.
        let stream = unsafe { CudaStream::from_raw(std::ptr::null_mut()) };
        Self::Host(Blocks::default(), stream.ok())
    }

    /// Whether a call that was given no GPU arrays is being recorded into a graph all the same.
    pub fn is_capturing(&self) -> bool {
        matches!(self, Self::Host(_, Some(stream)) if stream.is_capturing())
    }

    /// Has the clock count what was queued on a GPU.
    pub fn wait(&self) -> Result<(), Fault> {
        match self {
            Self::Host(_, Some(stream)) => stream.synchronize_context().map_err(cuda_fault),
            _ => Ok(()),
        }
    }

    /// Whether none of the program's streams has work on its GPU.
    pub fn is_idle(&self) -> bool {
        !matches!(self, Self::Gpu(gpu) if !gpu.is_idle())
    }

    pub fn is_host(&self) -> bool {
        matches!(self, Self::Host(..))
    }

    /// See [`tunewright_kernel::KernelBackend::open_device`].
    pub fn open(
        &self,
        host: &Host,
        arguments: &[Argument],
        wanted: u64,
    ) -> Result<Box<dyn KernelDevice + Send>, Fault> {
        let lent = covered(arguments.iter().map(|argument| argument.span));
        match self {
            Self::Gpu(gpu) => {
                if host.gate.is_none() && gpu.stream.free_memory().map_err(cuda_fault)? < wanted {
                    host.own(|session| session.call_method0("release_unused_memory").map(drop))?;
                }
                // SAFETY: these are the call's arrays and the back end's buffers, which the session
                // and the back end hold until the tuning has ended.
                let memory = unsafe { DeviceMemory::new(&gpu.stream, lent) };
                Ok(Box::new(CudaDevice::new(memory.map_err(cuda_fault)?)?))
            }
            Self::Host(blocks, _) => {
                // SAFETY: likewise.
                let memory = unsafe { ProcessMemory::new(blocks.clone(), lent) };
                Ok(Box::new(HostDevice::new(memory, python_clock)))
            }
        }
    }

    /// What Python makes arrays of. A function runs only on copies, so each must be there.
    pub fn share(&self, copies: Vec<Option<ArgumentCopy>>) -> Result<Vec<Memory>, Fault> {
        let share = |py: Python, copy: Option<ArgumentCopy>| {
            let ArgumentCopy {
                span,
                offset,
                buffer,
            } = copy?;
            let owner = match self {
                Self::Gpu(_) => buffer.map(|_buffer| Arena { span, _buffer }.into_py_any(py)),
                Self::Host(blocks, _) => {
                    (blocks.holding(span)).map(|_block| BlockOwner { _block }.into_py_any(py))
                }
            };
            Some((owner?.ok()?, span.address, span.length, offset))
        };
        let shared: Option<_> =
            Python::attach(|py| copies.into_iter().map(|copy| share(py, copy)).collect());
        shared.ok_or(Fault::OutOfMemory)
    }

    /// Queues a copy of as much of `from` as fits.
    ///
    /// # Safety
    ///
    /// `to` must be a buffer of ours in this place, and `from` memory in it or on the host.
    pub unsafe fn copy(&self, to: Span, from: Span) -> Result<(), Fault> {
        let length = from.length.min(to.length);
        // SAFETY: the caller vouches for both, and no more is copied than either holds.
        unsafe {
            match self {
                _ if length == 0 => {}
                Self::Gpu(gpu) => {
                    (to.copy_from(Span { length, ..from }, &gpu.stream)).map_err(cuda_fault)?;
                }
                Self::Host(..) => {
                    let (from, to) = (from.address as *const u8, to.address as *mut u8);
                    std::ptr::copy(from, to, length as usize);
                }
            }
        }
        Ok(())
    }
}

fn python_clock() -> Result<f64, Fault> {
    let read = |py: Python| -> PyResult<f64> {
        py.import("time")?.call_method0("perf_counter")?.extract()
    };
    Python::attach(read).map_err(|error| Fault::Broken(error.to_string()))
}
