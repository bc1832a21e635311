//! What a candidate's outputs on all the inputs come to.

use tunewright_core::check::{Agreement, Rejection, Remedy, Totals, Usage};
use tunewright_engine::Fault;
use tunewright_engine::store::Failure;

use super::Outputs;
use super::comparing::{Compared, Standing};
use crate::KernelBackend;
use crate::stage::Stage;
use crate::workspace::Output;

/// Slots of zero count as partial sums only if some input has shown them to be. Likewise, zeros
/// are skipped rightly only if some input gives the output other values too.
pub(super) fn settle_inconclusive(runs: &mut [Vec<Compared>]) {
    let spans = |keep: &dyn Fn(&&Compared) -> bool| {
        Vec::from_iter(runs.iter().flatten().filter(keep).map(|c| c.output.span))
    };
    let is = |each: &Compared, totals| each.standing == Standing::Split(totals);
    let filled = spans(&|each| each.rule.array.has_values());
    let shown = spans(&|each| is(each, Totals::Agree));
    for each in runs.iter_mut().flatten() {
        let (span, skips) = (&each.output.span, each.found.over_zeros > 0);
        if (is(each, Totals::Inconclusive) && !shown.contains(span))
            || (skips && !filled.contains(span))
        {
            each.standing = Standing::Wrong;
        }
    }
}

/// What settings call `output`, if they can.
fn parameters<B>(stage: &Stage<B>, output: &Output) -> Option<Vec<String>> {
    let parameter = |&member: &usize| stage.workspace.arguments[member].parameter.clone();
    output.members.iter().map(parameter).collect()
}

/// The failure of a kernel whose `output` changes from run to run. The user may know that the race
/// does no harm.
pub(super) fn race<B>(stage: &Stage<B>, output: &Output, rejection: Rejection) -> Fault {
    let remedy = |names: Vec<String>| Remedy {
        ignore: names.into_iter().collect(),
        ..Remedy::default()
    };
    Fault::Failed(Failure {
        remedy: parameters(stage, output).map(remedy).map(Box::new),
        ..rejection.into()
    })
}

impl<B: KernelBackend> Outputs<B> {
    /// The verdict goes by the first of the worst outputs.
    pub(super) fn verdict(&mut self, runs: &[Vec<Compared>]) -> Result<(), Rejection> {
        let all = || runs.iter().flatten();
        let inexact = || all().find(|each| each.standing != Standing::Identical);
        let worst = all().find(|each| !each.passes()).or_else(inexact);
        let name = worst.map(|each| format!("on {}, {}", each.input.describe(), each.output.name));
        let agreement = worst.map_or(Agreement::Identical, Compared::agreement);
        (self.checker).verdict(self.settings.numerics, &name.unwrap_or_default(), agreement)
    }

    /// What would admit a candidate with `usages` on the inputs so far. `None` if it is just wrong.
    pub(super) fn remedy(
        &self,
        stage: &mut Stage<B>,
        usages: &[Usage],
        runs: &[Vec<Compared>],
    ) -> Result<Option<Remedy>, Fault> {
        let all = || runs.iter().flatten();
        let is_right =
            |one: &Compared| all().all(|c| c.output.span != one.output.span || c.passes());
        let has_right_outputs =
            all().any(|it| stage.workspace.is_result(&it.output) && is_right(it));
        let mut remedy = Remedy::default();
        for each in all().filter(|each| !each.passes()) {
            let (output, array) = (&each.output, &each.rule.array);
            let adds_to_poison = array.poison.is_some()
                && each.found.nans + each.found.skipped > 0
                && output.members.iter().any(|&member| usages[member].read);
            let is_accumulated = match each.arrays.start.filter(|_| adds_to_poison) {
                Some(start) => {
                    let before = output.span.at(start);
                    let given = stage.device.survey(before, &output.element, None)?;
                    given.ordinary + given.nans == 0
                }
                None => false,
            };
            let adds = |names: Vec<String>| {
                let rejected = (&names[..], array, &each.found);
                remedy.add(rejected, is_accumulated, has_right_outputs)
            };
            if !parameters(stage, output).is_some_and(adds) {
                return Ok(None);
            }
        }
        let is_compared = |each: &&Compared| {
            let mut names = parameters(stage, &each.output).into_iter().flatten();
            each.output.element.float.is_some() && !names.any(|name| remedy.ignore.contains(&name))
        };
        let errors = all()
            .filter(is_compared)
            .filter(|c| !matches!(c.standing, Standing::Shuffled));
        let errors = errors.filter(|each| each.standing != Standing::Split(Totals::Agree));
        let errors = errors.map(|each| (each.found.largest, each.rule.array.baseline.scale()));
        let errors = Vec::from_iter(errors);
        remedy.cover(&errors, self.settings.tolerances);
        Ok(Some(remedy))
    }

    /// Keeps, for the record, how an admitted candidate differed.
    pub(super) fn note(&mut self, each: &Compared) {
        let how = match each.standing {
            Standing::Shuffled => "was compared in any order, since an atomic counter places it",
            Standing::Split(_) => "holds partial sums, and was compared by its totals",
            Standing::Rounded if each.found.over_zeros > 0 => "relies on the caller's zeros",
            Standing::Rounded if each.output.usage.is_index(&each.output.element) => {
                "breaks ties in another way in some configs"
            }
            _ => {
                self.closest_call = self.closest_call.max(each.rule.share_of_mean(&each.found));
                return;
            }
        };
        self.allowances
            .insert(format!("{} {how}", each.output.name));
    }
}
