//! `tunewright._native`: the warm launch path, the Triton front end, and the client for compilers.

// This crate is the boundary to Python, and hands its tensors to CUDA.
#![allow(unsafe_code)]

mod ahead;
mod background;
mod binaries;
mod cell;
mod client;
mod cold;
mod compile;
mod dispatch;
mod error;
mod exit;
mod function;
mod mode;
mod plain;
mod stats;
mod summary;
mod tuning;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::ahead::{gpus, other_use, shared_winners, take_in, tune_ahead};
    #[pymodule_export]
    use crate::background::{begin_capture, end_capture};
    #[pymodule_export]
    use crate::binaries::{may_store, note_binary, note_ptxas, shipped_binary, ships_a_folder};
    #[pymodule_export]
    use crate::client::{Found, PySession, rank_tiles, tune_in_process, tune_own_command};
    #[pymodule_export]
    use crate::cold::KeyStates;
    #[pymodule_export]
    use crate::dispatch::{Dispatcher, LastCalls, Prepared, can_launch, learn_torch};
    #[pymodule_export]
    use crate::function::{Launches, Tunable, copy_arrays, free_host_memory, swap_numpy_allocator};
    #[pymodule_export]
    use crate::mode::{current_mode, follow_autograd, swap_mode};
    #[pymodule_export]
    use crate::stats::{count_frozen_miss, stats};
    #[pymodule_export]
    use crate::summary::{clear_summary, leave_alone, summary_text};
    #[pymodule_export]
    use crate::tuning::{
        Arena, Buckets, Gpu, PyExploration, PySpace, alignment_of, check_numerics, check_strategy,
        edited, keeps_order, preload, satisfy, set_total_time,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // SAFETY: it gives only an exported cubin whose digest is right.
        unsafe { tunewright_cuda::find_cubins_with(crate::binaries::shipped_cubin) };
        let handler = wrap_pyfunction!(crate::exit::stop_tunings, module)?;
        let atexit = module.py().import("atexit")?;
        atexit.call_method1("register", (handler,)).map(drop)
    }

    /// Runs the command line, and gives its exit code.
    #[pyfunction]
    fn main(py: Python, args: Vec<OsString>) -> u8 {
        py.detach(|| tunewright_cli::run(args))
    }

    /// The seconds in a length of time as the command line takes it.
    #[pyfunction]
    fn seconds_in(text: &str) -> PyResult<f64> {
        let duration = tunewright_cli::parse_duration(text).map_err(crate::error::value_error)?;
        Ok(duration.as_secs_f64())
    }

    /// The file of `tunewright run --kernels`, as JSON. `known` are the names of the arguments.
    #[pyfunction]
    fn read_kernels(path: PathBuf, known: Vec<String>) -> PyResult<String> {
        let known: Vec<&str> = known.iter().map(String::as_str).collect();
        tunewright_cli::read_kernels(&path, &known).map_err(crate::error::value_error)
    }

    /// The start and length of the current device's stream-ordered allocation around `address`.
    #[pyfunction]
    fn pool_allocation(address: u64) -> Option<(u64, u64)> {
        tunewright_cuda::pool_allocation(address).map(|span| (span.address, span.length))
    }

    /// Serves as the sandbox's helper for the GPU called `uuid`.
    #[pyfunction]
    fn serve(uuid: &str) -> PyResult<()> {
        Ok(tunewright_cuda::sandbox::serve(uuid)?)
    }
}
