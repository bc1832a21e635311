//! Why a constraint cannot be parsed or evaluated.

use std::ops::Range;

use super::limits::{MAX_INTEGER_BITS, MAX_ITEMS};

/// The text is not a constraint.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// The cause and the cure.
    pub message: String,
    /// The bytes of the text that are at fault. Empty where the text ends too early.
    pub span: Range<usize>,
}

impl ParseError {
    pub(super) fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self {
            message: message.into(),
            span,
        }
    }
}

/// The constraint has no value for these parameter values.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EvalError {
    /// Python's `ZeroDivisionError`, `OverflowError` or `ValueError`, or a result past a limit.
    #[error("{0}")]
    Arithmetic(String),
    /// Python's `TypeError`, or something that constraints leave out, such as complex numbers.
    #[error("{0}")]
    Type(String),
}

impl EvalError {
    #[cold]
    pub(super) fn arithmetic(message: &str) -> Self {
        Self::Arithmetic(message.to_owned())
    }

    #[cold]
    pub(super) fn division_by_zero() -> Self {
        Self::arithmetic("division by zero")
    }

    #[cold]
    pub(super) fn too_many_bits() -> Self {
        Self::Arithmetic(format!(
            "an integer is past the limit of {MAX_INTEGER_BITS} bits"
        ))
    }

    #[cold]
    pub(super) fn too_many_items() -> Self {
        Self::Arithmetic(format!("a sequence is past the limit of {MAX_ITEMS} items"))
    }

    #[cold]
    pub(super) fn unsupported(what: &str) -> Self {
        Self::Type(format!("{what} is not supported in a constraint"))
    }
}
