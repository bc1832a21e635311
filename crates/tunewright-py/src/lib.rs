//! `tunewright._native`: the warm launch path, the Triton front end, and the client for compilers.

// This crate is the boundary to Python, and hands its tensors to CUDA.
#![allow(unsafe_code)]

mod ahead;
mod cell;
mod client;
mod cold;
mod compile;
mod dispatch;
mod error;
mod exit;
mod mode;
mod plain;
mod stats;
mod tuning;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::ahead::gpus;
    #[pymodule_export]
    use crate::ahead::other_use;
    #[pymodule_export]
    use crate::ahead::shared_winners;
    #[pymodule_export]
    use crate::ahead::take_in;
    #[pymodule_export]
    use crate::ahead::tune_ahead;
    #[pymodule_export]
    use crate::client::Found;
    #[pymodule_export]
    use crate::client::PySession;
    #[pymodule_export]
    use crate::client::rank_tiles;
    #[pymodule_export]
    use crate::client::tune_in_process;
    #[pymodule_export]
    use crate::client::tune_own_command;
    #[pymodule_export]
    use crate::cold::KeyStates;
    #[pymodule_export]
    use crate::dispatch::Dispatcher;
    #[pymodule_export]
    use crate::dispatch::LastCalls;
    #[pymodule_export]
    use crate::dispatch::Prepared;
    #[pymodule_export]
    use crate::dispatch::can_launch;
    #[pymodule_export]
    use crate::dispatch::learn_torch;
    #[pymodule_export]
    use crate::mode::current_mode;
    #[pymodule_export]
    use crate::mode::follow_autograd;
    #[pymodule_export]
    use crate::mode::swap_mode;
    #[pymodule_export]
    use crate::stats::count_frozen_miss;
    #[pymodule_export]
    use crate::stats::stats;
    #[pymodule_export]
    use crate::tuning::Arena;
    #[pymodule_export]
    use crate::tuning::Buckets;
    #[pymodule_export]
    use crate::tuning::Gpu;
    #[pymodule_export]
    use crate::tuning::PySpace;
    #[pymodule_export]
    use crate::tuning::alignment_of;
    #[pymodule_export]
    use crate::tuning::check_numerics;
    #[pymodule_export]
    use crate::tuning::check_strategy;
    #[pymodule_export]
    use crate::tuning::keeps_order;
    #[pymodule_export]
    use crate::tuning::preload;
    #[pymodule_export]
    use crate::tuning::satisfy;

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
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
