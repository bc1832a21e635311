//! The race among the contenders, the confirmation against the baseline, and the time they get.

use std::time::{Duration, Instant};

use tunewright_core::Path;
use tunewright_core::measure::{Confirmation, Contest, Race};

use super::baseline::baseline_failed;
use super::{Builder, Candidate, Event, Fault, Metric, blame};
use crate::halt::{Halt, finite};
use crate::run::{Decision, Run};
use crate::store::Failure;

/// The share of a time budget that is kept for the finals: at least the first, and up to the
/// second if the shortest confirmation needs it.
const FINALS_SHARE: (f64, f64) = (0.25, 0.6);

/// The race gets one part in this many of the time that is left. A small gain is hard to confirm.
const RACE_PARTS: u32 = 3;

const MIN_CONFIRMATION: u32 = ((Race::FINALISTS + 1) * Confirmation::MIN_ROUNDS) as u32;

/// A round of more than this many is shared out among machines. That is quicker, but adds the
/// error of their baselines, which a close call cannot afford.
pub(super) const MAX_ON_ONE_MACHINE: usize = 8;

pub(super) struct Entrant<Built> {
    pub path: Path,
    pub built: Built,
}

impl<B: Builder> Run<'_, '_, B> {
    /// When trying new designs must end, for the whole run to keep its time budget.
    pub(super) fn search_deadline(&self) -> Option<Instant> {
        let time = self.time_to_decide()?;
        let reserve = match self.job.metric {
            Metric::Exact if self.job.plan.shortlist.is_none() => Duration::ZERO,
            _ => (self.sample_time * MIN_CONFIRMATION)
                .clamp(time.mul_f64(FINALS_SHARE.0), time.mul_f64(FINALS_SHARE.1)),
        };
        self.began
            .checked_add((time - reserve).saturating_sub(self.resumed_time))
    }

    /// What is left of a time budget, less the share of the stages to come.
    pub(super) fn time_left(&self) -> Duration {
        let time = match self.is_simplifying {
            true => self.job.plan.budget.time,
            false => self.time_to_decide(),
        };
        time.map_or(Duration::MAX, |it| it.saturating_sub(self.time_spent()))
    }

    fn time_spent(&self) -> Duration {
        self.resumed_time + self.context.since(self.began)
    }

    /// How long a stage may take to settle a close call.
    pub(super) fn patience(&self, least: Duration) -> Duration {
        least.max(self.context.since(self.began) / 2)
    }

    pub(super) fn finals(
        &mut self,
        baseline: &Entrant<B::Built>,
        patience: Duration,
    ) -> Result<Decision, Halt> {
        let patience = self.patience(patience);
        loop {
            let mut finalists = Vec::new();
            // Contenders can fail late, and then those that the time budget left out get their turn.
            while finalists.is_empty() && !self.history.ranked_contenders().is_empty() {
                finalists = self.race(patience)?;
            }
            let decision = self.confirm(baseline, &finalists, patience)?;
            self.put_back(finalists);
            let next = self
                .history
                .barred
                .as_ref()
                .and_then(|it| self.best_candidate(it));
            match (decision, next.cloned()) {
                (Some(decision), _) => {
                    let is_asked = self.job.plan.repeats_winner && decision.winner != baseline.path;
                    if !is_asked || self.repeats(&decision.winner)? {
                        return Ok(decision);
                    }
                    // The next best may have lost the race to it.
                    let next = self.best_candidate(&baseline.path).cloned();
                    if let Some(next) = next.filter(|it| !self.history.contends(it)) {
                        self.nominate(next, None);
                    }
                }
                (None, Some(next)) => {
                    // Later samples may have moved the best score.
                    self.history.bar(&baseline.path);
                    self.nominate(next, None);
                }
                (None, None) => return Ok(self.by_scores(&baseline.path, &baseline.path)),
            }
        }
    }

    /// `None` if there is no finalist to compare the baseline with.
    pub(super) fn confirm(
        &mut self,
        baseline: &Entrant<B::Built>,
        finalists: &[Entrant<B::Built>],
        patience: Duration,
    ) -> Result<Option<Decision>, Halt> {
        let mut entrants = Vec::from_iter([baseline].into_iter().chain(finalists));
        if self.history.barred.is_some() {
            return self.best_that_lasts(entrants);
        }
        let confirmation = loop {
            let mut confirmation = Confirmation::new(entrants.len() - 1, self.job.plan.seed);
            let (primary, allowed) = (self.primary(), patience.min(self.time_left()));
            let announce = |round, entrants| Event::Confirming { round, entrants };
            let began = self.context.now();
            self.hold(&mut confirmation, &entrants, allowed, announce)?;
            // With no gain proven there is nothing to simplify, so that stage's time goes here.
            let spare = (self.job.plan.budget.time).filter(|_| self.time_left().is_zero());
            if let Some(time) =
                spare.filter(|_| confirmation.verdict().is_some_and(|it| it.winner == 0))
            {
                let left = time.saturating_sub(self.time_spent());
                let allowed = left.min(patience.saturating_sub(self.context.since(began)));
                self.hold(&mut confirmation, &entrants, allowed, announce)?;
            }
            // Rounds from two machines confirm nothing for either.
            if self.primary() == primary {
                break confirmation;
            }
            entrants.retain(|entrant| self.history.score(&entrant.path).is_finite());
        };
        Ok(confirmation.verdict().map(|verdict| Decision {
            winner: entrants[verdict.winner].path.clone(),
            baseline_metric: verdict.baseline,
            best_metric: verdict.best,
            margin: Some(verdict.margin).filter(|margin| verdict.winner != 0 && margin.is_finite()),
        }))
    }

    /// There is no baseline to beat, but a finalist may still fail in rounds beside it.
    fn best_that_lasts(
        &mut self,
        mut entrants: Vec<&Entrant<B::Built>>,
    ) -> Result<Option<Decision>, Halt> {
        let baseline = &entrants[0].path;
        for _ in 0..Confirmation::MIN_ROUNDS {
            self.sample_round(&entrants)?;
            entrants.retain(|it| it.path == *baseline || self.history.score(&it.path).is_finite());
        }
        let decisions = entrants[1..]
            .iter()
            .map(|it| self.by_scores(baseline, &it.path));
        Ok(decisions.min_by(|a, b| a.best_metric.total_cmp(&b.best_metric)))
    }

    /// With an exact metric nothing is raced, so only a would-be winner is run again.
    pub(super) fn best_that_repeats(&mut self, baseline: &Path) -> Result<Decision, Halt> {
        loop {
            self.measure_finalists_on_primary(baseline)?;
            let Some(path) = self.best_candidate(baseline).cloned() else {
                return Ok(self.by_scores(baseline, baseline));
            };
            let primary = self.primary();
            if self.repeats(&path)? && self.primary() == primary {
                return Ok(self.by_scores(baseline, &path));
            }
        }
    }

    /// Runs a candidate again, and fails it if its output changes.
    pub(super) fn repeats(&mut self, path: &Path) -> Result<bool, Halt> {
        let candidate = Candidate::at(&self.space, path.clone());
        let built = self.history.withdraw(path);
        let repeated = blame(self.bench.repeat(&candidate, built, &self.context))?;
        Ok(repeated.map_err(|failure| self.fail(path, failure)).is_ok())
    }

    fn race(&mut self, patience: Duration) -> Result<Vec<Entrant<B::Built>>, Halt> {
        let mut paths = self.history.ranked_contenders();
        // A confirmed winner does not lose its place to a lucky first look.
        paths.sort_by_key(|path| Some(path) != self.incumbent.as_ref());
        paths.truncate(self.affordable_entrants());
        paths.sort();
        let entrants = self.entrants(paths)?;
        let mut race = Race::new(entrants.len(), self.job.plan.seed);
        let allowed = patience.min(self.time_left() / RACE_PARTS);
        let announce = |round, entrants| Event::Racing { round, entrants };
        let held = self.hold(&mut race, &Vec::from_iter(&entrants), allowed, announce);
        if matches!(held, Err(Halt::Stopped)) {
            // The next run picks its entrants by these samples.
            entrants.iter().for_each(|it| self.journal(&it.path));
        }
        held?;
        let finalists = race.finalists();
        let numbered = entrants.into_iter().enumerate();
        let kept = numbered.filter(|(number, _)| finalists.contains(number));
        Ok(kept.map(|(_, entrant)| entrant).collect())
    }

    /// Those of `paths` that still build, taken out of the contenders.
    pub(super) fn entrants(&mut self, paths: Vec<Path>) -> Result<Vec<Entrant<B::Built>>, Halt> {
        let mut entrants = Vec::new();
        for path in paths {
            if self.context.is_interrupted() {
                return Err(Halt::Stopped);
            }
            let built = self.take_build(&path)?;
            entrants.extend(built.map(|built| Entrant { path, built }));
        }
        Ok(entrants)
    }

    /// Keeps their builds for a later stage.
    pub(super) fn put_back(&mut self, entrants: Vec<Entrant<B::Built>>) {
        for Entrant { path, built } in entrants {
            self.nominate(path, Some(built));
        }
    }

    fn affordable_entrants(&self) -> usize {
        let sample_time = self.sample_time.max(Duration::from_nanos(1));
        let samples = self.time_left().div_duration_f64(sample_time) as usize;
        match samples.checked_sub(MIN_CONFIRMATION as usize) {
            // As many as before would be cut short again.
            Some(_) if self.resumes_finals() => Race::FINALISTS,
            // A few entrants with many rounds each find the best more surely than many with few.
            Some(spare) => (spare / RACE_PARTS as usize / Race::MIN_ROUNDS).max(Race::FINALISTS),
            None => 1,
        }
    }

    /// A contender's build. One from an interrupted run that is gone is built and checked again.
    pub(super) fn take_build(&mut self, path: &Path) -> Result<Option<B::Built>, Halt> {
        let candidate = Candidate::at(&self.space, path.clone());
        let kept = self.history.withdraw(path);
        if let Some(built) = kept.or_else(|| self.builder.restore(&candidate, &self.context)) {
            return Ok(Some(built));
        }
        let built = self.rebuild(path)?.map_err(Fault::Failed);
        let checked =
            built.and_then(|built| self.bench.check(&built, &self.context).map(|_| built));
        let checked = blame(checked)?;
        if let Err(failure) = &checked {
            self.fail(path, failure.clone());
        }
        Ok(checked.ok())
    }

    /// Holds a later failure against a trial.
    fn fail(&mut self, path: &Path, failure: Failure) {
        self.history.amend(path, Err(failure));
        self.journal(path);
    }

    /// Samples rounds until the contest has its answer, or may stop and has had its time.
    pub(super) fn hold(
        &mut self,
        contest: &mut impl Contest,
        entrants: &[&Entrant<B::Built>],
        allowed: Duration,
        announce: fn(usize, usize) -> Event<'static>,
    ) -> Result<(), Halt> {
        let began = self.context.now();
        for round in 1.. {
            let order = contest.next_round();
            let is_late = self.context.since(began) >= allowed
                && (!contest.has_much_at_stake() || self.time_left().is_zero());
            if order.is_empty() || (contest.may_stop() && is_late) {
                break;
            }
            if self.context.should_stop() {
                return Err(Halt::Stopped);
            }
            self.reporter.send(announce(round, order.len()));
            let order: Vec<&Entrant<B::Built>> = order.iter().map(|&e| entrants[e]).collect();
            contest.record(&self.sample_round(&order)?);
        }
        Ok(())
    }

    pub(super) fn sample_round(
        &mut self,
        order: &[&Entrant<B::Built>],
    ) -> Result<Vec<Option<f64>>, Halt> {
        let builds: Vec<&B::Built> = order.iter().map(|entrant| &entrant.built).collect();
        let results = match self.pool.filter(|_| builds.len() > MAX_ON_ONE_MACHINE) {
            Some(pool) => pool.share_out(&builds, &self.context)?,
            None => self.bench.sample(&builds, &self.context)?,
        };
        let mut values = Vec::with_capacity(order.len());
        for (Entrant { path, .. }, result) in order.iter().copied().zip(results) {
            let result = result.and_then(finite);
            values.push(result.as_ref().ok().copied());
            match result {
                Ok(value) => self.history.amend(path, Ok(value)),
                Err(failure) if Some(path) == self.baseline.as_ref() => {
                    let baseline = Candidate::at(&self.space, path.clone());
                    return Err(baseline_failed(&baseline.choice, failure));
                }
                Err(failure) => self.fail(path, failure),
            }
        }
        Ok(values)
    }
}
