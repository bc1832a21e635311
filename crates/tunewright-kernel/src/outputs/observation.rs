//! What the baseline gave on one input, and how far rounding moves that.

use std::collections::HashMap;

use tunewright_core::check::{Noise, OutputArray, Rule, Steps};
use tunewright_core::numerics::Comparison;
use tunewright_engine::Fault;

use crate::workspace::{Input, Output};
use crate::{DeviceArrays, KernelDevice, Span};

/// What a set of probes is for. Candidates that round alike share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Probing {
    pub(super) steps: Steps,
    /// It finds the indices that are tied, and not how far numbers move.
    pub(super) is_for_ties: bool,
    pub(super) outputs: Vec<Span>,
}

/// One output's moves, and their summary.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sensitivity {
    pub moves: u64,
    pub noise: Noise,
    /// Room for what the output begins a probe with, if it is nudged itself.
    pub(super) moved_start: Option<Span>,
}

/// What the probes so far have shown.
pub(super) struct Probed {
    pub sensitivities: HashMap<Span, Sensitivity>,
    /// Further probes can only widen what is allowed, so they wait until a candidate fails.
    pub is_complete: bool,
}

/// What the baseline left in one output.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expected {
    pub copy: Span,
    pub summary: Comparison,
    pub poison: Option<u64>,
    /// What the output held before the run, or before it was poisoned.
    pub start: Option<u64>,
    /// The most that it differed from itself between runs.
    pub spread: f64,
}

/// The baseline's outputs on one input, by where they lie in the workspace.
pub(super) struct Observation {
    pub input: Input,
    pub expected: HashMap<Span, Expected>,
    /// Measured once a candidate's bytes differ.
    pub probed: HashMap<Probing, Probed>,
}

impl Observation {
    pub fn array(&self, output: &Output) -> OutputArray {
        let expected = &self.expected[&output.span];
        OutputArray {
            element: output.element,
            usage: output.usage,
            count: output.count(),
            viewed: output.layouts.iter().map(|layout| layout.count()).sum(),
            poison: expected.poison,
            baseline: expected.summary,
            is_generated: self.input != Input::Given,
        }
    }

    /// How the bytes that `output` holds now differ from the baseline's.
    pub fn compare_exactly(
        &self,
        device: &mut dyn KernelDevice,
        output: &Output,
    ) -> Result<Comparison, Fault> {
        let limits = Rule::equal(self.array(output)).limits;
        device.compare(self.arrays(output), &output.element, &limits)
    }

    /// What `output` holds now, beside what the baseline left there.
    pub fn arrays(&self, output: &Output) -> DeviceArrays {
        let expected = &self.expected[&output.span];
        DeviceArrays {
            start: expected.start,
            ..DeviceArrays::of(output.span, expected.copy.address)
        }
    }
}
