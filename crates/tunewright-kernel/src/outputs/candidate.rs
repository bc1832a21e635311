//! Holds a candidate to the baseline, to itself and to a reference.

use std::sync::atomic::Ordering::Relaxed;

use itertools::chain;
use tunewright_core::check::{REPEATS, Repeat, Usage};
use tunewright_core::numerics::Numerics;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault};

use super::comparing::{Compared, Subject};
use super::{Outputs, verdict};
use crate::KernelBackend;
use crate::builder::Ready;
use crate::stage::Stage;
use crate::workspace::{Input, Output};

impl<B: KernelBackend> Outputs<B> {
    /// Runs a candidate on every input, and fails it if its outputs are not the baseline's.
    pub fn check(
        &mut self,
        stage: &mut Stage<B>,
        candidate: &Ready<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        let usages = &candidate.description.usages;
        let mut pairs = usages.iter().zip(&self.usages);
        if self.settings.is_exploring && pairs.any(|(its, own)| its.goes_beyond(own)) {
            let why = "it has writes or atomics that the listed config lacks";
            return Err(Failure::new(FailureKind::WrongOutput, why).into());
        }
        let subject = &self.subject(stage, Some(candidate));
        let is_steered = stage.workspace.would_be_steered(&self.usages, usages);
        let has_fixed_addresses = candidate.description.hidden.is_none()
            && !candidate.description.is_opaque
            && !usages.iter().any(|usage| usage.steers);
        let mut runs: Vec<Vec<Compared>> = Vec::new();
        let inputs = if is_steered {
            1
        } else {
            self.observations.len()
        };
        for number in 0..inputs {
            let examined = self.examine(stage, number, subject, context);
            candidate.is_trusted.store(false, Relaxed);
            let input = self.observations[number].input;
            runs.push(examined.map_err(|fault| match fault {
                Fault::Failed(mut failure) if input != Input::Given => {
                    failure.reason = format!("on {}, {}", input.describe(), failure.reason);
                    failure.into()
                }
                fault => fault,
            })?);
            let is_right = runs.iter().flatten().all(Compared::passes);
            candidate
                .is_trusted
                .store(is_right && has_fixed_addresses, Relaxed);
            if !is_right && self.settings.is_exploring
                || self.remedy(stage, usages, &runs)?.is_none()
            {
                break;
            }
        }
        verdict::settle_inconclusive(&mut runs);
        if let Err(rejection) = self.verdict(&runs) {
            let mut failure = Failure::from(rejection);
            if failure.kind == FailureKind::WrongOutput && !self.settings.is_exploring {
                failure.remedy = self.remedy(stage, usages, &runs)?.map(Box::new);
            }
            return Err(failure.into());
        }
        if let Some(first) = runs.last().filter(|outputs| !outputs.is_empty()) {
            self.hold_to_first(stage, (runs.len() - 1, first), subject, context)?;
        }
        if is_steered && self.settings.numerics == Numerics::Exact {
            let why = "its addresses depend on floats, so it cannot be tried on generated inputs";
            return Err(Failure::new(FailureKind::OtherRounding, why).into());
        }
        runs.iter().flatten().for_each(|each| self.note(each));
        Ok(())
    }

    /// Runs a candidate again on the input of its `first` outputs.
    fn hold_to_first(
        &mut self,
        stage: &mut Stage<B>,
        (number, first): (usize, &[Compared]),
        subject: &Subject<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        for _ in 0..REPEATS {
            let changed = self.rerun(stage, (number, first), subject, context)?;
            if changed.is_empty() {
                continue;
            }
            let again = self.compare_all(stage, number, subject, context)?;
            for (again, first) in again.iter().zip(first) {
                let repeat = Repeat {
                    agreement: again.agreement(),
                    is_as_first: again.found.digest == first.found.digest,
                    may_vary: again.output.usage.unordered || again.output.usage.from_counter,
                };
                let verdict = self.checker.verdict_on_repeat(&again.output.name, repeat);
                verdict.map_err(|race| verdict::race(stage, &again.output, race))?;
            }
        }
        Ok(())
    }

    /// Fails the baseline unless it gives what the user's function does.
    pub fn hold_to_reference(
        &mut self,
        stage: &mut Stage<B>,
        context: &Context,
    ) -> Result<(), Fault> {
        let reference = self.subject(stage, None);
        for number in 0..self.observations.len() {
            let input = self.observations[number].input;
            let compared = match self.examine(stage, number, &reference, context) {
                // Generated data may be outside what the function is meant for.
                Err(Fault::Failed(_)) if input != Input::Given => continue,
                Err(Fault::Failed(Failure { reason, .. })) => {
                    return Err(Fault::Broken(format!("`reference` failed: {reason}")));
                }
                compared => compared?,
            };
            if compared.is_empty() {
                let why = "`reference` gave no argument that the kernel writes";
                return Err(Fault::Broken(why.to_owned()));
            }
            if let Some(wrong) = compared.iter().find(|each| !each.passes()) {
                let (input, name, how) = (input.describe(), &wrong.output.name, wrong.how());
                let reason = format!("on {input}, {name} differs from the reference's {how}");
                return Err(Failure::new(FailureKind::WrongOutput, reason).into());
            }
        }
        Ok(())
    }

    /// What there is to compare after a run with `usages`, as the two together use it.
    pub(super) fn outputs(&self, stage: &Stage<B>, usages: &[Usage]) -> Vec<Output> {
        if self.settings.numerics == Numerics::Unchecked {
            return Vec::new();
        }
        let mut outputs = stage.workspace.outputs(&self.beside(stage, usages));
        for output in &mut outputs {
            output.usage.unordered |= self.varying.contains(&output.span);
        }
        outputs
    }

    pub(super) fn beside(&self, stage: &Stage<B>, usages: &[Usage]) -> Vec<Usage> {
        let narrowest = stage.workspace.narrowest_precision();
        let beside = |(own, other): (&Usage, &Usage)| match self.settings.is_exploring {
            true => *own,
            false => own.beside(*other, narrowest),
        };
        self.usages.iter().zip(usages).map(beside).collect()
    }

    /// For the record.
    pub fn notes(&self) -> Vec<String> {
        let varies = self.checker.unrepeatable();
        let varies = varies.map(|how| format!("the baseline does not repeat itself: {how}"));
        let percent = 100.0 * self.closest_call;
        let closest = (percent > 0.0).then(|| {
            format!("the mean error of an admitted config was at most {percent:.1}% of the limit")
        });
        chain!(varies, self.allowances.iter().cloned(), closest).collect()
    }
}
