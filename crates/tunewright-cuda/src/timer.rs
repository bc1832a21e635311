//! Times work on the device, with none of the host's delays.
//!
//! For each sample the stream gets: a write that flushes L2 unless the sample is warm, a gate, an
//! event, the work, and an event. The gate opens only once the second event is queued, so however
//! slowly the host queues the work, the device runs it back to back.
//!
//! One sample is queued at a time. In a queue of several, a sample's place moves its time by up to
//! 1.4 µs, which is more than the configs of a short kernel differ.

use std::time::Duration;

use crate::driver::{CudaError, attribute};
use crate::kernels::{GATE_PTX, Module};
use crate::memory::Pinned;
use crate::sys::CUdevice_attribute;
use crate::tools::launches_block;
use crate::{Buffer, CudaStream, Event, Launch, Parameters};

/// The gate opens by itself after about 2 ms, so work that waits for the stream cannot hang.
const GATE_CYCLES: u64 = 4_000_000;

/// The flush writes this many times the size of L2, whose replacement is not strictly by age.
const FLUSH_FACTOR: u64 = 2;

/// Takes samples on one stream. Each is [`Timer::start`], the work, [`Timer::stop`], and then
/// [`Timer::elapsed`].
#[derive(Debug)]
pub struct Timer {
    tickets: u64,
    opened: Pinned<u64>,
    flush: Buffer,
    began: Event,
    ended: Event,
    stream: CudaStream,
    gate: Option<(usize, Module)>,
}

impl Timer {
    /// A sample that took the host longer than this to queue may include some of that time.
    pub const MAX_HOLD: Duration = Duration::from_micros(1500);

    /// A timer for work on `stream`.
    pub fn new(stream: &CudaStream) -> Result<Self, CudaError> {
        let size = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
        let cache = attribute(stream.device()?, size as u32)?;
        Ok(Self {
            tickets: 0,
            opened: Pinned::new(0, stream)?,
            flush: Buffer::new(FLUSH_FACTOR * u64::from(cache.unsigned_abs()), stream)?,
            began: Event::new(stream)?,
            ended: Event::new(stream)?,
            stream: *stream,
            gate: gate(stream)?,
        })
    }

    /// The size of the device's L2 cache.
    pub fn cache_bytes(&self) -> u64 {
        self.flush.span().length / FLUSH_FACTOR
    }

    /// Begins a sample with a cold cache.
    pub fn start(&mut self) -> Result<(), CudaError> {
        // SAFETY: the buffer is ours.
        unsafe { self.flush.span().fill(0, &self.stream) }?;
        self.start_warm()
    }

    /// Begins a sample with the cache as earlier work left it.
    pub fn start_warm(&mut self) -> Result<(), CudaError> {
        self.tickets += 1;
        if let Some((gate, _)) = self.gate {
            let values = [self.opened.span().address, self.tickets, GATE_CYCLES];
            let gate = Launch::plain(gate, 1, 1, Parameters::from_slice(&values));
            // SAFETY: the counter is ours, and the parameters are in the gate's order.
            unsafe { gate.on(&self.stream) }?;
        }
        self.began.record()
    }

    /// Ends a sample, and lets the device run it.
    pub fn stop(&mut self) -> Result<(), CudaError> {
        let recorded = self.ended.record();
        self.opened.set(self.tickets);
        recorded
    }

    /// Waits for the sample, and gives its time in milliseconds.
    pub fn elapsed(&self) -> Result<f64, CudaError> {
        self.stream.synchronize()?;
        self.ended.milliseconds_since(&self.began)
    }
}

/// Without a gate, only the flush gives the host a head start.
fn gate(stream: &CudaStream) -> Result<Option<(usize, Module)>, CudaError> {
    // The host would wait at the gate, and never get to open it.
    if launches_block() {
        return Ok(None);
    }
    match Module::of_ptx(GATE_PTX, stream) {
        Ok(module) => Ok(Some((module.function("tunewright_gate")?, module))),
        Err(error) if error.lacks_jit() => Ok(None),
        Err(error) => Err(error),
    }
}
