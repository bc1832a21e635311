//! Why a constraint cannot be parsed or evaluated.

use std::ops::Range;

use super::limits::{MAX_INTEGER_BITS, MAX_ITEMS};

/// The text is not a constraint.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{diagnosis}")]
pub struct ParseError {
    /// What is wrong.
    pub diagnosis: Diagnosis,
    /// The bytes of the text that are at fault. Empty where the text ends too early.
    pub span: Range<usize>,
}

impl ParseError {
    pub(super) fn new(diagnosis: impl Into<Diagnosis>, span: Range<usize>) -> Self {
        let diagnosis = diagnosis.into();
        Self { diagnosis, span }
    }
}

/// A mistake, and what to write instead if that is known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}{}", cure.as_ref().map(|cure| format!("; {cure}")).unwrap_or_default())]
pub struct Diagnosis {
    /// The mistake.
    pub problem: String,
    /// What to write instead.
    pub cure: Option<String>,
}

impl Diagnosis {
    pub(super) fn new(problem: impl Into<String>, cure: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            cure: Some(cure.into()),
        }
    }
}

impl From<String> for Diagnosis {
    fn from(problem: String) -> Self {
        Self {
            problem,
            cure: None,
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
