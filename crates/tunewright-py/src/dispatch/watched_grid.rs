//! Triton launches with the very dict that it gives a grid function, which can so replace arguments.
//! Looking for that on each call would cost time, so the first call of each class does.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::PyDict;

#[pyclass(frozen, module = "tunewright._native")]
struct WatchedGrid {
    grid: Py<PyAny>,
    has_replaced: AtomicBool,
}

#[pymethods]
impl WatchedGrid {
    fn __call__(&self, arguments: &Bound<PyDict>) -> PyResult<Py<PyAny>> {
        let before = arguments.values();
        let sizes = self.grid.call1(arguments.py(), (arguments,))?;
        let mut pairs = before.iter().zip(arguments.values());
        let has_replaced = pairs.any(|(before, after)| !before.is(after));
        self.has_replaced.store(has_replaced, Relaxed);
        Ok(sizes)
    }
}

/// Runs `work` with what stands for `grid`, and also gives whether that replaced an argument.
pub fn watching<'py, T>(
    grid: &Bound<'py, PyAny>,
    work: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<(T, bool)> {
    if !grid.is_callable() {
        return Ok((work(grid)?, false));
    }
    let watched = WatchedGrid {
        grid: grid.clone().unbind(),
        has_replaced: AtomicBool::new(false),
    };
    let watched = Bound::new(grid.py(), watched)?;
    Ok((work(&watched)?, watched.get().has_replaced.load(Relaxed)))
}
