//! The inputs that candidates are checked on.

use tunewright_core::check::{Layout, Usage};
use tunewright_core::numerics::{Element, Pattern, mix};
use tunewright_engine::Fault;

use super::{Region, Workspace};
use crate::{Argument, KernelDevice, Span, Values};

/// Every bit set: NaN in the float types, and a value that no kernel computes by accident.
const POISON: u8 = 0xff;

/// Integers get this on one input instead, since -1 is a result that kernels do write.
const INTEGER_POISON: u8 = 0xa5;

/// An argmax that drops a tenth is right nine times in ten, so it is tried on this many rows in all.
const MIN_PICKS: u64 = 64;

/// The inputs that are added for that go through at most this much memory.
const MAX_PICKED_BYTES: u64 = 512 << 20;

/// What the arguments hold when a kernel starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    /// The caller's data.
    Given,
    /// The caller's floats with random mantissas: as well conditioned as the real data, and sure
    /// to need rounding.
    Perturbed,
    /// Random floats, and zeros in what is updated in place, so that the output is the change.
    Cleared,
    /// Random floats whose largest seldom tie, by their number.
    Peaked(u64),
    /// Random floats of both signs.
    Random,
}

impl Input {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Given => "the call's input",
            _ => "a generated input",
        }
    }

    fn seed(self) -> u64 {
        match self {
            Self::Given | Self::Perturbed => 1,
            Self::Cleared => 2,
            Self::Random => 4,
            Self::Peaked(number) => 3 + 2 * number,
        }
    }
}

/// An array of floats that a kernel reads, and that may be nudged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Movable {
    pub span: Span,
    pub element: Element,
    pub usage: Usage,
    /// Its values may have a meaning, as a probability of 1 has.
    pub is_kept: bool,
}

impl Workspace {
    pub(super) fn members<'w>(
        &'w self,
        region: &'w Region,
    ) -> impl Iterator<Item = &'w Argument> + Clone {
        region.group.members.iter().map(|&m| &self.arguments[m])
    }

    /// The type of a region's elements, if the whole of it can be treated as one ordinary array.
    pub(super) fn plain_element(&self, region: &Region) -> Option<Element> {
        let mut members = self.members(region);
        let element = members.clone().next()?.element;
        let aligned = region.work.address.is_multiple_of(element.bytes as u64);
        (aligned && members.all(|member| member.element == element && !member.ignored))
            .then_some(element)
    }

    /// As [`Workspace::plain_element`], for a copy whose contents are free to be replaced.
    pub(super) fn replaceable(&self, region: &Region) -> Option<Element> {
        let zeroed = self.members(region).any(|member| member.zeroed);
        self.plain_element(region)
            .filter(|_| region.group.copied && !zeroed)
    }

    fn values(&self, region: &Region) -> Values {
        let values = self.members(region).map(|member| member.values);
        values.min().unwrap_or(Values::Given)
    }

    fn generated(&self, region: &Region, baseline: &[Usage]) -> Option<Element> {
        let usage = region.group.usage(baseline);
        let is_free = |e: &Element| region.is_blank || (e.float.is_some() && !usage.steers);
        let element = self.replaceable(region).filter(is_free);
        // Integers get random bytes.
        let element = element.and_then(|e| e.float.map(|_| e).or(Element::named("float8_e4m3fn")));
        element.filter(|_| usage.read && self.values(region) > Values::Given)
    }

    /// Integers, and floats that steer, may have a meaning that random values would break. But if
    /// they are all zeros, any config would pass on them. So then they are replaced, unless that
    /// could end in a fault and the kernel is not `is_protected`.
    pub fn find_blanks(
        &mut self,
        device: &mut dyn KernelDevice,
        baseline: &[Usage],
        is_protected: bool,
    ) -> Result<(), Fault> {
        for number in 0..self.regions.len() {
            let region = &self.regions[number];
            let usage = region.group.usage(baseline);
            let is_in_question = |element: &Element| match element.float {
                Some(_) => usage.steers && is_protected,
                None => !usage.steers,
            };
            let element = self.replaceable(region).filter(is_in_question);
            if let Some(element) = element.filter(|_| usage.read && !usage.written) {
                self.regions[number].is_blank = device.is_zeros(region.work, &element)?;
            }
        }
        Ok(())
    }

    /// The byte that a region is filled with before each run on `input`, if it is.
    pub(super) fn poison(&self, region: &Region, input: Input, baseline: &[Usage]) -> Option<u8> {
        let (usage, element) = (region.group.usage(baseline), self.replaceable(region)?);
        let is_other = input == Input::Random && element.float.is_none();
        (usage.written && !usage.read).then_some(if is_other { INTEGER_POISON } else { POISON })
    }

    /// The inputs to check on.
    pub fn inputs(&self, baseline: &[Usage]) -> Vec<Input> {
        let regions = || self.regions.iter().filter(|_| self.is_roomy);
        let generated = |is_in_place: bool| {
            let mut generated = regions().filter(|r| self.generated(r, baseline).is_some());
            generated.any(|region| region.group.usage(baseline).written == is_in_place)
        };
        let any = self.generates(baseline);
        let indices = self.outputs(baseline).into_iter();
        let indices = indices.filter(|output| any && output.usage.is_index(&output.element));
        let picks = indices.map(|output| output.layouts.iter().map(Layout::count).sum::<u64>());
        let affordable = (MAX_PICKED_BYTES / self.arena.length.max(1)).max(1);
        let peaked = picks
            .min()
            .map(|picks| MIN_PICKS.div_ceil(picks.max(1)).min(affordable));
        let has_other_poison = |r| self.poison(r, Input::Random, baseline) == Some(INTEGER_POISON);
        let inputs = [
            (Input::Given, true),
            (Input::Perturbed, any),
            (Input::Cleared, generated(false) && generated(true)),
            (Input::Random, any || regions().any(has_other_poison)),
        ];
        let wanted = inputs.into_iter().filter(|(_, is_wanted)| *is_wanted);
        let mut inputs = Vec::from_iter(wanted.map(|(input, _)| input));
        // The last input is the one that candidates are repeated on.
        let place = inputs.len() - 1;
        inputs.splice(place..place, (0..peaked.unwrap_or(0)).map(Input::Peaked));
        inputs
    }

    /// Whether any argument gets generated values.
    pub fn generates(&self, baseline: &[Usage]) -> bool {
        self.is_roomy
            && (self.regions.iter()).any(|region| self.generated(region, baseline).is_some())
    }

    /// Undoes [`Workspace::find_blanks`], and says whether that had found any.
    pub fn keep_blanks(&mut self) -> bool {
        let regions = self.regions.iter_mut();
        regions.fold(false, |any, region| {
            std::mem::take(&mut region.is_blank) | any
        })
    }

    /// Whether generated data would reach an address or a loop bound of a kernel with `usages`.
    pub fn would_be_steered(&self, baseline: &[Usage], usages: &[Usage]) -> bool {
        let steered = |region: &Region| {
            let is_new = region.group.usage(usages).steers && !region.group.usage(baseline).steers;
            is_new && self.generated(region, baseline).is_some()
        };
        self.regions.iter().any(steered)
    }

    /// The floats that may be nudged, and whether those are all that a kernel with `usages` reads.
    /// A nudge of floats that steer could end in a fault, so it needs `is_protected`.
    pub fn movable(&self, usages: &[Usage], is_protected: bool) -> (Vec<Movable>, bool) {
        let is_input = |member: &Argument| member.element.float.is_some() && !member.zeroed;
        let read = (self.regions.iter())
            .filter(|region| region.group.usage(usages).read && self.members(region).any(is_input));
        let movable = |region: &Region| {
            let usage = region.group.usage(usages);
            (is_protected || !usage.steers).then_some(Movable {
                span: region.work,
                element: self.replaceable(region)?,
                usage,
                is_kept: self.values(region) < Values::Any,
            })
        };
        let all: Vec<Option<Movable>> = read.map(movable).collect();
        let are_all = !all.is_empty() && all.iter().all(Option::is_some);
        (all.into_iter().flatten().collect(), are_all)
    }

    /// Sets the memory up for a kernel with `usages`. The baseline's usage decides what it holds,
    /// so that it is the same for every candidate.
    pub fn load(
        &mut self,
        device: &mut dyn KernelDevice,
        input: Input,
        baseline: &[Usage],
        usages: &[Usage],
    ) -> Result<(), Fault> {
        self.reset(device, usages)?;
        for (number, region) in (0..).zip(&self.regions) {
            if let Some(poison) = self.poison(region, input, baseline) {
                device.fill(region.work, poison)?;
            } else if let Some(element) = self.generated(region, baseline) {
                let pattern = match input {
                    Input::Given => continue,
                    Input::Cleared if region.group.usage(baseline).written => {
                        device.fill(region.work, 0)?;
                        continue;
                    }
                    _ if self.values(region) == Values::Fractions => {
                        device.fill(region.work, 0)?;
                        Pattern::Perturbed
                    }
                    Input::Perturbed => Pattern::Perturbed,
                    Input::Peaked(_) => Pattern::Peaked,
                    Input::Cleared | Input::Random => Pattern::Random,
                };
                device.generate(region.work, &element, (pattern, mix(input.seed(), number)))?;
            }
            // Only a key's first call finds them zeroed, and later calls are checked too.
            let zeroed = |member: &&Argument| member.zeroed && region.group.copied;
            for member in self.members(region).filter(zeroed) {
                if member.layout(0).count() * member.element.bytes as u64 == member.span.length {
                    device.fill(region.place_of(member), 0)?;
                }
            }
        }
        Ok(())
    }
}
