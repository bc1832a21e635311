//! A search among invented configs, within the process's allowance.

use std::sync::Mutex;
use std::time::Instant;

use tunewright_engine::mutex::lock;
use tunewright_engine::{Builder, Candidate, Clock, Context, Fault, Mode, TuneError};

use super::{Served, Server};
use crate::{Allowance, KernelBackend};

impl<B: KernelBackend> Server<'_, '_, B> {
    pub(super) fn explore(&mut self, allowance: &Mutex<Allowance>) -> Result<Served, TuneError> {
        let clock = self.job.clock;
        let now = || clock.map_or_else(Instant::now, Clock::now);
        let began = now();
        let served = self.set_budget(allowance).and_then(|()| {
            // Nothing is stored then, so a later process takes it up.
            if self.job.plan.budget.time.is_none() {
                self.mode = Mode::Frozen;
            }
            self.job.plan.tries_earlier_winners = true;
            self.run_engine()
        });
        lock(allowance).spend(now() - began);
        served
    }

    fn set_budget(&mut self, allowance: &Mutex<Allowance>) -> Result<(), TuneError> {
        if self.job.plan.budget.time.is_some() || lock(allowance).is_spent() {
            return Ok(());
        }
        let (space, context) = (self.job.query.space, &Context::new(self.job.interrupt));
        let seed = Candidate::at(space, space.paths().next().unwrap_or_default());
        let built = self.bench.builder.build(&seed, context);
        let saving = match built.and_then(|built| self.bench.possible_saving(&built, context)) {
            Err(Fault::Failed(failure)) => {
                let choice = Box::new(seed.choice);
                return Err(TuneError::Baseline { choice, failure });
            }
            saving => saving?,
        };
        self.job.plan.budget.time = lock(allowance).grant(saving);
        Ok(())
    }
}
