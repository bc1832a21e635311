//! Compiles Triton kernels in forked processes, which leave the result in Triton's disk cache.
//!
//! A fork has the kernel as this process has it, wherever that was defined, and runs none of the
//! program. A compiler that aborts or hangs there takes nothing else with it.

mod order;
mod pool;
mod share;
mod worker;

pub use order::{Job, Ticket, Verdict};
pub use pool::{cores, submit};
