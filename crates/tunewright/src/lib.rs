//! Finds the fastest variant that still gives the right answer, and remembers it for the device.
//!
//! A program that picks among its own variants starts with [`Tuner`], and a compiler with [`client`].

// The command line and the Python module are built on these. They change with those two, and are
// not part of this crate's stable interface.
#[doc(hidden)]
pub mod child;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod machines;
#[doc(hidden)]
pub mod program;
#[doc(hidden)]
pub mod replay;
#[doc(hidden)]
pub mod secrets;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod text_file;

pub mod client;
pub mod search;

mod mode;
mod mutex;
mod tuner;

pub use mode::{Mode, UnknownMode};
pub use tuner::{BuildError, RunError, Tuner, TunerBuilder, Workload};
pub use tunewright_core::{roofline, static_cost};
pub use tunewright_cuda::{CudaError, CudaStream};
