//! Finds a candidate whose outputs do not depend on an input, as when it has cached what it made of
//! an earlier call's.

use std::sync::Arc;

use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault, blame};

use super::Outputs;
use super::comparing::{Change, Compared, Subject};
use crate::stage::Stage;
use crate::workspace::ReadOnly;
use crate::{Kernel, KernelBackend};

/// The observation of the caller's values. Generated ones have shown such a fault already.
const GIVEN: usize = 0;

/// Each costs a run, and an object may have thousands. The largest are those worth caching.
const MAX_INPUTS: usize = 32;

/// How many times smaller another form of an array can be: a bit for each float32.
const MAX_PACKING: u64 = 32;

impl<B: KernelBackend> Outputs<B> {
    /// Fails `winner` if it misses a change of one array of floats that the baseline needs.
    pub fn check_dependence(
        &mut self,
        stage: &mut Stage<B>,
        winner: &Kernel<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        let all = stage.workspace.read_only(&self.usages);
        let (mut inputs, mut opaque): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.is_free);
        opaque.extend(inputs.drain(MAX_INPUTS.min(inputs.len())..));
        let subject = &mut self.subject(stage, Some(winner.ready()?));
        if inputs.is_empty() || self.outputs(stage, &self.usages).is_empty() {
            return Ok(());
        }
        let first = self.examine(stage, GIVEN, subject, context)?;
        let (mut used, mut unused) = (Vec::new(), Vec::new());
        for input in inputs {
            match self.notices(stage, (subject, &first), input, context)? {
                true => used.push(input),
                false => unused.push(input),
            }
        }
        // The call may have the same weights twice, in a form for each config.
        let has_twin = |input: &ReadOnly| {
            (opaque.iter()).any(|other| other.span.length * MAX_PACKING >= input.span.length)
        };
        for input in unused.into_iter().filter(|input| !has_twin(input)) {
            if self.baseline_needs(stage, input, context)? {
                for other in used {
                    if !self.baseline_needs(stage, other, context)? {
                        return Ok(());
                    }
                }
                return Err(independent_of(&input.name));
            }
        }
        Ok(())
    }

    /// Whether `subject` gives other bytes than its `first` ones once `input` has changed.
    fn notices(
        &mut self,
        stage: &mut Stage<B>,
        (subject, first): (&mut Subject<B>, &[Compared]),
        input: &ReadOnly,
        context: &Context,
    ) -> Result<bool, Fault> {
        // A nudge is the safer, but rounding may hide it.
        for change in [Change::Nudged(input.span), Change::Rotated(input.span)] {
            subject.change = Some(change);
            let changed = blame(self.rerun(stage, (GIVEN, first), subject, context))?;
            if !changed.is_ok_and(|outputs| outputs.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether moving the rows of `input` changes the baseline's outputs by more than rounding.
    fn baseline_needs(
        &mut self,
        stage: &mut Stage<B>,
        input: &ReadOnly,
        context: &Context,
    ) -> Result<bool, Fault> {
        let baseline = Arc::clone(&self.baseline);
        let mut subject = self.subject(stage, Some(baseline.ready()?));
        subject.change = Some(Change::Rotated(input.span));
        let compared = blame(self.examine(stage, GIVEN, &subject, context))?;
        Ok(compared.is_ok_and(|outputs| !outputs.iter().all(Compared::passes)))
    }
}

fn independent_of(name: &str) -> Fault {
    let why = format!(
        "its result does not depend on `{name}`, and the baseline's does, so it may have cached an \
         earlier call's; if that argument never changes, put it in `ignore`"
    );
    Failure::new(FailureKind::WrongOutput, why).into()
}
