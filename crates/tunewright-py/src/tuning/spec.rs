//! What Triton's and Inductor's front ends both say of a tuning, and the job that follows from it.

use std::time::Duration;

use pyo3::prelude::*;
use tunewright_core::numerics::Tolerances;
use tunewright_core::{Budget, Space};
use tunewright_cuda::Identity;
use tunewright_engine::host::{DeviceKey, key_on};
use tunewright_engine::store::{Fields, Key, Store, digest};
use tunewright_engine::{Job, Metric, Query};
use tunewright_kernel::CheckSettings;

use crate::error::value_error;

/// A dict, of which `Settings.spec` gives a part.
#[derive(Default, serde::Deserialize)]
pub struct TuningSpec {
    name: String,
    source: Vec<String>,
    versions: Fields,
    input: Fields,
    /// A GPU that is reached through torch.
    pub gpu: Option<Identity>,
    pub numerics: String,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    pub strategy: String,
    trials: Option<usize>,
    time: Option<f64>,
}

impl TuningSpec {
    pub fn check_settings(&self) -> PyResult<CheckSettings> {
        let (rtol, atol) = (self.rtol, self.atol);
        Ok(CheckSettings {
            numerics: self.numerics.parse().map_err(value_error)?,
            tolerances: Tolerances { rtol, atol },
            ..CheckSettings::default()
        })
    }

    /// `numerics` is how the front end spells its checks in a key.
    pub fn job<'a>(
        &self,
        (space, store, gpu): (&'a Space, Store, Option<&Identity>),
        numerics: String,
        metric: Metric,
    ) -> PyResult<Job<'a>> {
        DeviceKey::from_env().map_err(value_error)?;
        let key = Key {
            source: digest(&self.source),
            numerics,
            input: self.input.clone(),
            ..key_on(&self.name, gpu, self.versions.clone())
        };
        let mut job = Job::new(Query::new(key, space, store), metric);
        let (trials, time) = (self.trials, duration(self.time));
        job.plan.strategy = self.strategy.parse().map_err(value_error)?;
        job.plan.budget = Budget { trials, time };
        job.plan.resumes_time = true;
        Ok(job)
    }
}

/// A time too long to count is no limit.
pub fn duration(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?).ok()
}
