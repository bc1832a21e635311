//! One run of a candidate, and how each of its outputs stands to the baseline's.

use std::collections::hash_map::Entry;

use tunewright_core::check::{Agreement, OutputArray, PartialSums, Rule, Totals, Usage};
use tunewright_core::numerics::{Arrays, Comparison, Tolerances};
use tunewright_engine::{Context, Fault};

use super::Outputs;
use super::observation::{Expected, Sensitivity};
use super::probing::Probes;
use crate::builder::Ready;
use crate::stage::Stage;
use crate::workspace::{Input, Output};
use crate::{DeviceArrays, KernelBackend, KernelDevice, Span};

/// A larger array is no buffer of partial sums or of routed tokens, and is not brought to the host.
const MAX_HOST_ELEMENTS: u64 = 1 << 27;

/// What writes the outputs.
pub(super) struct Subject<'k, B: KernelBackend> {
    /// `None` for the user's function.
    kernel: Option<&'k Ready<B>>,
    usages: Vec<Usage>,
    /// What there is to compare after it has run.
    outputs: Vec<Output>,
    /// An array of floats that is nudged before it runs.
    pub nudged: Option<Span>,
}

/// How an output stands to the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Identical,
    /// Within the rule.
    Rounded,
    /// The same values in other places.
    Shuffled,
    Split(Totals),
    Wrong,
}

pub(super) struct Compared {
    pub output: Output,
    pub input: Input,
    pub rule: Rule,
    pub arrays: DeviceArrays,
    pub found: Comparison,
    pub standing: Standing,
}

impl Compared {
    pub fn passes(&self) -> bool {
        !matches!(
            self.standing,
            Standing::Wrong | Standing::Split(Totals::Differ)
        )
    }

    pub fn how(&self) -> String {
        self.found.describe(self.output.count(), self.passes())
    }

    pub fn agreement(&self) -> Agreement {
        match self.standing {
            Standing::Identical => Agreement::Identical,
            _ if self.passes() => Agreement::Close(self.how()),
            _ => Agreement::Different(self.how()),
        }
    }
}

impl<B: KernelBackend> Outputs<B> {
    /// `kernel`, or else the user's function.
    pub(super) fn subject<'k>(
        &self,
        stage: &Stage<B>,
        kernel: Option<&'k Ready<B>>,
    ) -> Subject<'k, B> {
        // The function may round to any of the call's types, at any step.
        let narrowest = Some(stage.workspace.narrowest_precision());
        let of_reference = |usage: &Usage| Usage {
            read_precision: narrowest,
            working_precision: narrowest,
            ..*usage
        };
        let usages = match kernel {
            Some(kernel) => kernel.description.usages.clone(),
            None => self.usages.iter().map(of_reference).collect(),
        };
        Subject {
            kernel,
            outputs: self.outputs(stage, &usages),
            usages,
            nudged: None,
        }
    }

    /// Runs `subject` on the input of observation `number`, and compares what it wrote.
    pub(super) fn examine(
        &mut self,
        stage: &mut Stage<B>,
        number: usize,
        subject: &Subject<B>,
        context: &Context,
    ) -> Result<Vec<Compared>, Fault> {
        let written = self.run(stage, number, subject, context)?;
        let mut compared = self.compare_all(stage, number, subject, context)?;
        compared.retain(|each| each.output.members.iter().any(|m| written.contains(m)));
        Ok(compared)
    }

    /// Runs `subject` again, and gives those of its `first` outputs whose bytes have changed.
    pub(super) fn rerun<'c>(
        &mut self,
        stage: &mut Stage<B>,
        (number, first): (usize, &'c [Compared]),
        subject: &Subject<B>,
        context: &Context,
    ) -> Result<Vec<&'c Output>, Fault> {
        self.run(stage, number, subject, context)?;
        let mut changed = Vec::new();
        for Compared { output, found, .. } in first {
            let now = stage.device.survey(output.span, &output.element, None)?;
            changed.extend((now.digest != found.digest).then_some(output));
        }
        Ok(changed)
    }

    /// Gives the positions of the arguments that it is to be checked by.
    pub(super) fn run(
        &mut self,
        stage: &mut Stage<B>,
        number: usize,
        subject: &Subject<B>,
        context: &Context,
    ) -> Result<Vec<usize>, Fault> {
        let (observation, device) = (&mut self.observations[number], &mut *stage.device);
        (stage.workspace).load(device, observation.input, &self.usages, &subject.usages)?;
        // What the baseline does not write must end as it began.
        for output in &subject.outputs {
            if let Entry::Vacant(place) = observation.expected.entry(output.span) {
                place.insert(Expected {
                    copy: device.keep(output.span)?,
                    summary: device.survey(output.span, &output.element, None)?,
                    poison: None,
                    start: None,
                    spread: 0.0,
                });
            }
        }
        if let Some(array) = subject.nudged {
            let probes = Probes::new(stage, &self.usages, &subject.outputs, false);
            probes.nudge(&mut *stage.device, 0, |_, input| input.span == array)?;
        }
        match subject.kernel {
            Some(kernel) => stage.run(kernel, context, |_| Ok(()))?,
            None => return stage.builder.backend.write_reference(),
        }
        Ok(Vec::from_iter(0..subject.usages.len()))
    }

    /// Compares what the last run of `subject` left. If that needs sensitivities that are not
    /// known yet, they are measured, and it runs again.
    pub(super) fn compare_all(
        &mut self,
        stage: &mut Stage<B>,
        number: usize,
        subject: &Subject<B>,
        context: &Context,
    ) -> Result<Vec<Compared>, Fault> {
        let (both, outputs) = (self.beside(stage, &subject.usages), &subject.outputs);
        let all = [false, true].map(|for_ties| Probes::new(stage, &both, outputs, for_ties));
        'run: loop {
            let mut compared = Vec::new();
            for output in outputs {
                let probes = &all[usize::from(output.usage.is_index(&output.element))];
                let known = self.observations[number].probed.get(&probes.probing);
                let sensitivity = known
                    .and_then(|known| known.sensitivities.get(&output.span))
                    .copied();
                let is_complete = known.is_some_and(|known| known.is_complete);
                let mut each = self.compare(stage, number, output, sensitivity)?;
                let is_measured = self.is_measured(output);
                if let Some(kernel) = subject.kernel
                    && !(each.passes() || self.settings.is_exploring)
                    && (sensitivity.is_some() || !is_measured)
                {
                    each.standing = self.as_partial_sums(stage, &each, kernel)?;
                }
                if !each.passes() && is_measured && !is_complete {
                    self.probe(stage, number, probes, context)?;
                    self.run(stage, number, subject, context)?;
                    continue 'run;
                }
                compared.push(each);
            }
            return Ok(compared);
        }
    }

    /// Whether its own sensitivity decides what `output` may differ by.
    fn is_measured(&self, Output { usage, element, .. }: &Output) -> bool {
        let is_fixed = element.float.is_some() && self.settings.tolerances != Tolerances::default();
        let is_exact = element.float.is_none() && self.settings.is_exploring;
        usage.follows_floats(element) && !(is_fixed || is_exact || usage.from_counter)
    }

    fn compare(
        &self,
        stage: &mut Stage<B>,
        number: usize,
        output: &Output,
        sensitivity: Option<Sensitivity>,
    ) -> Result<Compared, Fault> {
        let (observation, tolerances) = (&self.observations[number], self.settings.tolerances);
        let (array, mut arrays) = (observation.array(output), observation.arrays(output));
        let rule = match sensitivity.filter(|_| self.is_measured(output)) {
            Some(sensitivity) => {
                arrays.moves = Some(sensitivity.moves);
                Rule::measured(array, &sensitivity.noise)
            }
            None if tolerances == Tolerances::default() => Rule::equal(array),
            None => {
                let spread = observation.expected[&output.span].spread;
                let narrowest = stage.workspace.narrowest_precision();
                Rule::fixed(array, tolerances, narrowest, spread)
            }
        };
        let found = stage
            .device
            .compare(arrays, &output.element, &rule.limits)?;
        let standing = match found.differing {
            0 => Standing::Identical,
            _ if self.settings.is_exploring && !rule.admits_invented(&found) => Standing::Wrong,
            _ if rule.admits(&found) => Standing::Rounded,
            _ if self.is_shuffled(stage, (array, arrays), &found)? => Standing::Shuffled,
            _ => Standing::Wrong,
        };
        Ok(Compared {
            output: output.clone(),
            input: observation.input,
            rule,
            arrays,
            found,
            standing,
        })
    }

    /// Whether an atomic counter has put the baseline's values in other places.
    pub(super) fn is_shuffled(
        &self,
        stage: &mut Stage<B>,
        (array, arrays): (OutputArray, DeviceArrays),
        found: &Comparison,
    ) -> Result<bool, Fault> {
        if !array.usage.from_counter || found.multiset == array.baseline.multiset {
            return Ok(array.usage.from_counter);
        }
        if array.element.float.is_none() || array.count > MAX_HOST_ELEMENTS {
            return Ok(false);
        }
        let narrowest = stage.workspace.narrowest_precision();
        let rule = Rule::unmeasured(array, self.settings.tolerances, narrowest);
        on_host(&mut *stage.device, (arrays, &array), |arrays| {
            rule.admits_in_any_order(arrays)
        })
    }

    fn as_partial_sums(
        &self,
        stage: &mut Stage<B>,
        each: &Compared,
        kernel: &Ready<B>,
    ) -> Result<Standing, Fault> {
        let (array, baseline) = (&each.rule.array, &self.baseline.ready()?.description);
        let is_sum = array.usage.is_sum && array.count <= MAX_HOST_ELEMENTS;
        let grids = kernel.description.grid.zip(baseline.grid);
        let Some(grids) = grids.filter(|_| is_sum) else {
            return Ok(Standing::Wrong);
        };
        let mut arguments = stage.workspace.arguments.iter().zip(&self.usages);
        let is_indexed =
            arguments.any(|(a, used)| a.element.float.is_none() && used.read && used.steers);
        on_host(&mut *stage.device, (each.arrays, array), |arrays| {
            let sums = PartialSums {
                rule: &each.rule,
                found: &each.found,
                arrays,
                layouts: &each.output.layouts,
                is_indexed,
                grids: grids.into(),
                configs: [&kernel.config, &self.baseline.config],
            };
            Standing::Split(sums.verdict())
        })
    }
}

fn on_host<T>(
    device: &mut dyn KernelDevice,
    (arrays, array): (DeviceArrays, &OutputArray),
    work: impl FnOnce(Arrays) -> T,
) -> Result<T, Fault> {
    let start = arrays.start.filter(|_| array.poison.is_none());
    let start = start.map(|start| device.read(arrays.actual.at(start)));
    let moves = arrays
        .moves_span(&array.element)
        .map(|span| device.read(span));
    Ok(work(Arrays {
        actual: &device.read(arrays.actual)?,
        expected: &device.read(arrays.actual.at(arrays.expected))?,
        start: start.transpose()?.as_deref(),
        moves: moves.transpose()?.as_deref(),
    }))
}
