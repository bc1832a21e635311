//! The order of a search's stages.

use crate::finals::Entrant;
use crate::halt::Halt;
use crate::run::{Decision, Run};
use crate::store::Failure;
use crate::{Builder, Metric, TuneError, blame};

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn decide(&mut self) -> Result<Decision, Halt> {
        'baseline: loop {
            let (path, built, leads) = self.establish_baseline()?;
            let baseline = &Entrant { path, built };
            let breach = self.bench.baseline_breach();
            if breach.is_some() {
                self.history.bar(&baseline.path);
            }
            while !self.bench.keeps_baseline() {
                let on_target = self.search_until_target(baseline, &leads)?;
                let review = self.bench.review_baseline(&baseline.built, &self.context);
                if let Err(failure) = blame(review)? {
                    self.overrule_baseline(&baseline.path, failure);
                    continue 'baseline;
                }
                self.finals_began = Some(self.context.now());
                let confirmed = match on_target {
                    Some(decision) => decision,
                    None => self.confirm_the_best(baseline)?,
                };
                if breach.is_some() && confirmed.winner == baseline.path {
                    break;
                }
                // Its further runs may yet fail the winner, or lose the machine that confirmed it.
                if let Some(decision) = self.simplify(baseline, confirmed)?
                    && !self.bench.keeps_baseline()
                {
                    return Ok(decision);
                }
            }
            return match breach {
                None => Ok(self.by_scores(&baseline.path, &baseline.path)),
                Some(Failure { reason, .. }) => Err(Halt::Error(TuneError::Broken(format!(
                    "no candidate keeps the limits, and nor does the baseline: {reason}\nhelp: \
                     loosen them, or give the search more values or a larger budget"
                )))),
            };
        }
    }

    fn confirm_the_best(&mut self, baseline: &Entrant<B::Built>) -> Result<Decision, Halt> {
        if let Some(places) = self.job.plan.shortlist {
            self.measure_shortlist(places)?;
        }
        match self.job.metric {
            Metric::Exact => self.best_that_repeats(&baseline.path),
            Metric::Noisy { patience, .. } => self.finals(baseline, patience),
        }
    }
}
