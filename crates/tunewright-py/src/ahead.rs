//! `tunewright.tune_ahead`: shares shapes out among the workers of all GPUs.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tunewright_cuda::{Identity, own_contexts};
use tunewright_engine::Context;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::Store;
use tunewright_program::machines::{BatchCommand, Machine, Machines, Transport};

use crate::exit::interruptibly;

/// Each node has its own Python, which its worker names.
const PROCESS: &str = r#"exec "$_TUNEWRIGHT_PYTHON" -m tunewright._ahead.process "$@""#;

fn failed(error: impl ToString) -> PyErr {
    PyRuntimeError::new_err(error.to_string())
}

/// Gives how many new winners were stored, and a line for each GPU that was of no use.
#[pyfunction]
pub fn tune_ahead(
    py: Python,
    work: (PathBuf, Vec<String>),
    variables: Vec<(String, Option<String>)>,
    ray: Option<String>,
) -> PyResult<(usize, Vec<String>)> {
    let python: String = py.import("sys")?.getattr("executable")?.extract()?;
    let (name, route) = match ray {
        Some(address) => (
            "ray",
            Transport::Ray {
                address,
                builds: false,
            },
        ),
        None => (
            "GPU",
            Transport::Command(
                [&python, "-m", "tunewright", "worker"]
                    .map(str::to_owned)
                    .into(),
            ),
        ),
    };
    let machines = Machines {
        // The process looks for other users itself, after each shape.
        list: vec![Machine {
            name: name.to_owned(),
            route,
            gpus: None,
            ignore_busy: true,
        }],
        tell: |line| drop(writeln!(std::io::stderr(), "{line}")),
        ..Machines::default()
    };
    let command = BatchCommand {
        words: ["sh", "-c", PROCESS, "sh"].map(str::to_owned).into(),
        variables,
        input: &work.0,
        items: work.1,
    };
    let (store, taken) = (Store::from_env(), Mutex::new(Vec::new()));
    let take =
        |records: Vec<String>| lock(&taken).extend(records.iter().map(|it| store.take_in(it)));
    let ended = interruptibly(py, |stop| {
        command.run(&machines, &take, &Context::new(Some(stop)))
    })?;
    if !ended.failures.is_empty() {
        let lines = [ended.failures, ended.absences].concat().join("\n");
        return Err(failed(format!("not every shape was tuned\n{lines}")));
    }
    let stored = lock(&taken)
        .drain(..)
        .map(|new| new.map(usize::from))
        .sum::<Result<usize, _>>();
    Ok((stored.map_err(failed)?, ended.absences))
}

/// Each visible GPU's model and UUID, and how many contexts this process and its helper have there.
#[pyfunction]
pub fn gpus(py: Python) -> PyResult<Vec<(String, String, usize)>> {
    let described = |gpu: Identity| (gpu.model, gpu.uuid.clone(), own_contexts(&gpu.uuid));
    let all = py.detach(Identity::any).map_err(failed)?;
    Ok(all.into_iter().map(described).collect())
}

/// Who still uses a GPU after so many seconds, besides this process, its helper and `known` others.
#[pyfunction]
pub fn other_use(py: Python, uuid: &str, known: usize, seconds: u64) -> Option<String> {
    let (own, patience) = (known + own_contexts(uuid), Duration::from_secs(seconds));
    py.detach(|| tunewright_cuda::other_use_after(uuid, own, patience, &|| false))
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
