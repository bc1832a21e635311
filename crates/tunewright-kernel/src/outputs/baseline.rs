//! What the baseline makes of each input, and whether it does so every time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tunewright_core::check::{Checker, REPEATS, Rejection};
use tunewright_core::numerics::Numerics;
use tunewright_engine::store::FailureKind;
use tunewright_engine::{Context, Fault};

use super::observation::{Expected, Observation};
use super::{CheckSettings, Outputs, verdict};
use crate::stage::Stage;
use crate::workspace::{Input, Output};
use crate::{Kernel, KernelBackend};

impl<B: KernelBackend> Outputs<B> {
    /// Runs `baseline`, which the stage has admitted, and keeps its outputs. It fails if it races.
    pub fn new(
        stage: &mut Stage<B>,
        baseline: &Arc<Kernel<B>>,
        settings: CheckSettings,
        context: &Context,
    ) -> Result<Self, Fault> {
        let mut outputs = Self {
            checker: Checker::default(),
            settings,
            usages: baseline.ready()?.description.usages.clone(),
            baseline: Arc::clone(baseline),
            admitted: Vec::new(),
            nudges: 0,
            observations: Vec::new(),
            varying: HashSet::new(),
            allowances: BTreeSet::new(),
            closest_call: 0.0,
        };
        let inputs = match settings.numerics {
            Numerics::Unchecked => vec![Input::Given],
            Numerics::Close | Numerics::Exact => stage.workspace.inputs(&outputs.usages),
        };
        // An interpreter takes seconds for a run, and these add the least to the others.
        let is_worth_it = |input: &Input| {
            !(settings.is_interpreted && matches!(input, Input::Perturbed | Input::Peaked(16..)))
        };
        for input in inputs.into_iter().filter(is_worth_it) {
            match outputs.observe(stage, input, context) {
                // The zeros had a meaning after all.
                Ok(None) | Err(Fault::Failed(_))
                    if input != Input::Given && stage.workspace.keep_blanks() =>
                {
                    return Self::new(stage, baseline, settings, context);
                }
                Ok(observation) => outputs.observations.extend(observation),
                // Generated data may be outside what the kernel is meant for.
                Err(Fault::Failed(failure))
                    if input != Input::Given && failure.kind != FailureKind::UnrepeatableOutput => {
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(outputs)
    }

    /// How many elements it left unwritten or NaN on the call's input.
    pub fn blanks(&self) -> u64 {
        let given = self.observations.iter().take(1);
        let summaries = given.flat_map(|given| given.expected.values().map(|e| e.summary));
        summaries.map(|found| found.poisoned + found.nans).sum()
    }

    /// Whether the baseline wrote nothing, or the same zeros or masks whatever its inputs held.
    pub fn is_idle(&self, stage: &mut Stage<B>) -> Result<bool, Fault> {
        let [given, generated @ ..] = &self.observations[..] else {
            return Ok(false);
        };
        let has_other_floats = !generated.is_empty() && stage.workspace.generates(&self.usages);
        let outputs = self.outputs(stage, &self.usages);
        for output in &outputs {
            for observation in &self.observations {
                let expected = observation.expected[&output.span];
                let digest = expected.summary.digest;
                let is_untouched = match (expected.poison, expected.start) {
                    (Some(_), _) => expected.summary.poisoned == output.count(),
                    (None, Some(start)) => {
                        let before = output.span.at(start);
                        stage.device.survey(before, &output.element, None)?.digest == digest
                    }
                    (None, None) => false,
                };
                let as_given = given.expected[&output.span].summary.digest == digest
                    && !given.array(output).has_values();
                if !(is_untouched || (as_given && has_other_floats)) {
                    return Ok(false);
                }
            }
        }
        Ok(!outputs.is_empty())
    }

    /// Whether every float that the baseline only read is zero, so that any config would pass.
    pub fn is_blind(&self, stage: &mut Stage<B>) -> Result<bool, Fault> {
        let [given] = &self.observations[..] else {
            return Ok(false);
        };
        let mut inputs = Vec::new();
        for output in self.outputs(stage, &self.usages) {
            let Expected { start, summary, .. } = given.expected[&output.span];
            if let Some(start) = start.filter(|_| output.element.float.is_some()) {
                let before = (stage.device).survey(output.span.at(start), &output.element, None)?;
                inputs.extend((before.digest == summary.digest).then_some(summary.ordinary));
            }
        }
        Ok(!inputs.is_empty() && inputs.iter().all(|&ordinary| ordinary == 0))
    }

    /// `None` if the input gives mostly NaN, and so could hide any error.
    fn observe(
        &mut self,
        stage: &mut Stage<B>,
        input: Input,
        context: &Context,
    ) -> Result<Option<Observation>, Fault> {
        let outputs = self.outputs(stage, &self.usages);
        (stage.workspace).load(&mut *stage.device, input, &self.usages, &self.usages)?;
        let workspace = &stage.workspace;
        let (mut poisons, mut starts) = (Vec::new(), Vec::new());
        let mut changing = Vec::new();
        for (place, output) in outputs.iter().enumerate() {
            let poison = workspace.poison_of(output, input, &self.usages);
            let is_updated = poison.is_none() && (output.usage.read || workspace.is_zeroed(output));
            poisons.push(poison);
            let original = workspace.original_of(output);
            starts.push(original.filter(|_| poison.is_some() || is_updated));
            changing.extend((is_updated && workspace.is_roomy).then_some(place));
        }
        // After the hooks, which may clear an output.
        stage.run(self.baseline.ready()?, context, |device| {
            changing.into_iter().try_for_each(|place| {
                starts[place] = Some(device.keep(outputs[place].span)?.address);
                Ok(())
            })
        })?;

        let mut observation = Observation {
            input,
            expected: HashMap::new(),
            probed: HashMap::new(),
        };
        for (output, (poison, start)) in outputs.iter().zip(poisons.into_iter().zip(starts)) {
            let summary = stage.device.survey(output.span, &output.element, poison)?;
            if input != Input::Given && 2 * summary.nans > output.count() - summary.poisoned {
                return Ok(None);
            }
            let expected = Expected {
                copy: stage.device.keep(output.span)?,
                summary,
                poison,
                start,
                spread: 0.0,
            };
            observation.expected.insert(output.span, expected);
        }
        let is_repeated = match input {
            Input::Given => !outputs.is_empty(),
            Input::Peaked(1..) => false,
            _ => !(outputs.is_empty() || self.settings.is_interpreted),
        };
        for _ in 0..usize::from(is_repeated) * REPEATS {
            (stage.workspace).load(&mut *stage.device, input, &self.usages, &self.usages)?;
            stage.run(self.baseline.ready()?, context, |_| Ok(()))?;
            for output in &outputs {
                if !self.take_repeat(stage, &mut observation, output)? {
                    return Ok(None);
                }
            }
        }
        Ok(Some(observation))
    }

    /// Takes in what a further run left in `output`, and says whether the input is of any use.
    fn take_repeat(
        &mut self,
        stage: &mut Stage<B>,
        observation: &mut Observation,
        output: &Output,
    ) -> Result<bool, Fault> {
        let found = observation.compare_exactly(&mut *stage.device, output)?;
        if found.differing == 0 {
            return Ok(true);
        }
        let how = found.describe(output.count(), true);
        let (array, arrays) = (observation.array(output), observation.arrays(output));
        let is_shuffled = self.is_shuffled(stage, (array, arrays), &found)?;
        if !(is_shuffled || output.usage.unordered || self.settings.baseline_may_vary) {
            let race = Rejection::Unrepeatable(format!(
                "{} changes from run to run {how}, with no atomic to explain that",
                output.name
            ));
            return Err(verdict::race(stage, output, race));
        }
        let size = if is_shuffled { 0.0 } else { found.largest };
        // Sums that overflow in one order and not in another.
        if size.is_infinite() && observation.input != Input::Given {
            return Ok(false);
        }
        self.varying.extend((!is_shuffled).then_some(output.span));
        (self.checker).baseline_changed(self.settings.numerics, &output.name, (&how, size));
        if let Some(expected) = observation.expected.get_mut(&output.span) {
            expected.spread = expected.spread.max(size);
        }
        Ok(true)
    }
}
