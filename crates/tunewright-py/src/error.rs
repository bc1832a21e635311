//! Errors as Python raises them.

use pyo3::prelude::*;

/// A `ValueError` with `error`'s message.
pub(crate) fn value_error(error: impl ToString) -> PyErr {
    pyo3::exceptions::PyValueError::new_err(error.to_string())
}
