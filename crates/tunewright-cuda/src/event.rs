//! Marks in a stream's work, and waits that have a limit.

use std::ptr;
use std::time::{Duration, Instant};

use crate::driver::{CudaError, check, read};
use crate::sys::CUresult;
use crate::{CudaStream, sys};

const POLL: Duration = Duration::from_micros(50);

/// A point in the work of a stream.
#[derive(Debug)]
pub struct Event {
    handle: usize,
    stream: CudaStream,
}

impl Event {
    /// One for `stream`, that is not recorded yet.
    pub fn new(stream: &CudaStream) -> Result<Self, CudaError> {
        // SAFETY: the pointer is to a local.
        let create = |out| unsafe { sys::cuEventCreate(out, 0) };
        Ok(Self {
            handle: stream.within(|| read(ptr::null_mut(), create))? as usize,
            stream: *stream,
        })
    }

    fn raw(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }

    /// Marks the end of what the stream holds now.
    pub fn record(&self) -> Result<(), CudaError> {
        // SAFETY: the event is ours, and `CudaStream` vouches for the stream.
        let record = || check(unsafe { sys::cuEventRecord(self.raw(), self.stream.raw()) });
        self.stream.within(record)
    }

    /// Marks the end of what all streams of the context hold now. A driver from before CUDA 12.5
    /// can mark only this one. It would break the capture of a graph on any of them.
    pub fn record_for_context(&self) -> Result<(), CudaError> {
        // SAFETY: the event is ours, and `CudaStream` vouches for the context.
        match unsafe { sys::cuCtxRecordEvent(self.stream.context(), self.raw()) } {
            CUresult::CUDA_SUCCESS => Ok(()),
            _ => self.record(),
        }
    }

    /// Whether the device gets there within `limit`. A wait with none could last for ever, if the
    /// work needs another rank that waits for this one.
    pub fn is_reached_within(&self, limit: Duration) -> Result<bool, CudaError> {
        let began = Instant::now();
        self.stream.within(|| {
            loop {
                // SAFETY: the event is ours.
                match unsafe { sys::cuEventQuery(self.raw()) } {
                    CUresult::CUDA_ERROR_NOT_READY if began.elapsed() >= limit => return Ok(false),
                    CUresult::CUDA_ERROR_NOT_READY => std::thread::sleep(POLL),
                    result => return check(result).map(|()| true),
                }
            }
        })
    }

    /// The milliseconds since `earlier`. Both must have been reached.
    pub fn milliseconds_since(&self, earlier: &Self) -> Result<f64, CudaError> {
        // SAFETY: both events are ours, and the pointer is to a local.
        let elapsed = |out| unsafe { sys::cuEventElapsedTime(out, earlier.raw(), self.raw()) };
        self.stream.within(|| read(0.0, elapsed)).map(f64::from)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The driver defers this if it is still pending.
        let destroy = || check(unsafe { sys::cuEventDestroy_v2(self.raw()) });
        let _ = self.stream.within(destroy);
    }
}
