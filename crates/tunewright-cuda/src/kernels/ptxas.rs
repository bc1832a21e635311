//! Compiles our PTX for a driver that will not, as under `CUDA_DISABLE_PTX_JIT`, or should not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{fs, io};

/// Gives the path of a `ptxas` for a compute capability, such as 90.
type Finder = fn(u32) -> Option<PathBuf>;

static FINDER: OnceLock<Finder> = OnceLock::new();

/// Says where `ptxas` is, should it be needed. Otherwise it is looked for on `PATH`.
pub fn find_ptxas_with(finder: Finder) {
    let _ = FINDER.set(finder);
}

/// Gives the cubin of a PTX text for a compute capability, if there is one.
type CubinFinder = fn(&str, u32) -> Option<Vec<u8>>;

static CUBIN_FINDER: OnceLock<CubinFinder> = OnceLock::new();

/// Says where our modules may be had ready compiled.
///
/// # Safety
///
/// `finder` must give only what `ptxas` wrote for that text, and all of it.
pub unsafe fn find_cubins_with(finder: CubinFinder) {
    let _ = CUBIN_FINDER.set(finder);
}

static MADE: Mutex<BTreeMap<(u32, &str), Vec<u8>>> = Mutex::new(BTreeMap::new());

/// The cubin of `ptx`, if this process has made it or can find it.
pub(super) fn made(ptx: &'static str, capability: u32) -> Option<Vec<u8>> {
    let made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    let found = || CUBIN_FINDER.get()?(ptx, capability);
    made.get(&(capability, ptx)).cloned().or_else(found)
}

/// The cubin of `ptx`, which is made once in a process.
pub(super) fn cubin(ptx: &'static str, capability: u32) -> io::Result<Vec<u8>> {
    if let Some(cubin) = made(ptx, capability) {
        return Ok(cubin);
    }
    let program = FINDER.get().and_then(|find| find(capability));
    let cubin = assemble(ptx, capability, &program.unwrap_or_else(|| "ptxas".into()))?;
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    made.insert((capability, ptx), cubin.clone());
    Ok(cubin)
}

/// Has `program`, a `ptxas`, compile `ptx` for a compute capability.
pub fn assemble(ptx: &str, capability: u32, program: &Path) -> io::Result<Vec<u8>> {
    let folder = tempfile::Builder::new().prefix("tunewright-").tempdir()?;
    let [source, cubin, log] =
        ["kernels.ptx", "kernels.cubin", "log"].map(|name| folder.path().join(name));
    fs::write(&source, ptx.trim_end_matches('\0'))?;
    // A compile worker that is forked meanwhile would hold a pipe open.
    let status = Command::new(program)
        .arg(format!("--gpu-name=sm_{capability}"))
        .arg(&source)
        .arg("-o")
        .arg(&cubin)
        .stderr(fs::File::create(&log)?)
        .status()?;
    match status.success() {
        true => fs::read(cubin),
        false => Err(io::Error::other(fs::read_to_string(log)?.trim())),
    }
}
