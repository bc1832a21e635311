//! What a look-up or a search ends with.

use crate::front_end::{Candidate, Fault};
use crate::store::{Choice, Failure, Finding, Key};

/// Where a winner came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A search that this call finished.
    Search,
    /// The store.
    Store,
    /// Nowhere: the mode forbids searching, so it is the baseline.
    Untuned,
    /// The best so far of an interrupted search. It is neither confirmed nor stored.
    Interrupted,
}

/// The answer to a job.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What to use.
    pub winner: Candidate,
    /// Where it came from.
    pub source: Source,
    /// The evidence, unless the baseline was never measured.
    pub finding: Option<Finding>,
    /// What the finding is stored under, if it is.
    pub key: Option<Key>,
    /// The trials that this call ran.
    pub trials: usize,
}

impl Outcome {
    /// The `baseline`, with nothing measured.
    pub fn untuned(baseline: Candidate) -> Self {
        Self {
            winner: baseline,
            source: Source::Untuned,
            finding: None,
            key: None,
            trials: 0,
        }
    }
}

/// Why a job has no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TuneError {
    /// There is nothing to compare candidates with.
    #[error("the baseline failed with {failure}")]
    Baseline {
        /// The baseline.
        choice: Box<Choice>,
        /// What happened to it.
        failure: Failure,
    },
    /// A later try may do better.
    #[error("the device has too little free memory to tune")]
    OutOfMemory,
    /// Every worker has been retired.
    #[error("no machine is left to measure on")]
    NoWorker,
    /// Tuning itself could not go on.
    #[error("{0}")]
    Broken(String),
}

impl From<Fault> for TuneError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Stopped => Self::Broken("interrupted".to_owned()),
            Fault::OutOfMemory => Self::OutOfMemory,
            Fault::NoWorker => Self::NoWorker,
            Fault::Broken(reason) => Self::Broken(reason),
            Fault::Failed(failure) => Self::Broken(failure.to_string()),
        }
    }
}
