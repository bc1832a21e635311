//! The CUDA driver, as far as tuning needs it. It is loaded at run time, so nothing here needs a
//! toolkit to build or a GPU to start. Programs depend on the `tunewright` crate, which re-exports
//! what they need.

// This crate is the boundary to the driver's C interface.
#![allow(unsafe_code)]

mod arrays;
mod device_memory;
mod driver;
mod event;
pub mod framing;
mod identity;
mod kernels;
mod launch;
mod listing;
mod memory;
mod mps;
mod partition;
mod replay;
pub mod sandbox;
mod span;
mod stack;
mod stream;
mod sys;
mod tensor_map;
mod timer;
mod tools;
mod usage;

pub use arrays::DeviceArrays;
pub use device_memory::DeviceMemory;
pub use driver::{
    CudaError, can_launch, can_measure, current_context, device_pointer, pool_allocation,
};
pub use event::Event;
pub use identity::Identity;
pub use kernels::{OWN_PTX, assemble, compile_own_kernels, find_cubins_with, find_ptxas_with};
pub use launch::{Geometry, Launch, Parameters};
pub use memory::Buffer;
pub use replay::Replay;
pub use span::Span;
pub use stack::StackMark;
pub use stream::CudaStream;
pub use tensor_map::{MAX_RANK, TensorMap};
pub use timer::Timer;
pub use tools::disturbing_tool;
pub use usage::{other_use, other_use_after, own_contexts};
