//! What Python holds of a key's winners, and what it tells of a call.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use tunewright_core::Path;

use super::PySpace;

/// See [`tunewright_kernel::Call`].
#[pyclass(frozen, module = "tunewright._native")]
#[derive(Default)]
pub struct Work(pub tunewright_kernel::Call);

#[pymethods]
impl Work {
    #[new]
    fn new(
        shapes: Vec<Vec<u64>>,
        integers: Vec<i128>,
        constants: Vec<String>,
        programs: Option<u64>,
        options: Vec<String>,
        is_any_size: bool,
    ) -> Self {
        Self(tunewright_kernel::Call {
            shapes,
            integers,
            constants,
            programs,
            options,
            is_any_size,
        })
    }

    #[getter]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether its arguments can show that it has no work, and not only its grid.
    #[getter]
    fn has_zero(&self) -> bool {
        self.0.may_be_idle() || self.0.shapes.iter().any(|shape| shape.contains(&0))
    }
}

/// See [`tunewright_kernel::Winners`].
#[pyclass(name = "Winners", frozen, module = "tunewright._native")]
#[derive(Default)]
pub struct PyWinners(Mutex<tunewright_kernel::Winners>);

impl PyWinners {
    /// It is never held while Python runs, so neither a hook nor a fork can find it taken.
    pub fn lock(&self) -> MutexGuard<'_, tunewright_kernel::Winners> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl PyWinners {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// The paths of the config that serves `work` and of its baseline, if those are known.
    fn serving(&self, space: &PySpace, work: &Work, may_check: bool) -> Option<(Path, Path)> {
        let winners = self.lock();
        let [serving, baseline] = winners.serving(&work.0, may_check)?;
        (space.0.path_of(&serving.design)).zip(space.0.path_of(&baseline.design))
    }

    /// The path of one of the winners.
    fn any(&self, space: &PySpace) -> Option<Path> {
        space.0.path_of(&self.lock().first()?.design)
    }
}
