//! What can be tried beyond one listed config, as Python builds and reads it.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use tunewright_core::Path;
use tunewright_kernel::{Edits, Exploration, Seed, Winners};

use super::PySpace;
use crate::error::value_error;
use crate::plain::{Plain, to_python};

#[pyclass(name = "Exploration", frozen, module = "tunewright._native")]
pub struct PyExploration {
    pub inner: Exploration,
    pub winners: Arc<Mutex<Winners>>,
}

#[pymethods]
impl PyExploration {
    /// Raises `ValueError` with the reason if the kernel has to be left alone.
    #[new]
    fn new(seed: Plain<Seed>) -> PyResult<Self> {
        let inner = Exploration::new(&seed.0).map_err(value_error)?;
        let winners = Arc::default();
        Ok(Self { inner, winners })
    }

    fn space(&self) -> PySpace {
        PySpace(self.inner.space.clone())
    }

    /// The values that a design changes, and the text for [`edited`] if it needs that.
    fn departure<'py>(
        &self,
        py: Python<'py>,
        path: Path,
    ) -> PyResult<(Bound<'py, PyAny>, Option<String>)> {
        let departure = self.inner.departure(&path);
        let edits = departure.edits.as_ref().map(serde_json::to_string);
        let edits = edits.transpose().map_err(value_error)?;
        Ok((to_python(py, &departure.values)?, edits))
    }
}

/// Raises `ValueError` if an edit is not legal for this TTIR.
#[pyfunction]
pub fn edited(ttir: &str, edits: &str, has_cache_policy: bool) -> PyResult<String> {
    let edits: Edits = serde_json::from_str(edits).map_err(value_error)?;
    edits.apply(ttir, has_cache_policy).map_err(value_error)
}
