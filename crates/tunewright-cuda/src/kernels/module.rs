//! Device code loaded into a context.

use std::ffi::CString;
use std::ptr;

use super::ptxas;
use crate::driver::{CudaError, capability, check, read};
use crate::{CudaStream, sys};

#[derive(Debug)]
pub(crate) struct Module {
    handle: usize,
    stream: CudaStream,
}

impl Module {
    /// Loads a cubin, or PTX text that ends in a zero byte.
    ///
    /// # Safety
    ///
    /// The image must be whole, since the driver is not told its length.
    pub unsafe fn load(image: &[u8], stream: &CudaStream) -> Result<Self, CudaError> {
        // SAFETY: the caller vouches for the image, and the other pointer is to a local.
        let load = |out| unsafe { sys::cuModuleLoadData(out, image.as_ptr().cast()) };
        let handle = stream.within(|| read(ptr::null_mut(), load))?;
        Ok(Self {
            handle: handle as usize,
            stream: *stream,
        })
    }

    /// Loads PTX text that ends in a zero byte, even if the driver will not compile it.
    pub fn of_ptx(ptx: &'static str, stream: &CudaStream) -> Result<Self, CudaError> {
        assert!(ptx.ends_with('\0'));
        let capability = capability(stream.device()?)?;
        // SAFETY: it is all that `ptxas` wrote.
        let load = |cubin: Vec<u8>| unsafe { Self::load(&cubin, stream) };
        if let Some(Ok(module)) = ptxas::made(ptx, capability).map(load) {
            return Ok(module);
        }
        // SAFETY: the text has its end.
        match unsafe { Self::load(ptx.as_bytes(), stream) } {
            Err(refusal) if refusal.lacks_jit() => {
                let cubin = ptxas::cubin(ptx, capability);
                load(cubin.map_err(|why| refusal.and(format!("ptxas failed: {why}")))?)
            }
            loaded => loaded,
        }
    }

    /// The `CUfunction` called `name`. It is valid while the module lives.
    pub fn function(&self, name: &str) -> Result<usize, CudaError> {
        let name = CString::new(name).map_err(|error| CudaError::new(error.to_string()))?;
        let module = self.handle as sys::CUmodule;
        // SAFETY: the module is loaded, and both pointers are to locals.
        let find = |out| unsafe { sys::cuModuleGetFunction(out, module, name.as_ptr()) };
        let function = self.stream.within(|| read(ptr::null_mut(), find))?;
        Ok(function as usize)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.stream.synchronize();
        // SAFETY: the module is ours, and its launches have ended.
        let unload = || check(unsafe { sys::cuModuleUnload(self.handle as sys::CUmodule) });
        let _ = self.stream.within(unload);
    }
}
