//! Why a search ends early, and what is held against a candidate.

use crate::store::{Failure, FailureKind};
use crate::{Fault, TuneError};

/// Why a search ends before its verdict.
pub(super) enum Halt {
    Stopped,
    /// The program's decision points changed, so nothing that was learnt of them holds.
    Unstable(String),
    Error(TuneError),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Stopped => Self::Stopped,
            fault => Self::Error(fault.into()),
        }
    }
}

/// A metric that is not a finite number is the candidate's failure.
pub(super) fn finite(value: f64) -> Result<f64, Failure> {
    if value.is_finite() {
        return Ok(value);
    }
    let reason = format!("its metric is {value}");
    Err(Failure::new(FailureKind::NoMetric, reason))
}
