//! Measuring on several machines at once, and deciding on one.

use tunewright_core::Path;
use tunewright_core::measure::Race;

use super::run::{Halt, Run, blame, finite};
use super::{Bench, Builder, Context, Fault};
use crate::store::{Failure, Key, Trial};

/// The benches of several machines. Each gives its values scaled, so that all have the same
/// baseline. The job's own bench is that of the primary machine.
pub trait WorkerPool<Built>: Sync {
    /// How many candidates can be measured at once.
    fn size(&self) -> usize;

    /// Scales the baseline to `score`, which is what an earlier run found for it.
    fn set_unit(&self, score: f64);

    /// Runs `work` on the next bench to be free, and again on another if that one is lost. Gives
    /// the name of the machine.
    fn lend(&self, work: &mut BenchTask<Built>, context: &Context) -> Result<String, Fault>;

    /// As [`Bench::sample`], with the round shared out among the machines.
    fn share_out(
        &self,
        round: &[&Built],
        context: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault>;

    /// It changes when a machine is lost.
    fn primary(&self) -> Primary;

    /// Whether all have the same model of device, and the very same baseline.
    fn is_uniform(&self) -> bool;
}

/// Something to do on a bench.
pub type BenchTask<'w, Built> = dyn FnMut(&mut dyn Bench<Built>) -> Result<(), Fault> + 'w;

/// The machine on which the finalists meet.
#[derive(Clone, Debug, PartialEq)]
pub struct Primary {
    /// As the trials have it.
    pub name: String,
    /// What its own values are multiplied by.
    pub scale: f64,
    /// What a winner of its is stored under.
    pub key: Key,
}

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn primary(&self) -> Option<Primary> {
        self.pool.map(WorkerPool::primary)
    }

    /// With an exact metric, measures the best on the primary until the best have all been.
    pub(super) fn measure_finalists_on_primary(&mut self, baseline: &Path) -> Result<(), Halt> {
        while let Some(path) = self.remote_finalist(baseline) {
            let Some(built) = self.take_build(&path)? else {
                continue;
            };
            let values = blame(self.bench.sample(&[&built], &self.context))?;
            let value = values.and_then(|mut values| values.pop().unwrap_or(Ok(f64::NAN)));
            let value = value.and_then(finite);
            let trial = Trial {
                samples: Vec::from_iter(value.clone().ok()),
                failure: value.err(),
                machine: self.primary().map(|primary| primary.name),
                ..self.history.get(&path).cloned().unwrap_or_default()
            };
            self.history.add(&path, trial);
            self.journal(&path);
            self.nominate(path, Some(built));
        }
        Ok(())
    }

    fn remote_finalist(&self, baseline: &Path) -> Option<Path> {
        let (pool, history) = (self.pool?, &self.history);
        let places = if pool.is_uniform() {
            1
        } else {
            Race::FINALISTS
        };
        let primary = Some(pool.primary().name);
        let finalists = history.better_than(baseline).into_iter().take(places);
        let is_remote = |path: &&Path| {
            history
                .get(path)
                .is_some_and(|trial| trial.machine != primary)
        };
        finalists.into_iter().find(is_remote).cloned()
    }
}
