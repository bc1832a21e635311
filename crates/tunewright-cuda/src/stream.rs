//! A stream, with the context that it belongs to.

use std::ffi::c_void;
use std::ptr;

use crate::driver::{CudaError, check, current_context, read, require};
use crate::sys;
use crate::sys::CUstreamCaptureStatus;

/// The CUDA stream on which candidates queue their work.
#[derive(Clone, Copy, Debug)]
pub struct CudaStream {
    context: usize,
    handle: usize,
}

impl CudaStream {
    /// The default stream of device `ordinal`, in its primary context: the one that the CUDA
    /// runtime and most libraries use.
    pub fn default_of(ordinal: u32) -> Result<Self, CudaError> {
        require()?;
        let ordinal = i32::try_from(ordinal).unwrap_or(i32::MAX);
        // SAFETY: the pointers are to locals. The context is never released, so it stays valid.
        let context = unsafe {
            check(sys::cuInit(0))?;
            let device = read(0, |out| sys::cuDeviceGet(out, ordinal))?;
            read(ptr::null_mut(), |out| {
                sys::cuDevicePrimaryCtxRetain(out, device)
            })?
        };
        Ok(Self {
            context: context as usize,
            handle: 0,
        })
    }

    /// The `CUstream` or `cudaStream_t` called `handle`, in the calling thread's current context.
    ///
    /// # Safety
    ///
    /// `handle` must be null or a stream of that context, and both must outlive every use of the
    /// result.
    pub unsafe fn from_raw(handle: *mut c_void) -> Result<Self, CudaError> {
        require()?;
        match current_context() {
            0 => Err(CudaError::new("this thread has no current CUDA context")),
            context => Ok(Self {
                context,
                handle: handle as usize,
            }),
        }
    }

    /// The default stream of the same context.
    #[doc(hidden)]
    pub fn default_beside(&self) -> Self {
        Self { handle: 0, ..*self }
    }

    /// Gives a new thread the stream's context.
    #[doc(hidden)]
    pub fn make_current(&self) -> Result<(), CudaError> {
        // SAFETY: the constructors vouch for the context.
        check(unsafe { sys::cuCtxSetCurrent(self.context()) })
    }

    pub(crate) fn raw(&self) -> sys::CUstream {
        self.handle as sys::CUstream
    }

    pub(crate) fn context(&self) -> sys::CUcontext {
        self.context as sys::CUcontext
    }

    /// Runs driver calls in this stream's context, and leaves the thread's own as it was.
    pub(crate) fn within<T>(
        &self,
        calls: impl FnOnce() -> Result<T, CudaError>,
    ) -> Result<T, CudaError> {
        if current_context() == self.context {
            return calls();
        }
        // SAFETY: the constructors vouch for the context.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.context()) })?;
        let result = calls();
        // SAFETY: this pops what was pushed above, into a local.
        unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        result
    }

    /// Waits for all work on the stream. A kernel's fault shows here.
    #[doc(hidden)]
    pub fn synchronize(&self) -> Result<(), CudaError> {
        // SAFETY: the constructors vouch for the stream.
        self.within(|| check(unsafe { sys::cuStreamSynchronize(self.raw()) }))
    }

    /// Waits for all work in the stream's context.
    #[doc(hidden)]
    pub fn synchronize_context(&self) -> Result<(), CudaError> {
        // SAFETY: it takes no pointer.
        self.within(|| check(unsafe { sys::cuCtxSynchronize() }))
    }

    /// Whether work on the stream is being recorded into a graph instead of run.
    #[doc(hidden)]
    pub fn is_capturing(&self) -> bool {
        let idle = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the constructors vouch for the stream, and the pointer is to a local.
        let ask = |out| unsafe { sys::cuStreamIsCapturing(self.raw(), out) };
        self.within(|| read(idle, ask))
            .is_ok_and(|status| status != idle)
    }

    /// The device's free memory, in bytes.
    #[doc(hidden)]
    pub fn free_memory(&self) -> Result<u64, CudaError> {
        // SAFETY: both pointers are to locals.
        let ask = |free| unsafe { sys::cuMemGetInfo_v2(free, &mut 0) };
        self.within(|| read(0, ask)).map(|free| free as u64)
    }

    pub(crate) fn device(&self) -> Result<sys::CUdevice, CudaError> {
        // SAFETY: the pointer is to a local.
        self.within(|| read(0, |out| unsafe { sys::cuCtxGetDevice(out) }))
    }
}
