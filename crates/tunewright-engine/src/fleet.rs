//! Measuring on several machines at once, and deciding on one.

use tunewright_core::Path;
use tunewright_core::measure::Race;

use super::run::{Halt, Run, blame, finite};
use super::{Bench, Builder, Context, Fault};
use crate::store::{Failure, Key, Trial};

/// The benches of several machines. Each gives its values scaled, so that all have the same
/// baseline. The job's own bench is that of the home machine.
pub trait Fleet<Built>: Sync {
    /// How many candidates can be measured at once.
    fn size(&self) -> usize;

    /// Scales the baseline to `score`, which is what an earlier run found for it.
    fn set_unit(&self, score: f64);

    /// Runs `work` on the next bench to be free, and again on another if that one is lost. Gives
    /// the name of the machine.
    fn lend(&self, work: &mut Work<Built>, context: &Context) -> Result<String, Fault>;

    /// As [`Bench::sample`], with the round shared out among the machines.
    fn share_out(
        &self,
        round: &[&Built],
        context: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault>;

    /// It changes when a machine is lost.
    fn home(&self) -> Home;

    /// Whether all have the same model of device, and the very same baseline.
    fn is_uniform(&self) -> bool;
}

/// Something to do on a bench.
pub type Work<'w, Built> = dyn FnMut(&mut dyn Bench<Built>) -> Result<(), Fault> + 'w;

/// The machine on which the finalists meet.
#[derive(Clone, Debug, PartialEq)]
pub struct Home {
    /// As the trials have it.
    pub name: String,
    /// What its own values are multiplied by.
    pub scale: f64,
    /// What a winner of its is stored under.
    pub key: Key,
}

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn home(&self) -> Option<Home> {
        self.fleet.map(Fleet::home)
    }

    /// With an exact metric, measures the best at home until the best have all been.
    pub(super) fn bring_finalists_home(&mut self, baseline: &Path) -> Result<(), Halt> {
        while let Some(path) = self.finalist_abroad(baseline) {
            let Some(built) = self.take_build(&path)? else {
                continue;
            };
            let values = blame(self.bench.sample(&[&built], &self.context))?;
            let value = values.and_then(|mut values| values.pop().unwrap_or(Ok(f64::NAN)));
            let value = value.and_then(finite);
            let trial = Trial {
                samples: Vec::from_iter(value.clone().ok()),
                failure: value.err(),
                machine: self.home().map(|home| home.name),
                ..self.ledger.get(&path).cloned().unwrap_or_default()
            };
            self.ledger.add(&path, trial);
            self.journal(&path);
            self.nominate(path, Some(built));
        }
        Ok(())
    }

    fn finalist_abroad(&self, baseline: &Path) -> Option<Path> {
        let (fleet, ledger) = (self.fleet?, &self.ledger);
        let places = if fleet.is_uniform() {
            1
        } else {
            Race::FINALISTS
        };
        let home = Some(fleet.home().name);
        let finalists = ledger.better_than(baseline).into_iter().take(places);
        let is_abroad = |path: &&Path| ledger.get(path).is_some_and(|trial| trial.machine != home);
        finalists.into_iter().find(is_abroad).cloned()
    }
}
