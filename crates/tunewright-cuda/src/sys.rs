//! The driver's C interface. The types are cudarc's, but not the loading: cudarc tries
//! `libcuda.so` first, which on a toolkit's library path is a stub that is only for linking.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

pub use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CUDA_KERNEL_NODE_PARAMS, CUclusterSchedulingPolicy, CUcontext,
    CUdevice, CUdevice_attribute, CUevent, CUfunction, CUfunction_attribute, CUgraph, CUgraphExec,
    CUgraphNode, CUipcMem_flags, CUipcMemHandle, CUlaunchAttribute, CUlaunchAttributeID,
    CUlaunchAttributeValue, CUlaunchAttributeValue_union__bindgen_ty_1, CUlaunchConfig, CUlimit,
    CUmemorytype, CUmodule, CUpointer_attribute, CUresult, CUstream, CUstreamCaptureStatus, CUuuid,
};
use libloading::Library;

/// The name by which the CUDA runtime and Triton load it, so that all get the same one.
const DRIVER: &str = "libcuda.so.1";

/// The driver's function called `name`, if there is a driver and it has one.
///
/// # Safety
///
/// `F` must be a pointer to a function of its signature, or a plain pointer.
pub unsafe fn symbol<F: Copy>(name: &str) -> Option<F> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    if LIBRARY.get().is_none() {
        // SAFETY: loading the driver runs only its own initialisers, and it is never unloaded.
        let _ = LIBRARY.set(unsafe { Library::new(DRIVER) }.ok()?);
    }
    // SAFETY: the caller vouches for the type.
    let found = unsafe { LIBRARY.get()?.get::<F>(name.as_bytes()) };
    found.ok().map(|function| *function)
}

/// Each is as unsafe as the driver's function of its name, and fails if the driver has none.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        pub unsafe fn $name($($argument: $type),*) -> CUresult {
            type Function = unsafe extern "C" fn($($type),*) -> CUresult;
            static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
            // SAFETY: the signature is the header's, and the caller vouches for the arguments.
            unsafe {
                match FUNCTION.get_or_init(|| symbol(stringify!($name))) {
                    Some(function) => function($($argument),*),
                    None => CUresult::CUDA_ERROR_NOT_FOUND,
                }
            }
        }
    )*};
}

/// The same, with each signature held to cudarc's, which are generated from the header.
macro_rules! checked_functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(const _: unsafe fn($($type),*) -> CUresult = cudarc::driver::sys::$name;)*
        functions! { $($name($($argument: $type),*);)* }
    };
}

checked_functions! {
    cuCtxGetCurrent(out: *mut CUcontext);
    cuCtxGetDevice(out: *mut CUdevice);
    cuCtxGetLimit(out: *mut usize, limit: CUlimit);
    cuCtxPopCurrent_v2(out: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuCtxSynchronize();
    cuDeviceGet(out: *mut CUdevice, ordinal: c_int);
    cuDeviceGetCount(out: *mut c_int);
    cuDeviceGetName(out: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetPCIBusId(out: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetUuid(out: *mut CUuuid, device: CUdevice);
    cuDeviceGetUuid_v2(out: *mut CUuuid, device: CUdevice);
    cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);
    cuDevicePrimaryCtxRetain(out: *mut CUcontext, device: CUdevice);
    cuDriverGetVersion(out: *mut c_int);
    cuEventCreate(out: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventElapsedTime(out: *mut f32, start: CUevent, end: CUevent);
    cuEventQuery(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuGetErrorString(error: CUresult, out: *mut *const c_char);
    cuGraphAddKernelNode_v2(
        out: *mut CUgraphNode,
        graph: CUgraph,
        after: *const CUgraphNode,
        count: usize,
        node: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphCreate(out: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphInstantiateWithFlags(out: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuInit(flags: c_uint);
    cuIpcCloseMemHandle(address: u64);
    cuIpcGetMemHandle(out: *mut CUipcMemHandle, address: u64);
    cuIpcOpenMemHandle_v2(out: *mut u64, handle: CUipcMemHandle, flags: c_uint);
    cuLaunchKernelEx(
        config: *const CUlaunchConfig,
        function: CUfunction,
        parameters: *mut *mut c_void,
        extra: *mut *mut c_void
    );
    cuMemAlloc_v2(out: *mut u64, length: usize);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemFree_v2(address: u64);
    cuMemGetAddressRange_v2(start: *mut u64, length: *mut usize, address: u64);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemHostAlloc(out: *mut *mut c_void, length: usize, flags: c_uint);
    cuMemcpyAsync(to: u64, from: u64, length: usize, stream: CUstream);
    cuMemsetD8Async(address: u64, byte: u8, length: usize, stream: CUstream);
    cuModuleGetFunction(out: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleLoadData(out: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuPointerGetAttribute(out: *mut c_void, attribute: CUpointer_attribute, address: u64);
    cuStreamIsCapturing(stream: CUstream, out: *mut CUstreamCaptureStatus);
    cuStreamSynchronize(stream: CUstream);
}

// What follows is newer than CUDA 12.0, for which cudarc is built.

pub const CU_DEVICE_ATTRIBUTE_MPS_ENABLED: c_uint = 133;
pub const CU_DEV_RESOURCE_TYPE_SM: c_uint = 1;

/// A `CUdevResource` of that type, with room to spare.
#[repr(C, align(8))]
pub struct SmResource {
    header: [c_uint; 24],
    pub count: c_uint,
    rest: [c_uint; 63],
}

impl SmResource {
    pub const EMPTY: Self = Self {
        header: [0; 24],
        count: 0,
        rest: [0; 63],
    };
}

functions! {
    cuCtxRecordEvent(context: CUcontext, event: CUevent);
    cuDeviceGetAttribute(out: *mut c_int, attribute: c_uint, device: CUdevice);
    cuGreenCtxGetDevResource(context: *mut c_void, out: *mut SmResource, kind: c_uint);
    cuStreamGetGreenCtx(stream: CUstream, out: *mut *mut c_void);
}
