//! Ends a search early, once a confirmed candidate is as good as the job asks.

use tunewright_core::measure::{Confirmation, Race, typical};
use tunewright_core::{Design, Path};

use crate::finals::Entrant;
use crate::halt::Halt;
use crate::run::{Decision, Run};
use crate::store::CutShort;
use crate::{Builder, Metric};

impl<B: Builder> Run<'_, '_, B> {
    /// Gives a decision if the search ended at its target, and none if it ran its course.
    pub(super) fn search_until_target(
        &mut self,
        baseline: &Entrant<B::Built>,
        leads: &[Design],
    ) -> Result<Option<Decision>, Halt> {
        self.promising.clear();
        for path in self.history.paths().to_vec() {
            self.watch(&path);
        }
        loop {
            self.search(leads.to_vec())?;
            let is_over = self.cut_short.is_some() || self.only_hints;
            let target = self.job.plan.target;
            let Some(target) = target.filter(|_| self.may_be_on_target() && !is_over) else {
                return Ok(None);
            };
            if self.has_tried_all() {
                return Ok(None);
            }
            let decision = self.confirm_promising(baseline)?;
            if let Some(decision) = decision.filter(|it| self.meets_target(it.best_metric)) {
                self.cut_short = Some(CutShort::Target(target));
                return Ok(Some(decision));
            }
        }
    }

    pub(super) fn meets_target(&self, score: f64) -> bool {
        let scale = self.primary().map_or(1.0, |primary| primary.scale);
        (self.job.plan.target).is_some_and(|target| score / scale <= target)
    }

    /// Notes a trial that may meet the target. An estimate cannot say, so where those steer, the
    /// hints and each new leader are worth measuring.
    pub(super) fn watch(&mut self, path: &Path) {
        let Some(trial) = self.job.plan.target.and(self.history.get(path)) else {
            return;
        };
        let is_favoured = || {
            let design = &trial.choice.design;
            let leader = self.history.best_guided().map(|it| &it.choice.design);
            leader == Some(design) || self.job.plan.hints.contains(design)
        };
        let awaits_measuring = trial.samples.is_empty() && trial.failure.is_none();
        if self.meets_target(self.history.score(path)) || (awaits_measuring && is_favoured()) {
            self.promising.push(self.history.original(path));
        }
    }

    /// Whether the search should pause for a confirmation. The hints have their turn in any case.
    pub(super) fn may_be_on_target(&self) -> bool {
        !self.promising.is_empty() && !self.only_hints && self.untried_hints().next().is_none()
    }

    /// Each gets one chance, so that luck in a first look holds the search up only once.
    fn confirm_promising(
        &mut self,
        baseline: &Entrant<B::Built>,
    ) -> Result<Option<Decision>, Halt> {
        let mut paths = std::mem::take(&mut self.promising);
        paths.sort();
        paths.dedup();
        paths.iter().try_for_each(|path| self.measure_once(path))?;
        paths.retain(|path| self.meets_target(self.history.score(path)));
        if paths.is_empty() {
            return Ok(None);
        }
        let Metric::Noisy { patience, .. } = self.job.metric else {
            return self.best_that_repeats(&baseline.path).map(Some);
        };
        paths.retain(|path| *path != baseline.path);
        if paths.is_empty() {
            return self.confirm_baseline(baseline).map(Some);
        }
        paths.sort_by(|a, b| self.history.score(a).total_cmp(&self.history.score(b)));
        paths.sort_by_key(|path| Some(path) != self.incumbent.as_ref());
        self.promising = paths.split_off(paths.len().min(Race::FINALISTS));
        paths.sort();
        let finalists = self.entrants(paths)?;
        let decision = self.confirm(baseline, &finalists, patience);
        self.put_back(finalists);
        decision
    }

    /// With nothing to compare it with, fresh samples are all that the baseline needs.
    fn confirm_baseline(&mut self, baseline: &Entrant<B::Built>) -> Result<Decision, Halt> {
        let mut samples = Vec::new();
        for _ in 0..Confirmation::MIN_ROUNDS {
            samples.extend(self.sample_round(&[baseline])?.into_iter().flatten());
        }
        let level = typical(&samples);
        Ok(Decision {
            winner: baseline.path.clone(),
            baseline_metric: level,
            best_metric: level,
            margin: None,
        })
    }
}
