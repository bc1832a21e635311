//! What a tuning found, as Python reads it.

use pyo3::prelude::*;
use tunewright::client::{ClientError, SavedDesign, Verdict};
use tunewright_engine::store::Finding;

use crate::plain::to_python;

/// What a search found.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Found {
    pub(super) finding: Finding,
    /// The trials that this call ran.
    #[pyo3(get)]
    pub(super) trials: usize,
}

#[pymethods]
impl Found {
    /// The winner's points, each with the id of its plan.
    #[getter]
    fn design<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let SavedDesign { design, points } =
            SavedDesign::of(&self.finding.winner.design, Some(&self.finding));
        to_python(py, &Vec::from_iter(points.into_iter().zip(design)))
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
