//! A compiler that tunes itself by running its own command line as the candidates.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use tunewright::client::Tuning;
use tunewright_engine::Event;

use super::found::{Found, raised};
use crate::error::value_error;
use crate::exit::interruptibly;
use crate::tuning::duration;

/// The arguments of `tunewright.client.tune`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct OwnCommandOptions {
    name: String,
    command: Vec<OsString>,
    inputs: Vec<PathBuf>,
    outputs: Vec<PathBuf>,
    estimate: Option<(Vec<String>, String)>,
    shortlist: Option<usize>,
    run: Option<Vec<String>>,
    metric: Option<(Vec<String>, String)>,
    check: Option<String>,
    timeout: Option<f64>,
    strategy: String,
    trials: Option<usize>,
    time: Option<f64>,
    seed: u64,
    jobs: Option<usize>,
    retune: bool,
    mode: String,
}

/// Calls `set` for each of `values`.
fn with<T>(
    tuning: Tuning,
    values: impl IntoIterator<Item = T>,
    set: impl Fn(Tuning, T) -> Tuning,
) -> Tuning {
    values.into_iter().fold(tuning, set)
}

impl OwnCommandOptions {
    fn tuning(self) -> PyResult<Tuning> {
        let mut tuning = Tuning::new(self.name)
            .command(self.command)
            .strategy(self.strategy.parse().map_err(value_error)?)
            .mode(self.mode.parse().map_err(value_error)?)
            .seed(self.seed)
            .retune(self.retune);
        tuning = with(tuning, self.inputs, Tuning::input);
        tuning = with(tuning, self.outputs, Tuning::output);
        tuning = with(tuning, self.estimate, |t, (at, key)| t.estimate(at, key));
        tuning = with(tuning, self.shortlist, Tuning::shortlist);
        tuning = with(tuning, self.run, Tuning::run);
        tuning = with(tuning, self.metric, |t, (at, key)| t.metric(at, key));
        tuning = with(tuning, self.check, Tuning::check);
        tuning = with(tuning, duration(self.timeout), Tuning::timeout);
        tuning = with(tuning, self.trials, Tuning::trials);
        tuning = with(tuning, duration(self.time), Tuning::time);
        Ok(with(tuning, self.jobs, Tuning::jobs))
    }
}

/// Gives `None` where [`Tuning::start`] does. A search that fails raises `RuntimeError`.
#[pyfunction]
pub fn tune_own_command(py: Python, request: OwnCommandOptions) -> PyResult<Option<Found>> {
    let tuning = request.tuning()?;
    let search = |interrupted: &_| tuning.start_with(None, Some(interrupted), &mut |_: Event| {});
    let tuned = interruptibly(py, search)?.map_err(raised)?;
    Ok(tuned.map(|tuned| Found {
        finding: tuned.finding().clone(),
        trials: tuned.trials(),
    }))
}
