//! Finds a candidate that has cached what it made of an earlier call's input.

use std::sync::Arc;

use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault, blame};

use super::Outputs;
use crate::stage::Stage;
use crate::workspace::ReadOnly;
use crate::{Kernel, KernelBackend};

/// Each costs a run, and an object may have thousands. The largest are those worth caching.
const MAX_INPUTS: usize = 32;

/// How many times smaller another form of an array can be: a bit for each float32.
const MAX_PACKING: u64 = 32;

/// A right candidate may round a nudge away in fewer elements than this.
const MIN_CHANGED: u64 = 16;

impl<B: KernelBackend> Outputs<B> {
    /// Fails `winner` if it misses a nudge of one array that shows in the baseline's outputs.
    pub fn check_dependence(
        &mut self,
        stage: &mut Stage<B>,
        winner: &Kernel<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        let outputs = self.outputs(stage, &self.usages);
        let are_steady = !outputs.is_empty() && outputs.iter().all(|it| !it.usage.unordered);
        // One that keeps nothing has every right to skip an input that it can work out.
        if !(are_steady && stage.builder.backend.has_kept_arrays()?) {
            return Ok(());
        }
        let all = stage.workspace.read_only(&self.usages);
        let (mut inputs, mut opaque): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.is_free);
        opaque.extend(inputs.drain(MAX_INPUTS.min(inputs.len())..));
        // It is a generated one if the caller's values would hide a fault, as zeros do.
        let number = self.observations.len() - 1;
        let subject = &mut self.subject(stage, Some(winner.ready()?));
        let first = self.examine(stage, number, subject, context)?;
        let (mut used, mut unused) = (Vec::new(), Vec::new());
        for input in inputs {
            subject.nudged = Some(input.span);
            match blame(self.rerun(stage, (number, &first), subject, context))? {
                Ok(changed) if changed.is_empty() => unused.push(input),
                _ => used.push(input),
            }
        }
        // The call may have the same weights twice, in a form for each config.
        let may_be_packed = |input: &ReadOnly| {
            (opaque.iter()).any(|other| other.span.length * MAX_PACKING >= input.span.length)
        };
        for input in unused.into_iter().filter(|input| !may_be_packed(input)) {
            if self.changed_by(stage, (number, input), context)? >= MIN_CHANGED {
                for other in used {
                    if self.changed_by(stage, (number, other), context)? == 0 {
                        return Ok(());
                    }
                }
                return Err(independent_of(&input.name));
            }
        }
        Ok(())
    }

    /// How many elements of the baseline's outputs a nudge of `input` changes.
    fn changed_by(
        &mut self,
        stage: &mut Stage<B>,
        (number, input): (usize, &ReadOnly),
        context: &Context,
    ) -> Result<u64, Fault> {
        let baseline = Arc::clone(&self.baseline);
        let mut subject = self.subject(stage, Some(baseline.ready()?));
        subject.nudged = Some(input.span);
        if blame(self.run(stage, number, &subject, context))?.is_err() {
            return Ok(0);
        }
        let (observation, mut changed) = (&self.observations[number], 0);
        for output in self.outputs(stage, &self.usages) {
            let found = observation.compare_exactly(&mut *stage.device, &output)?;
            changed += found.differing;
        }
        Ok(changed)
    }
}

fn independent_of(name: &str) -> Fault {
    let why = format!(
        "its result does not depend on `{name}`, and the baseline's does, so it may have cached an \
         earlier call's"
    );
    Failure::new(FailureKind::WrongOutput, why).into()
}
