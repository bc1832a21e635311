//! Measuring on several machines at once, and deciding on one.

use super::{Bench, Context, Fault};
use crate::store::{Failure, Key};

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
