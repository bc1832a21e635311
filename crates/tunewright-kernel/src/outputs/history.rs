//! Finds a candidate that passes on what another left in memory that we cannot see, such as a
//! buffer that a function keeps between calls.

use std::sync::Arc;

use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault, blame};

use super::Outputs;
use super::probing::Probes;
use crate::stage::Stage;
use crate::{Kernel, KernelBackend};

/// Configs that are alike run the same code, and so share their buffers.
const MAX_NEIGHBOURS: usize = 8;

const STALE: &str = "its result depends on what ran before it, so it may leave part of a buffer \
                     unwritten that is kept between calls";

impl<B: KernelBackend> Outputs<B> {
    /// Fails `winner` if its bytes change once others have run on a slightly different input.
    pub fn check_history(
        &mut self,
        stage: &mut Stage<B>,
        winner: &Kernel<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        let subject = &self.subject(stage, Some(winner.ready()?));
        let outputs = self.outputs(stage, &self.usages);
        let probes = Probes::new(stage, &self.usages, &outputs, false);
        if outputs.is_empty() || !probes.has_inputs() {
            return Ok(());
        }
        let first = self.examine(stage, 0, subject, context)?;
        for other in self.neighbours(winner) {
            self.nudges += 1;
            // Each has a seed of its own, far from those of the probes.
            self.load_nudged(stage, (0, &probes), (u64::MAX - self.nudges, None))?;
            // Only what it leaves behind matters.
            let _failed = blame(stage.run(other.ready()?, context, |_| Ok(())))?;
        }
        match self.hold_to_first(stage, (0, &first), subject, context) {
            Err(Fault::Failed(failure)) if failure.kind == FailureKind::UnrepeatableOutput => {
                Err(Failure::new(FailureKind::WrongOutput, STALE).into())
            }
            held => held,
        }
    }

    /// The baseline, and the other admitted candidates that are most like `winner`.
    fn neighbours(&self, winner: &Kernel<B>) -> Vec<Arc<Kernel<B>>> {
        let distance = |other: &Kernel<B>| {
            let values = winner.config.iter();
            (values.filter(|(name, value)| other.config.get(*name) != Some(value))).count()
        };
        let mut others = self.admitted.clone();
        others.retain(|other| other.config != winner.config);
        others.sort_by_key(|other| distance(other));
        others.truncate(MAX_NEIGHBOURS);
        others.push(Arc::clone(&self.baseline));
        others
    }
}
