//! Notes the binaries that a program uses, and finds those that were exported.

use std::path::PathBuf;

use pyo3::prelude::*;
use tunewright_core::Space;
use tunewright_engine::Mode;
use tunewright_engine::store::{BinaryFiles, Noted, Store};
use tunewright_kernel::Served;

use crate::error::value_error;
use crate::mode;

/// Whether the mode in force lets a kernel with these settings write to the store.
#[pyfunction]
pub fn may_store(py: Python, is_opt_in: bool, is_live: bool) -> bool {
    mode::for_kernel(py, is_opt_in, is_live).is_ok_and(|(mode, _)| mode.for_engine() == Mode::Tune)
}

/// Notes the `files` that Triton keeps for `key`. Raises `ValueError` if the store fails.
#[pyfunction]
pub fn note_binary(py: Python, key: String, kernel: String, files: BinaryFiles) -> PyResult<()> {
    let store = Store::from_env();
    let note = || store.note_binary(&Noted::cached(key, kernel, files)?);
    py.detach(note).map_err(value_error)
}

/// Notes how our own PTX is compiled for a compute capability.
#[pyfunction]
pub fn note_ptxas(capability: u32, ptxas: PathBuf) -> PyResult<()> {
    let noted = Noted::OwnPtx { capability, ptxas };
    Store::from_env().note_binary(&noted).map_err(value_error)
}

/// Whether `TUNEWRIGHT_WINNERS` names a folder, which may hold binaries.
#[pyfunction]
pub fn ships_a_folder() -> bool {
    Store::from_env().ships_a_folder()
}

/// The exported files for `key`. Raises `ValueError` if they are not as they were exported.
#[pyfunction]
pub fn shipped_binary(key: &str) -> PyResult<Option<BinaryFiles>> {
    Store::from_env().shipped_binary(key).map_err(value_error)
}

pub fn shipped_cubin(ptx: &str, capability: u32) -> Option<Vec<u8>> {
    Store::from_env().shipped_cubin(ptx, capability)
}

/// Notes what `session` built that outlasts its search: what serves the call, the winner, and the
/// baseline that later calls compare it with.
pub fn note_served(session: &Bound<PyAny>, space: &Space, served: &Served) -> PyResult<()> {
    let choices = (served.finding.iter()).flat_map(|it| [&it.winner, &it.baseline]);
    let mut paths = vec![served.path.clone()];
    paths.extend(choices.filter_map(|choice| space.path_of(&choice.design)));
    session.call_method1("note_binaries", (paths,)).map(drop)
}

/// Notes a `CompiledKernel` that the program has launched, and that a trial may have compiled.
#[cold]
pub fn note_launched(kernel: &Bound<PyAny>) -> PyResult<()> {
    let noting = kernel.py().import("tunewright._triton.noting")?;
    noting.call_method1("note", (kernel,)).map(drop)
}
