//! Reads the text that a compiled Triton kernel carries.
//!
//! [`effects`] tells what the kernel does with each pointer argument. The analysis is
//! conservative: what it does not understand is refused or assumed to be the worst case.

#![forbid(unsafe_code)]

mod effects;
mod mlir;

pub use effects::{Access, Effects, effects};

/// The IR holds something that the analysis does not understand. Displays as the reason.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(String);

impl Unreadable {
    fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}
