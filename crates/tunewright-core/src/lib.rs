//! Spaces, constraints, strategies and statistics: the parts of tunewright that need no I/O,
//! clock or thread. Programs depend on the `tunewright` crate, which re-exports what they need.

#![forbid(unsafe_code)]

pub mod constraint;
mod value;

pub use value::Value;
