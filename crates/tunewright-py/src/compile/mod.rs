//! Compiles Triton kernels in forked processes, which leave the result in Triton's disk cache.
//!
//! A fork has the kernel as this process has it, wherever that was defined, and runs none of the
//! program. A compiler that aborts or hangs there takes nothing else with it.

mod pool;
mod share;
mod task;
mod watchdog;
mod worker;

pub use pool::{cores, submit};
pub use task::{CompileHandle, CompileJob, CompileResult, Priority, build_failure};
