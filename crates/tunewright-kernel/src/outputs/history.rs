//! Finds a candidate that passes on what another left in memory that we cannot see, such as a
//! buffer that a function keeps between calls.

use std::sync::Arc;

use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault, blame};

use super::Outputs;
use super::comparing::{Compared, Subject};
use super::probing::Probes;
use crate::stage::Stage;
use crate::workspace::{Input, Output};
use crate::{Kernel, KernelBackend};

/// Configs that are alike run the same code, and so share their buffers.
const MAX_NEIGHBOURS: usize = 8;

/// A nudge that changes less than this share of an output may miss the part that is left unwritten.
const MIN_CHANGED: f64 = 0.9;

/// A smaller output is a total, in which the nudges of a few terms are lost.
const MIN_ELEMENTS: u64 = 8;

fn stale() -> Fault {
    let why = "its result depends on what ran before it, so it may leave part of a buffer unwritten \
               that is kept between calls";
    Failure::new(FailureKind::WrongOutput, why).into()
}

/// What the other candidates run on.
#[derive(Clone, Copy)]
enum Other<'p> {
    Nudged(&'p Probes<'p>),
    /// Rounding hides no change of this kind, but the values may no longer fit each other.
    Rotated,
}

impl<B: KernelBackend> Outputs<B> {
    /// Fails `winner` if its bytes change once others have run on another input.
    pub fn check_history(
        &mut self,
        stage: &mut Stage<B>,
        winner: &Kernel<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        if self.outputs(stage, &self.usages).is_empty() {
            return Ok(());
        }
        let baseline = Arc::clone(&self.baseline);
        let mut carried = stage.workspace.carriable(&mut *stage.device)?;
        // If the baseline depends on what an ignored argument holds, that is no workspace.
        if !carried.is_empty()
            && blame(self.hold_after(stage, &baseline, (&[], &carried), context))?.is_err()
        {
            carried.clear();
        }
        self.hold_after(stage, winner, (&self.neighbours(winner), &carried), context)
    }

    /// Holds `kernel` to its own bytes after runs of `others` and of the baseline. The `carried`
    /// regions go from each of those runs to the next.
    fn hold_after(
        &mut self,
        stage: &mut Stage<B>,
        kernel: &Kernel<B>,
        (others, carried): (&[Arc<Kernel<B>>], &[usize]),
        context: &Context,
    ) -> Result<(), Fault> {
        // It is a generated one if the caller's values would hide a fault, as zeros do.
        let number = self.observations.len() - 1;
        let subject = &self.subject(stage, Some(kernel.ready()?));
        let (outputs, baseline) = (self.outputs(stage, &self.usages), self.baseline.clone());
        let probes = Probes::new(stage, &self.usages, &outputs, false);
        let first = self.examine(stage, number, subject, context)?;
        // It has passed on this input before.
        if !first.iter().all(Compared::passes) {
            return Err(stale());
        }
        stage.workspace.carry(carried);
        // Says whether the input was different enough.
        let mut hold = |stage: &mut Stage<B>, input: Other| {
            for other in others {
                self.run_other(stage, other, (number, input), context)?;
            }
            // Between two slices, the program's own call would put the answer back.
            stage.in_slice(|stage| {
                let is_enough = self.run_other(stage, &baseline, (number, input), context)?
                    && self.would_show(stage, number, &outputs)?;
                self.hold_again(stage, (number, &first), subject, context)?;
                Ok(is_enough)
            })
        };
        let held = match probes.has_inputs() {
            true => hold(stage, Other::Nudged(&probes)),
            false => Ok(false),
        };
        // A result that varies is held to a tolerance, and measuring that runs the baseline anew.
        let rounds = 1 + usize::from(first.iter().any(|each| each.output.usage.unordered));
        let held = held.and_then(|is_enough| match is_enough {
            true => Ok(()),
            false => (0..rounds).try_for_each(|_| hold(stage, Other::Rotated).map(drop)),
        });
        stage.workspace.carry(&[]);
        held
    }

    /// Runs `subject` once more, and fails it unless it gives its `first` outputs.
    fn hold_again(
        &mut self,
        stage: &mut Stage<B>,
        (number, first): (usize, &[Compared]),
        subject: &Subject<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        let changed = self.rerun(stage, (number, first), subject, context)?;
        if changed.is_empty() {
            return Ok(());
        }
        // Only what may vary is compared, since that can run the baseline and so hide the fault.
        let is_close = changed.iter().all(|output| output.usage.unordered)
            && (self.compare_all(stage, number, subject, context)?.iter()).all(Compared::passes);
        is_close.then_some(()).ok_or_else(stale)
    }

    /// Only what it leaves behind matters, so it may fail. Says whether it worked.
    fn run_other(
        &mut self,
        stage: &mut Stage<B>,
        other: &Kernel<B>,
        (number, input): (usize, Other),
        context: &Context,
    ) -> Result<bool, Fault> {
        match input {
            Other::Nudged(probes) => {
                self.nudges += 1;
                // Each has a seed of its own, far from those of the probes.
                self.load_nudged(stage, (number, probes), (u64::MAX - self.nudges, None))?;
            }
            Other::Rotated => {
                let device = &mut *stage.device;
                (stage.workspace).load(device, Input::Given, &self.usages, &self.usages)?;
                stage.workspace.rotate(device, &self.usages)?;
            }
        }
        Ok(blame(stage.run(other.ready()?, context, |_| Ok(())))?.is_ok())
    }

    /// Whether the baseline's last run has shown its input to be so unlike that of observation
    /// `number` that any part of a kept buffer would show in `outputs`.
    fn would_show(
        &self,
        stage: &mut Stage<B>,
        number: usize,
        outputs: &[Output],
    ) -> Result<bool, Fault> {
        let observation = &self.observations[number];
        let is_array = |it: &&Output| it.count() >= MIN_ELEMENTS && stage.workspace.is_result(it);
        let arrays = Vec::from_iter(outputs.iter().filter(is_array));
        for output in &arrays {
            let found = observation.compare_exactly(&mut *stage.device, output)?;
            let changed = found.differing as f64 / output.count() as f64;
            if output.usage.unordered || changed < MIN_CHANGED {
                return Ok(false);
            }
        }
        Ok(!arrays.is_empty())
    }

    /// The other admitted candidates that are most like `winner`.
    fn neighbours(&self, winner: &Kernel<B>) -> Vec<Arc<Kernel<B>>> {
        let distance = |other: &Kernel<B>| {
            let values = winner.config.iter();
            (values.filter(|(name, value)| other.config.get(*name) != Some(value))).count()
        };
        let mut others = self.admitted.clone();
        others.retain(|other| other.config != winner.config);
        others.sort_by_key(|other| distance(other));
        others.truncate(MAX_NEIGHBOURS);
        others
    }
}
