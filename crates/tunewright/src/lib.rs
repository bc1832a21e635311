//! Finds the fastest variant that still gives the right answer, and remembers it for the device.
//!
//! A program that picks among its own variants starts with [`Tuner`], and a compiler with [`client`].

pub mod client;
pub mod search;

mod tuner;

pub use tuner::{BuildError, RunError, Tuner, TunerBuilder, Workload};
pub use tunewright_core::{roofline, static_cost};
pub use tunewright_cuda::{CudaError, CudaStream};
pub use tunewright_engine::{Mode, UnknownMode};
