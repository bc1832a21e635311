//! Plain data that passes between the languages as serde describes it.

use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// In Python, a struct is a dataclass or a dict.
#[derive(Default)]
pub struct Plain<T>(pub T);

impl<'py, T: DeserializeOwned> FromPyObject<'_, 'py> for Plain<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(pythonize::depythonize(&object)?))
    }
}

pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    Ok(pythonize::pythonize(py, value)?)
}
