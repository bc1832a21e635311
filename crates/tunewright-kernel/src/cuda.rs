//! A GPU that is reached through the CUDA driver.

use std::sync::Arc;
use std::time::Instant;

use tunewright_core::numerics::{Comparison, Element, Limits, Moves, Pattern};
use tunewright_cuda::{Buffer, CudaError, CudaStream, DeviceMemory, StackMark, Timer};
use tunewright_engine::Fault;

use crate::{Cache, DeviceArrays, KernelDevice, Span};

/// The stream and the memory that one tuning works on.
#[derive(Debug)]
pub struct CudaDevice {
    /// Made for the first sample, since it holds twice the size of L2.
    timer: Option<Timer>,
    sample_began: Instant,
    memory: DeviceMemory,
    _stack: StackMark,
}

/// What a failure of the driver means, where no candidate is to blame.
pub fn cuda_fault(error: CudaError) -> Fault {
    match error.is_out_of_memory() {
        true => Fault::OutOfMemory,
        false => Fault::Broken(format!("CUDA failed: {error}")),
    }
}

impl CudaDevice {
    /// The device that `memory` is on.
    pub fn new(memory: DeviceMemory) -> Result<Self, Fault> {
        Ok(Self {
            timer: None,
            sample_began: Instant::now(),
            _stack: StackMark::new(memory.stream()).map_err(cuda_fault)?,
            memory,
        })
    }

    fn timer(&mut self) -> Result<&mut Timer, Fault> {
        Ok(match &mut self.timer {
            Some(timer) => timer,
            none => none.insert(Timer::new(self.memory.stream()).map_err(cuda_fault)?),
        })
    }
}

impl KernelDevice for CudaDevice {
    fn free_memory(&mut self) -> Result<u64, Fault> {
        self.memory.stream().free_memory().map_err(cuda_fault)
    }

    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        self.memory.allocate(length).map_err(cuda_fault)
    }

    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        self.memory.copy(to, from).map_err(cuda_fault)
    }

    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault> {
        self.memory.fill(span, byte).map_err(cuda_fault)
    }

    fn read(&mut self, span: Span) -> Result<Vec<u8>, Fault> {
        self.memory.read(span).map_err(cuda_fault)
    }

    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        how: (Pattern, u64),
    ) -> Result<(), Fault> {
        self.memory.generate(span, element, how).map_err(cuda_fault)
    }

    fn compare(
        &mut self,
        arrays: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, Fault> {
        (self.memory.compare(arrays, element, limits)).map_err(cuda_fault)
    }

    fn add_moves(
        &mut self,
        arrays: (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, Fault> {
        (self.memory.add_moves(arrays, element, scale)).map_err(cuda_fault)
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        self.memory.stream().synchronize().map_err(cuda_fault)
    }

    fn synchronize_all(&mut self) -> Result<(), Fault> {
        (self.memory.stream().synchronize_context()).map_err(cuda_fault)
    }

    fn cache_bytes(&mut self) -> Result<u64, Fault> {
        Ok(self.timer()?.cache_bytes())
    }

    fn start(&mut self, cache: Cache) -> Result<(), Fault> {
        self.timer()?;
        self.sample_began = Instant::now();
        let started = match cache {
            Cache::Cold => self.timer()?.start(),
            Cache::Warm => self.timer()?.start_warm(),
        };
        started.map_err(cuda_fault)
    }

    fn stop(&mut self) -> Result<bool, Fault> {
        self.timer()?.stop().map_err(cuda_fault)?;
        Ok(self.sample_began.elapsed() > Timer::MAX_HOLD)
    }

    fn elapsed(&mut self) -> Result<f64, Fault> {
        self.timer()?.elapsed().map_err(cuda_fault)
    }

    fn stream(&self) -> Option<CudaStream> {
        Some(*self.memory.stream())
    }

    fn buffer(&self, span: Span) -> Option<Arc<Buffer>> {
        self.memory.buffer(span).cloned()
    }
}
