//! Runs the baseline and the candidates on each input, and judges what they leave.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tunewright_core::numerics::{Comparison, Element, Numerics, Tolerance, Tolerances};

use super::reference::{Expected, Input, Output, Reference};
use super::{Device, Span, Usage, Workspace};
use crate::engine::Fault;
use crate::store::{Failure, FailureKind};

/// Further runs on one input, which must all give the same bytes.
const REPEATS: usize = 2;

/// A few repeats see only part of the baseline's spread, and a candidate has its own on top.
const SPREAD_FACTOR: f64 = 4.0;

/// Generated data can be far worse conditioned than real data: a few sums cancel terms that dwarf
/// the rest of the output. So one element in this many may be off by [`OUTLIER_FACTOR`] tolerances.
const OUTLIER_RARITY: u64 = 10_000;
const OUTLIER_FACTOR: f64 = 4.0;

/// Launches a kernel on the workspace, and waits for it.
type Run<'a> = &'a mut dyn FnMut() -> Result<(), Fault>;

/// What outputs are held to.
#[derive(Clone, Debug, Default)]
pub struct Standard {
    /// The mode.
    pub numerics: Numerics,
    /// The user's tolerances.
    pub tolerances: Tolerances,
    /// Types that the kernel rounds to on the way, besides those of its arguments.
    pub working_types: Vec<Element>,
}

/// How well a candidate that passed agrees with the baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    /// Every byte, on every input.
    Identical,
    /// Within the tolerance; the text says what kept it from being identical.
    Close(String),
}

/// The first output that was rejected, kept to see whether the later ones agree with it.
#[derive(Debug)]
struct Dissent {
    input: Input,
    output: (u64, u64),
    copy: Span,
    agreeing: usize,
}

/// The baseline's outputs, and the judge of everyone else's.
#[derive(Debug)]
pub struct Checker {
    standard: Standard,
    baseline: Vec<Usage>,
    references: Vec<Reference>,
    unrepeatable: Option<String>,
    dissent: Option<Dissent>,
    checked: usize,
}

impl Checker {
    /// Runs the baseline, which uses its arguments as `usages` says, and keeps its outputs.
    pub fn new(
        standard: Standard,
        (workspace, device): (&mut Workspace, &mut dyn Device),
        usages: &[Usage],
        run: Run,
    ) -> Result<Self, Fault> {
        let mut checker = Self {
            standard,
            baseline: usages.to_vec(),
            references: Vec::new(),
            unrepeatable: None,
            dissent: None,
            checked: 0,
        };
        for &input in checker.inputs(workspace) {
            match checker.observe_baseline(workspace, device, input, run) {
                Ok(reference) => checker.references.extend(reference),
                // Generated data may be outside what the kernel is meant for.
                Err(Fault::Failed(_)) if input != Input::Given => {
                    workspace.overrun(device, usages)?;
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(checker)
    }

    /// How the baseline differs from itself between runs, if it does.
    pub fn unrepeatable(&self) -> Option<&str> {
        self.unrepeatable.as_deref()
    }

    /// How many candidates agree with each other but not with the baseline, if all that were
    /// compared do.
    pub fn united_dissent(&self) -> Option<usize> {
        let agreeing = self.dissent.as_ref()?.agreeing;
        (agreeing >= 2 && agreeing == self.checked).then_some(agreeing)
    }

    /// Runs a candidate on every input, and fails it if its outputs are not the baseline's.
    pub fn check(
        &mut self,
        (workspace, device): (&mut Workspace, &mut dyn Device),
        usages: &[Usage],
        run: Run,
    ) -> Result<Match, Fault> {
        workspace.watch(device, usages)?;
        let verdict = self.judge(workspace, device, usages, run);
        if let Err(Fault::Stopped | Fault::Broken(_)) = verdict {
            return verdict;
        }
        // Also after a failure, so that the next candidate finds the guards whole.
        match workspace.overrun(device, usages)? {
            Some(overrun) => Err(Failure::new(FailureKind::Crash, overrun).into()),
            None => verdict,
        }
    }

    fn inputs(&self, workspace: &Workspace) -> &'static [Input] {
        match self.standard.numerics {
            Numerics::Unchecked => &[Input::Given],
            Numerics::Close | Numerics::Exact => workspace.inputs(&self.baseline),
        }
    }

    fn outputs(&self, workspace: &Workspace, usages: &[Usage]) -> Vec<Output> {
        let both: Vec<Usage> = usages
            .iter()
            .zip(&self.baseline)
            .map(|(a, b)| a.and(*b))
            .collect();
        match self.standard.numerics {
            Numerics::Unchecked => Vec::new(),
            Numerics::Close | Numerics::Exact => workspace.outputs(&both),
        }
    }

    /// `None` if the input gives mostly NaN, and so could hide any error.
    fn observe_baseline(
        &mut self,
        workspace: &mut Workspace,
        device: &mut dyn Device,
        input: Input,
        run: Run,
    ) -> Result<Option<Reference>, Fault> {
        let outputs = self.outputs(workspace, &self.baseline);
        workspace.watch(device, &self.baseline)?;
        workspace.load(device, input, &self.baseline, &self.baseline)?;
        run()?;
        if let Some(overrun) = workspace.overrun(device, &self.baseline)? {
            return Err(Failure::new(FailureKind::Crash, overrun).into());
        }
        let mut expected = HashMap::new();
        for output in &outputs {
            let (kept, found) = keep(device, output)?;
            if input != Input::Given && 2 * found.nans > output.count() - found.poisoned {
                return Ok(None);
            }
            expected.insert(output.id(), kept);
        }
        for _ in 0..if outputs.is_empty() { 0 } else { REPEATS } {
            workspace.load(device, input, &self.baseline, &self.baseline)?;
            run()?;
            for output in &outputs {
                let Some(kept) = expected.get_mut(&output.id()) else {
                    continue;
                };
                let found = device.compare(
                    output.span,
                    kept.copy.address,
                    &output.element,
                    Tolerance::default(),
                )?;
                if found.differing > 0 {
                    kept.spread = kept.spread.max(found.largest);
                    let how = found.describe(output.count(), true);
                    self.unrepeatable =
                        Some(format!("{} changes from run to run {how}", output.name));
                }
            }
        }
        Ok(Some(Reference { input, expected }))
    }

    fn judge(
        &mut self,
        workspace: &mut Workspace,
        device: &mut dyn Device,
        usages: &[Usage],
        run: Run,
    ) -> Result<Match, Fault> {
        let outputs = self.outputs(workspace, usages);
        let steered = workspace.would_be_steered(&self.baseline, usages);
        let mut inexact = steered.then(|| {
            "its addresses depend on floats, so it cannot be tried on generated inputs".to_owned()
        });
        let mut last = (Input::Given, Vec::new());
        for number in 0..if steered { 1 } else { self.references.len() } {
            let input = self.references[number].input;
            workspace.load(device, input, &self.baseline, usages)?;
            // What the baseline does not write must end as it began.
            for output in &outputs {
                if let Entry::Vacant(place) = self.references[number].expected.entry(output.id()) {
                    place.insert(keep(device, output)?.0);
                }
            }
            run()?;
            self.checked += usize::from(number == 0);
            last = (input, Vec::new());
            for output in &outputs {
                let found = self.compare(workspace, device, number, output)?;
                if found.differing > 0 && inexact.is_none() {
                    inexact = Some(difference(output, input, &found, true));
                }
                last.1.push(found.digest);
            }
        }
        if self.unrepeatable.is_none() && !outputs.is_empty() {
            for _ in 0..REPEATS {
                workspace.load(device, last.0, &self.baseline, usages)?;
                run()?;
                for (output, digest) in outputs.iter().zip(&last.1) {
                    if survey(device, output)?.digest != *digest {
                        let reason = format!(
                            "{} changes from run to run, and the baseline's does not",
                            output.name
                        );
                        return Err(Failure::new(FailureKind::UnrepeatableOutput, reason).into());
                    }
                }
            }
        }
        Ok(inexact.map_or(Match::Identical, Match::Close))
    }

    /// Fails the candidate if `output` is beyond the tolerance.
    fn compare(
        &mut self,
        workspace: &Workspace,
        device: &mut dyn Device,
        reference: usize,
        output: &Output,
    ) -> Result<Comparison, Fault> {
        let Reference { input, expected } = &self.references[reference];
        let (input, expected) = (*input, expected[&output.id()]);
        let spread = Some(SPREAD_FACTOR * expected.spread).filter(|spread| spread.is_finite());
        let mut tolerance = self
            .standard
            .tolerances
            .for_output(self.rtol(workspace, output), expected.scale);
        tolerance.atol += spread.unwrap_or(0.0);
        let passes = |found: &Comparison| {
            let spreads = output.element.float.is_none()
                && spread.is_some_and(|s| s > 0.0 && found.largest <= s);
            found.beyond == 0 || spreads
        };
        let found = device.compare(
            output.span,
            expected.copy.address,
            &output.element,
            tolerance,
        )?;
        if passes(&found) {
            return Ok(found);
        }
        let is_ours = input != Input::Given && self.standard.tolerances == Tolerances::default();
        if is_ours && found.beyond <= output.count() / OUTLIER_RARITY {
            let wide = Tolerance {
                rtol: OUTLIER_FACTOR * tolerance.rtol,
                atol: OUTLIER_FACTOR * tolerance.atol,
            };
            let copy = expected.copy.address;
            if passes(&device.compare(output.span, copy, &output.element, wide)?) {
                return Ok(found);
            }
        }
        match &mut self.dissent {
            Some(dissent) if (dissent.input, dissent.output) == (input, output.id()) => {
                let among = device.compare(
                    output.span,
                    dissent.copy.address,
                    &output.element,
                    tolerance,
                )?;
                dissent.agreeing += usize::from(passes(&among));
            }
            None if workspace.roomy => {
                let copy = keep(device, output)?.0.copy;
                self.dissent = Some(Dissent {
                    input,
                    output: output.id(),
                    copy,
                    agreeing: 1,
                });
            }
            Some(_) | None => {}
        }
        let reason = difference(output, input, &found, false);
        Err(Failure::new(FailureKind::WrongOutput, reason).into())
    }

    /// An output is only as precise as the narrowest type that it was computed through. 8-bit
    /// types do not count for others, since they hold inputs and never sums.
    fn rtol(&self, workspace: &Workspace, output: &Output) -> f64 {
        let arguments = workspace.arguments.iter().map(|argument| &argument.element);
        let others = arguments
            .chain(&self.standard.working_types)
            .filter(|element| element.bytes > 1);
        let floats = others
            .chain([&output.element])
            .filter_map(|element| element.float);
        floats.map(|float| float.rtol).fold(0.0, f64::max)
    }
}

fn survey(device: &mut dyn Device, output: &Output) -> Result<Comparison, Fault> {
    device.compare(
        output.span,
        output.span.address,
        &output.element,
        Tolerance::default(),
    )
}

/// Copies what `output` holds now, and says what that is.
fn keep(device: &mut dyn Device, output: &Output) -> Result<(Expected, Comparison), Fault> {
    let found = survey(device, output)?;
    let copy = device.allocate(output.span.length)?;
    device.copy(copy.address, output.span)?;
    Ok((
        Expected {
            copy,
            scale: found.scale(),
            spread: 0.0,
        },
        found,
    ))
}

fn difference(output: &Output, input: Input, found: &Comparison, exact: bool) -> String {
    let how = found.describe(output.count(), exact);
    format!(
        "on {}, {} differs from the baseline's {how}",
        input.describe(),
        output.name
    )
}
