//! What a tuning found, as Python reads it.

use std::time::Duration;

use pyo3::prelude::*;
use tunewright::client::{ClientError, SavedDesign, Verdict};
use tunewright_core::PlanId;
use tunewright_engine::store::Finding;

/// What a search found.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Found {
    pub(super) finding: Finding,
    /// The trials that this call ran.
    #[pyo3(get)]
    pub(super) trials: usize,
}

/// A [`PlanId`] as Python sees it.
#[derive(IntoPyObject, FromPyObject)]
pub(super) enum Id {
    Index(usize),
    Name(String),
}

impl From<PlanId> for Id {
    fn from(id: PlanId) -> Self {
        match id {
            PlanId::Index(index) => Self::Index(index),
            PlanId::Name(name) => Self::Name(name),
        }
    }
}

impl From<Id> for PlanId {
    fn from(id: Id) -> Self {
        match id {
            Id::Index(index) => Self::Index(index),
            Id::Name(name) => Self::Name(name),
        }
    }
}

#[pymethods]
impl Found {
    /// The winner's points, each with the id of its plan.
    #[getter]
    fn design(&self) -> Vec<(String, Id)> {
        let SavedDesign { design, points } =
            SavedDesign::of(&self.finding.winner.design, Some(&self.finding));
        let ids = design.into_iter().map(Id::from);
        points.into_iter().zip(ids).collect()
    }

    #[getter]
    fn verdict(&self) -> &'static str {
        match self.finding.verdict() {
            Verdict::Improvement => "improvement",
            Verdict::Regression => "regression",
            Verdict::NoChange => "no_change",
        }
    }

    #[getter]
    fn improvement_percent(&self) -> f64 {
        self.finding.improvement_percent()
    }

    /// Why each design that failed did.
    #[getter]
    fn failures(&self) -> Vec<String> {
        let trials = self.finding.trials.iter();
        let failures = trials.filter_map(|trial| trial.failure.as_ref());
        failures.map(ToString::to_string).collect()
    }
}

pub(super) fn raised(error: ClientError) -> PyErr {
    match error {
        ClientError::File(why) => pyo3::exceptions::PyOSError::new_err(why),
        ClientError::Tuning(why) => pyo3::exceptions::PyRuntimeError::new_err(why),
        other => crate::error::value_error(other),
    }
}

/// A time too long to count is no limit.
pub(super) fn limit(seconds: Option<f64>) -> Option<Duration> {
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
}
