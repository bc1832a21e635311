//! Measures how far rounding can move each output, by running the baseline on nudged inputs.

use tunewright_core::check::{Noise, PROBES, REPEATS, Steps, TIE_PROBES, Usage};
use tunewright_core::numerics::{Limits, Moves, Nudge, Pattern, mix};
use tunewright_engine::{Context, Fault};

use super::Outputs;
use super::observation::{Observation, Probed, Probing, Sensitivity};
use crate::stage::Stage;
use crate::workspace::{Movable, Output};
use crate::{DeviceArrays, KernelBackend, KernelDevice};

/// The probes that some outputs need.
pub(super) struct Probes<'o> {
    pub probing: Probing,
    inputs: Vec<Movable>,
    are_all_inputs: bool,
    outputs: Vec<&'o Output>,
}

impl<'o> Probes<'o> {
    /// For those of `outputs` that are indices, or else for those that are not.
    pub fn new<B: KernelBackend>(
        stage: &Stage<B>,
        usages: &[Usage],
        outputs: &'o [Output],
        is_for_ties: bool,
    ) -> Self {
        let is_protected = stage.protection.has_helper();
        let (inputs, are_all_inputs) = stage.workspace.movable(usages, is_protected);
        let is_probed = |Output { usage, element, .. }: &&Output| {
            usage.follows_floats(element) && usage.is_index(element) == is_for_ties
        };
        let outputs: Vec<&Output> = outputs.iter().filter(is_probed).collect();
        let steps = Steps::new(
            &Vec::from_iter(inputs.iter().map(|input| (input.element, input.usage))),
            &Vec::from_iter(outputs.iter().map(|output| (output.element, output.usage))),
        );
        Self {
            probing: Probing {
                steps,
                is_for_ties,
                outputs: outputs.iter().map(|output| output.span).collect(),
            },
            inputs,
            are_all_inputs,
            outputs,
        }
    }

    pub fn has_inputs(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// Nudges the inputs that `is_chosen` picks, given the precision of each.
    pub fn nudge(
        &self,
        device: &mut dyn KernelDevice,
        seed: u64,
        is_chosen: impl Fn(u32, &Movable) -> bool,
    ) -> Result<(), Fault> {
        let steps = &self.probing.steps;
        for (place, input) in self.inputs.iter().enumerate() {
            if is_chosen(steps.inputs[place], input) {
                let mut nudge = Nudge {
                    moves_zeros: self.probing.is_for_ties,
                    ..steps.nudge(place, (&input.element, &input.usage))
                };
                // On a GPU, an assert on its range would end the program.
                nudge.keeps_whole |= input.is_kept && device.stream().is_some();
                let how = (Pattern::Nudged(nudge), mix(mix(seed, 0), place as u64));
                device.generate(input.span, &input.element, how)?;
            }
        }
        Ok(())
    }

    /// For each run, the precision of the inputs that it nudges: `None` for all of them, and one
    /// that no input has for a plain repeat. The first few are all that most candidates need.
    fn runs(&self) -> [Vec<Option<u32>>; 2] {
        let groups = Vec::from_iter(self.probing.steps.groups().into_iter().map(Some));
        if self.probing.is_for_ties {
            let count = usize::from(!groups.is_empty());
            return [PROBES, TIE_PROBES - PROBES].map(|runs| vec![None; count * runs]);
        }
        // What the order of atomics does must not be scaled down with a coarse nudge.
        let is_unordered = self.outputs.iter().any(|output| output.usage.unordered);
        let repeats = vec![Some(u32::MAX); usize::from(is_unordered) * REPEATS];
        let later = [groups.repeat(PROBES - 1), repeats].concat();
        [groups, later]
    }
}

impl<B: KernelBackend> Outputs<B> {
    /// Runs the next of `probes` on the input of observation `number`. It leaves the workspace changed.
    pub(super) fn probe(
        &mut self,
        stage: &mut Stage<B>,
        number: usize,
        probes: &Probes,
        context: &Context,
    ) -> Result<(), Fault> {
        let steps = &probes.probing.steps;
        let earlier = self.observations[number].probed.remove(&probes.probing);
        let observation = &self.observations[number];
        let mut all = Vec::new();
        for (place, output) in probes.outputs.iter().enumerate() {
            all.push(match &earlier {
                Some(earlier) => earlier.sensitivities[&output.span],
                None => unmoved(stage, observation, probes, place)?,
            });
        }
        let ([first, later], is_complete) = (probes.runs(), earlier.is_some());
        let (done, runs) = if is_complete {
            (first.len(), later)
        } else {
            (0, first)
        };
        for (run, group) in (done as u64..).zip(runs) {
            self.load_nudged(stage, (number, probes), (run, group))?;
            let ran = stage.run(self.baseline.ready()?, context, |device| {
                let mut kept = all.iter().zip(&probes.outputs);
                kept.try_for_each(|(each, output)| match each.moved_start {
                    Some(start) => device.copy(start.address, output.span),
                    None => Ok(()),
                })
            });
            if let Err(Fault::Failed(_)) = ran {
                all.iter_mut().for_each(|each| each.noise.is_partial = true);
                break;
            }
            ran?;
            for (place, (each, output)) in all.iter_mut().zip(&probes.outputs).enumerate() {
                let arrays = DeviceArrays {
                    moves: Some(each.moves),
                    ..observation.arrays(output)
                };
                let arrays = (arrays, each.moved_start.map(|start| start.address));
                let scale = group.map_or(1.0, |group| steps.scale(place, group));
                (each.noise).update(stage.device.add_moves(arrays, &output.element, scale)?);
            }
        }
        let probed = Probed {
            sensitivities: probes.probing.outputs.iter().copied().zip(all).collect(),
            is_complete,
        };
        (self.observations[number].probed).insert(probes.probing.clone(), probed);
        Ok(())
    }

    /// Loads the input of observation `number`, and nudges the floats of precision `group`, or all.
    pub(super) fn load_nudged(
        &self,
        stage: &mut Stage<B>,
        (number, probes): (usize, &Probes),
        (seed, group): (u64, Option<u32>),
    ) -> Result<(), Fault> {
        let (device, input) = (&mut *stage.device, self.observations[number].input);
        (stage.workspace).load(device, input, &self.usages, &self.usages)?;
        probes.nudge(device, seed, |precision, _| {
            group.is_none_or(|group| group == precision)
        })
    }
}

/// The sensitivity of the output at `place`, before any probe.
fn unmoved<B: KernelBackend>(
    stage: &mut Stage<B>,
    observation: &Observation,
    probes: &Probes,
    place: usize,
) -> Result<Sensitivity, Fault> {
    let (output, device) = (probes.outputs[place], &mut *stage.device);
    let expected = &observation.expected[&output.span];
    let moves = device.allocate(output.count() * Moves::BYTES as u64)?;
    device.fill(moves, 0)?;
    let start = expected.start.filter(|_| expected.poison.is_none());
    let is_nudged = probes.inputs.iter().any(|input| input.span == output.span);
    let moved_start = (start.is_some() && is_nudged).then(|| device.allocate(output.span.length));
    let mut change = None;
    if let Some(start) = start {
        // With a noise of 1, the ratios are the differences themselves.
        let limits = Limits {
            least_noise: 1.0,
            ..Limits::default()
        };
        let arrays = DeviceArrays::of(expected.copy, start);
        let found = device.compare(arrays, &output.element, &limits)?;
        change = (found.ratios > 0.0).then(|| found.ratios / found.differing as f64);
    }
    Ok(Sensitivity {
        moves: moves.address,
        moved_start: moved_start.transpose()?,
        noise: Noise {
            precision: probes.probing.steps.outputs[place],
            is_partial: !probes.are_all_inputs,
            change,
            ..Noise::default()
        },
    })
}
