//! Checks and times anything that runs on tensors. A front end implements [`KernelBackend`], and
//! gives a [`KernelBuilder`] and a [`KernelBench`] to the engine, or to [`serve`].
//!
//! Candidates run on copies between guard bands; what cannot be copied is saved and put back. It
//! all happens on the device, through [`KernelDevice`].

#![forbid(unsafe_code)]

mod backend;
mod background;
mod bench;
mod builder;
mod call;
mod copies;
mod cuda;
mod description;
mod device;
mod explore;
mod host;
mod outputs;
mod protection;
mod serving;
mod stage;
mod timing;
mod vote;
mod warnings;
mod winners;
mod workspace;

pub use backend::{Argument, ArgumentCopy, HelperCommand, KernelBackend, Values};
pub use background::{Demand, Gate, Section, Stalled};
pub use bench::KernelBench;
pub use builder::{Kernel, KernelBuilder};
pub use call::Call;
pub use copies::Copies;
pub use cuda::{CudaDevice, cuda_fault};
pub use description::{Code, Description};
pub use device::{Cache, KernelDevice};
pub use explore::{Allowance, Departure, Exploration, Seed, as_source};
pub use host::{HostDevice, HostMemory};
pub use outputs::CheckSettings;
pub use protection::{HELPER_MEMORY, hang_limit};
pub use serving::{Miss, Served, serve};
pub use timing::Method;
pub use tunewright_cuda::{DeviceArrays, Span};
pub use tunewright_ir::{Edits, Unsafe};
pub use warnings::{Length, Rejections, SettingsHint, SettingsOrigin};
pub use winners::Winners;
