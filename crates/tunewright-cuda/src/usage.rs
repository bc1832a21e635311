//! Whether another process is using a GPU. It asks NVML, which needs no context.
//!
//! In a container NVML's process ids are those of the host, or missing, so only their number is
//! used.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use cudarc::driver::sys;
use libloading::Library;

use crate::driver::{exports, read};
use crate::identity::{devices, uuid_of};
use crate::sandbox::Sandbox;

type Handle = *mut c_void;

const SUCCESS: c_int = 0;
const INSUFFICIENT_SIZE: c_int = 7;

const MAX_PROCESSES: usize = 256;

/// More than an idle card has allocated, and less than a context takes.
const HIDDEN_CONTEXT_BYTES: u64 = 128 << 20;

/// `nvmlMemory_v2_t`.
#[repr(C)]
#[derive(Default)]
struct Memory {
    version: c_uint,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

struct Nvml(Library);

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
    // SAFETY: loading it runs only its own initialisers, and that is the function's signature.
    unsafe {
        let nvml = Nvml(Library::new("libnvidia-ml.so.1").ok()?);
        let init = nvml.function::<unsafe extern "C" fn() -> c_int>("nvmlInit_v2")?;
        (init() == SUCCESS).then_some(nvml)
    }
});

impl Nvml {
    /// # Safety
    ///
    /// `F` must be a pointer to a function of the signature that `name` has.
    unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.0.get::<F>(name.as_bytes()) }
            .ok()
            .map(|found| *found)
    }

    fn device(&self, uuid: &str) -> Option<Handle> {
        type Find = unsafe extern "C" fn(*const c_char, *mut Handle) -> c_int;
        ["GPU", "MIG"].into_iter().find_map(|kind| {
            let name = CString::new(format!("{kind}-{uuid}")).ok()?;
            let mut handle = std::ptr::null_mut();
            // SAFETY: that is its signature, and both pointers are to locals.
            let result = unsafe {
                self.function::<Find>("nvmlDeviceGetHandleByUUID")?(name.as_ptr(), &mut handle)
            };
            (result == SUCCESS).then_some(handle)
        })
    }

    /// `kind` is `Compute` or `Graphics`.
    fn processes(&self, device: Handle, kind: &str) -> Option<usize> {
        type List = unsafe extern "C" fn(Handle, *mut c_uint, *mut [u64; 4]) -> c_int;
        let (mut count, mut list) = (MAX_PROCESSES as c_uint, [[0; 4]; MAX_PROCESSES]);
        // SAFETY: that is its signature, and an entry of the list has at most 32 bytes.
        let result = unsafe {
            let function =
                self.function::<List>(&format!("nvmlDeviceGet{kind}RunningProcesses_v3"));
            function?(device, &mut count, list.as_mut_ptr())
        };
        matches!(result, SUCCESS | INSUFFICIENT_SIZE).then_some(count as usize)
    }

    fn allocated(&self, device: Handle) -> Option<u64> {
        type Ask = unsafe extern "C" fn(Handle, *mut Memory) -> c_int;
        let mut memory = Memory {
            version: size_of::<Memory>() as c_uint | 2 << 24,
            ..Memory::default()
        };
        // SAFETY: that is its signature, and the pointer is to a local.
        let result =
            unsafe { self.function::<Ask>("nvmlDeviceGetMemoryInfo_v2")?(device, &mut memory) };
        // Releases differ on whether `used` includes what is reserved.
        let taken = memory.total.saturating_sub(memory.free);
        (result == SUCCESS).then_some(taken.saturating_sub(memory.reserved).min(memory.used))
    }
}

/// What shows that the GPU called `uuid` has more than the `own` contexts that the caller knows
/// of. `None` if nothing does, which is also the answer where NVML cannot be asked.
pub fn other_use(uuid: &str, own: usize) -> Option<String> {
    let nvml = NVML.as_ref()?;
    let device = nvml.device(uuid)?;
    let count = |kind| nvml.processes(device, kind).unwrap_or(0);
    match count("Compute").saturating_sub(own) {
        // A display has memory too, and does little harm.
        0 if own > 0 || count("Graphics") > 0 => None,
        0 => {
            let bytes = nvml.allocated(device)?;
            let hidden = "another process, which is hidden from this one, is using the GPU";
            (bytes >= HIDDEN_CONTEXT_BYTES).then(|| hidden.to_owned())
        }
        1 => Some("another process is using the GPU".to_owned()),
        others => Some(format!("{others} other processes are using the GPU")),
    }
}

/// How many contexts this process and its idle helper have on the GPU called `uuid`.
pub fn own_contexts(uuid: &str) -> usize {
    let is_active = |device| {
        // SAFETY: the function exists, and both pointers are to locals.
        let ask = |out| unsafe { sys::cuDevicePrimaryCtxGetState(device, &mut 0, out) };
        exports(&["cuDevicePrimaryCtxGetState"]) && read(0, ask).is_ok_and(|active| active != 0)
    };
    let mut devices = devices().unwrap_or_default().into_iter();
    let device = devices.find(|device| uuid_of(*device).is_ok_and(|found| found == uuid));
    usize::from(device.is_some_and(is_active)) + usize::from(Sandbox::is_warm(uuid))
}
