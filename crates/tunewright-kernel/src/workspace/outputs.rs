//! The stretches of a workspace that are compared after a run.

use tunewright_core::check::{Layout, Usage};
use tunewright_core::numerics::Element;

use super::{Input, Region, Workspace};
use crate::{Argument, Span};

/// A stretch of a region that is compared as one array.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    /// For messages.
    pub name: String,
    pub span: Span,
    pub element: Element,
    pub usage: Usage,
    /// The positions of the arguments through which it is written.
    pub members: Vec<usize>,
    /// Where each of those lies in it.
    pub layouts: Vec<Layout>,
    region: usize,
}

impl Output {
    pub fn count(&self) -> u64 {
        self.span.length / self.element.bytes as u64
    }
}

impl Region {
    /// Where `member` is while candidates run.
    pub(super) fn place_of(&self, member: &Argument) -> Span {
        let offset = member.span.address - self.group.span.address;
        member.span.at(self.work.address + offset)
    }
}

impl Workspace {
    /// What there is to compare after kernels with `usages` have run.
    pub fn outputs(&self, usages: &[Usage]) -> Vec<Output> {
        let mut outputs = Vec::new();
        for (number, region) in self.regions.iter().enumerate() {
            let is_output =
                |&member: &usize| usages[member].written && !self.arguments[member].ignored;
            let written = Vec::from_iter(region.group.members.iter().copied().filter(is_output));
            if let Some(element) = self.plain_element(region) {
                let layout = |&m: &usize| self.arguments[m].layout(region.group.span.address);
                outputs.extend((!written.is_empty()).then(|| Output {
                    name: self.name_of(region, usages),
                    span: region.work,
                    element,
                    usage: region.group.usage(usages),
                    layouts: written.iter().map(layout).collect(),
                    members: written,
                    region: number,
                }));
                continue;
            }
            outputs.extend(written.into_iter().map(|member| {
                let argument = &self.arguments[member];
                Output {
                    name: format!("`{}`", argument.name),
                    span: region.place_of(argument),
                    element: argument.element,
                    usage: usages[member],
                    members: vec![member],
                    layouts: vec![argument.layout(argument.span.address)],
                    region: number,
                }
            }));
        }
        outputs
    }

    /// The bits that `output` is filled with before each run on `input`, if it is.
    pub fn poison_of(&self, output: &Output, input: Input, baseline: &[Usage]) -> Option<u64> {
        let byte = self.poison(&self.regions[output.region], input, baseline)?;
        Some(u64::from_le_bytes([byte; 8]) & output.element.poison())
    }

    /// Where the caller's contents of `output` are kept, if they are.
    pub fn original_of(&self, output: &Output) -> Option<u64> {
        let region = &self.regions[output.region];
        Some(region.original()?.address + (output.span.address - region.work.address))
    }

    /// Whether `output` holds what was computed, and does not only describe the others.
    pub fn is_result(&self, output: &Output) -> bool {
        !(output.members.iter()).all(|&member| self.arguments[member].is_digest)
    }

    /// Whether the kernel counts on finding zeros in `output`.
    pub fn is_zeroed(&self, output: &Output) -> bool {
        (output.members.iter()).any(|&member| self.arguments[member].zeroed)
    }

    /// The least precision among the call's floats. 8-bit types do not count, since they hold
    /// inputs and never sums.
    pub fn narrowest_precision(&self) -> u32 {
        let wide = self.arguments.iter().filter(|a| a.element.bytes > 1);
        let floats = wide.filter_map(|argument| argument.element.float);
        let least = floats.map(|float| float.mantissa_bits).min();
        least.unwrap_or(f32::MANTISSA_DIGITS - 1)
    }
}
