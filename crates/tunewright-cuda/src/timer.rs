//! Times work on the device, with a cold cache and none of the host's delays.
//!
//! For each sample the stream gets: a write that flushes L2, a gate, an event, the work, and an
//! event. The gate opens only once the second event is queued, so however slowly the host queues
//! the work, the device runs it back to back.

use std::ptr;
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute};

use crate::driver::{CudaError, check, read};
use crate::kernels::Module;
use crate::memory::Pinned;
use crate::{Buffer, CudaStream, Launch, Parameters};

const GATE_PTX: &str = concat!(include_str!("kernels/gate.ptx"), "\0");

/// The gate opens by itself after about 2 ms, so work that waits for the stream cannot hang.
const GATE_CYCLES: u64 = 4_000_000;

/// The flush writes this many times the size of L2, whose replacement is not strictly by age.
const FLUSH_FACTOR: u64 = 2;

/// Takes samples on one stream. Each is [`Timer::start`], the work, then [`Timer::stop`].
#[derive(Debug)]
pub struct Timer {
    gate: usize,
    tickets: u64,
    opened: Pinned<u64>,
    flush: Buffer,
    events: Vec<usize>,
    recorded: usize,
    stream: CudaStream,
    _module: Module,
}

impl Timer {
    /// A sample that took the host longer than this to queue may include some of that time.
    pub const LONGEST_HOLD: Duration = Duration::from_micros(1500);

    /// A timer for work on `stream`.
    pub fn new(stream: &CudaStream) -> Result<Self, CudaError> {
        let cache = stream.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
        // SAFETY: the text is whole and ends in a zero byte.
        let module = unsafe { Module::load(GATE_PTX.as_bytes(), stream) }?;
        Ok(Self {
            gate: module.function("tunewright_gate")?,
            tickets: 0,
            opened: Pinned::new(0, stream)?,
            flush: Buffer::new(FLUSH_FACTOR * u64::from(cache.unsigned_abs()), stream)?,
            events: Vec::new(),
            recorded: 0,
            stream: *stream,
            _module: module,
        })
    }

    /// Begins a sample.
    pub fn start(&mut self) -> Result<(), CudaError> {
        self.tickets += 1;
        let values = [self.opened.span().address, self.tickets, GATE_CYCLES];
        let gate = Launch::plain(self.gate, 1, 1, Parameters::from_slice(&values));
        // SAFETY: the buffer and the counter are ours, and the parameters are in the gate's order.
        unsafe {
            self.flush.span().fill(0, &self.stream)?;
            gate.on(&self.stream)?;
        }
        self.record()
    }

    /// Ends a sample, and lets the device run it.
    pub fn stop(&mut self) -> Result<(), CudaError> {
        let recorded = self.record();
        self.opened.set(self.tickets);
        recorded
    }

    /// Waits for the samples taken since the last call, and gives their times in milliseconds.
    pub fn collect(&mut self) -> Result<Vec<f64>, CudaError> {
        let pairs = self.events[..std::mem::take(&mut self.recorded)].chunks_exact(2);
        self.stream.synchronize()?;
        let elapsed = |pair: &[usize]| {
            let [start, stop] = [pair[0], pair[1]].map(|event| event as sys::CUevent);
            // SAFETY: both events are ours, and the pointer is to a local.
            read(0.0, |out| unsafe {
                sys::cuEventElapsedTime(out, start, stop)
            })
            .map(f64::from)
        };
        self.stream.within(|| pairs.map(elapsed).collect())
    }

    fn record(&mut self) -> Result<(), CudaError> {
        let stream = self.stream;
        stream.within(|| {
            if self.recorded == self.events.len() {
                // SAFETY: the pointer is to a local.
                let event = read(ptr::null_mut(), |out| unsafe { sys::cuEventCreate(out, 0) })?;
                self.events.push(event as usize);
            }
            let event = self.events[self.recorded] as sys::CUevent;
            self.recorded += 1;
            // SAFETY: the event is ours, and `CudaStream` vouches for the stream.
            check(unsafe { sys::cuEventRecord(event, stream.raw()) })
        })
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        for &event in &self.events {
            // SAFETY: the event is ours. The driver defers this if it is still pending.
            let destroy = || check(unsafe { sys::cuEventDestroy_v2(event as sys::CUevent) });
            let _ = self.stream.within(destroy);
        }
    }
}
