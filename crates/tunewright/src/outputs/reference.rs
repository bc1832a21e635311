//! The inputs that candidates are checked on, and what the baseline made of each.

use std::collections::HashMap;

use tunewright_core::numerics::{Element, mix};

use super::workspace::{Region, Workspace};
use super::{Device, Span, Usage};
use crate::engine::Fault;

/// Every bit set: NaN in the float types, and a value that no kernel computes by accident.
const POISON: u8 = 0xff;

/// Integers get this on one input instead, since -1 is a result that kernels do write.
const INTEGER_POISON: u8 = 0xa5;

/// What the arguments hold when a kernel starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    /// The caller's data.
    Given,
    /// The caller's floats with random mantissas: as well conditioned as the real data, and sure
    /// to need rounding.
    Perturbed,
    /// Random floats of both signs.
    Random,
}

impl Input {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Given => "the call's input",
            Self::Perturbed | Self::Random => "a generated input",
        }
    }
}

/// A stretch of a region that is compared as one array.
#[derive(Clone, Debug)]
pub(super) struct Output {
    pub name: String,
    pub span: Span,
    pub element: Element,
}

/// What the baseline left in one output.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expected {
    pub copy: Span,
    /// The size of its values.
    pub scale: f64,
    /// The most that it differed from itself between runs.
    pub spread: f64,
}

#[derive(Debug)]
pub(super) struct Reference {
    pub input: Input,
    /// By the address and length of the output.
    pub expected: HashMap<(u64, u64), Expected>,
}

impl Output {
    pub fn id(&self) -> (u64, u64) {
        (self.span.address, self.span.length)
    }

    pub fn count(&self) -> u64 {
        self.span.length / self.element.bytes as u64
    }
}

impl Workspace {
    /// The type of a region's elements, if the whole of it can be treated as one ordinary array.
    fn plain_element(&self, region: &Region) -> Option<Element> {
        let mut members = region.group.members.iter().map(|&m| &self.arguments[m]);
        let element = members.clone().next()?.element;
        let aligned = region.work.address.is_multiple_of(element.bytes as u64);
        (aligned && members.all(|member| member.element == element && !member.ignored))
            .then_some(element)
    }

    /// As [`Workspace::plain_element`], for a copy whose contents are free to be replaced.
    fn replaceable(&self, region: &Region) -> Option<Element> {
        let zeroed = region
            .group
            .members
            .iter()
            .any(|&m| self.arguments[m].zeroed);
        self.plain_element(region)
            .filter(|_| region.group.copied && !zeroed)
    }

    fn generated(&self, region: &Region, baseline: &[Usage]) -> Option<Element> {
        let usage = region.group.usage(baseline);
        let free = |element: &Element| element.float.is_some() && usage.read && !usage.steers;
        self.replaceable(region).filter(free)
    }

    /// The inputs to check on.
    pub(super) fn inputs(&self, baseline: &[Usage]) -> &'static [Input] {
        let any = |test: &dyn Fn(&Region) -> bool| self.roomy && self.regions.iter().any(test);
        if any(&|region| self.generated(region, baseline).is_some()) {
            &[Input::Given, Input::Perturbed, Input::Random]
        } else if any(&|region| !region.group.usage(baseline).read) {
            &[Input::Given, Input::Random]
        } else {
            &[Input::Given]
        }
    }

    /// Whether generated data would reach an address or a loop bound of a kernel with `usages`.
    pub(super) fn would_be_steered(&self, baseline: &[Usage], usages: &[Usage]) -> bool {
        let steered = |region: &Region| {
            region.group.usage(usages).steers && self.generated(region, baseline).is_some()
        };
        self.regions.iter().any(steered)
    }

    /// Sets the memory up for a kernel with `usages`. The baseline's usage decides what it holds,
    /// so that it is the same for every candidate.
    pub(super) fn load(
        &mut self,
        device: &mut dyn Device,
        input: Input,
        baseline: &[Usage],
        usages: &[Usage],
    ) -> Result<(), Fault> {
        self.reset(device, usages)?;
        for (number, region) in (0..).zip(&self.regions) {
            let usage = region.group.usage(baseline);
            if let Some(element) = self
                .replaceable(region)
                .filter(|_| usage.written && !usage.read)
            {
                let other = input == Input::Random && element.float.is_none();
                device.fill(region.work, if other { INTEGER_POISON } else { POISON })?;
            } else if let Some(element) = self
                .generated(region, baseline)
                .filter(|_| input != Input::Given)
            {
                let seed = mix(input as u64, number);
                device.generate(region.work, &element, seed, input == Input::Perturbed)?;
            }
        }
        Ok(())
    }

    /// What there is to compare after kernels with `usages` have run.
    pub(super) fn outputs(&self, usages: &[Usage]) -> Vec<Output> {
        let mut outputs = Vec::new();
        for region in &self.regions {
            if !region.group.usage(usages).written {
                continue;
            }
            let mut add = |name, span, element| {
                outputs.push(Output {
                    name,
                    span,
                    element,
                })
            };
            if let Some(element) = self.plain_element(region) {
                add(self.name_of(region, usages), region.work, element);
                continue;
            }
            for &member in &region.group.members {
                let argument = &self.arguments[member];
                if usages[member].written && !argument.ignored {
                    let address =
                        region.work.address + (argument.span.address - region.group.span.address);
                    add(
                        format!("`{}`", argument.name),
                        Span {
                            address,
                            ..argument.span
                        },
                        argument.element,
                    );
                }
            }
        }
        outputs
    }
}
