//! What `tunewright.tune_ahead` needs to know of GPUs and stores.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tunewright_cuda::{Identity, own_contexts};
use tunewright_engine::store::Store;

fn failed(error: impl ToString) -> PyErr {
    PyRuntimeError::new_err(error.to_string())
}

/// Each visible GPU's model and UUID, and how many contexts this process and its helper have there.
#[pyfunction]
pub fn gpus(py: Python) -> PyResult<Vec<(String, String, usize)>> {
    let described = |gpu: Identity| (gpu.model, gpu.uuid.clone(), own_contexts(&gpu.uuid));
    py.detach(|| {
        Ok(Identity::any()
            .map_err(failed)?
            .into_iter()
            .map(described)
            .collect())
    })
}

/// What shows that a GPU has other users than this process, its helper and `known` others.
#[pyfunction]
pub fn other_use(py: Python, uuid: &str, known: usize) -> Option<String> {
    py.detach(|| tunewright_cuda::other_use(uuid, known.saturating_add(own_contexts(uuid))))
}

/// The store's records that serve every card of a model, without their trials.
#[pyfunction]
pub fn shared_winners(py: Python) -> PyResult<Vec<String>> {
    py.detach(|| Store::from_env().shared_winners())
        .map_err(failed)
}

/// Stores a record for every card of its model, unless that has a winner, and says whether it did.
#[pyfunction]
pub fn take_in(py: Python, record: &str) -> PyResult<bool> {
    py.detach(|| Store::from_env().take_in(record))
        .map_err(failed)
}
