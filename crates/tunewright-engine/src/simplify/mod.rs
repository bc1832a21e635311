//! Puts back the baseline's value for each parameter of the winner that makes no measurable
//! difference.
//!
//! As in delta debugging, the winner's departures from the baseline are undone in groups, which
//! halve until no single one can go. Each step is held to the best design so far, and not to the
//! step before, so that small losses cannot add up.

mod comparing;
mod groups;

use std::time::Duration;

use comparing::Standard;
use groups::{departures, groups, undone};
use tunewright_core::Path;
use tunewright_core::measure::Confirmation;
use tunewright_core::space::Next;

use crate::finals::Entrant;
use crate::halt::Halt;
use crate::run::{Decision, Run};
use crate::{Builder, Candidate, Event, Metric};

/// The share of a time budget that is kept for this stage.
const TIME_SHARE: f64 = 0.15;

/// The share of the stage's time that is kept for confirming what is left.
const CONFIRMATION_SHARE: f64 = 1.0 / 3.0;

/// Two contests of two entrants each.
const MIN_CONFIRMATION: u32 = 4 * Confirmation::MIN_ROUNDS as u32;

/// It tries as many designs as the search did, or this many, which some two dozen departures need.
const MIN_ALLOWANCE: usize = 64;

/// The steps are many and are checked again, so each gets this part of the patience.
const STEPS_PER_PATIENCE: u32 = 4;

/// Each further try gives a worse design another chance to pass by luck.
const MAX_CONFIRMATIONS: usize = 3;

impl<B: Builder> Run<'_, '_, B> {
    fn simplifies(&self) -> bool {
        // With one parameter, all that is simpler than the winner is the baseline.
        let has_several = || matches!(self.space.next(&[0]), Next::Point(_));
        self.job.plan.simplifies && !self.space.grows() && has_several()
    }

    /// The part of a time budget that the stages before this one may use.
    pub(super) fn time_to_decide(&self) -> Option<Duration> {
        let time = self.job.plan.budget.time?;
        Some(match self.simplifies() {
            true => time.mul_f64(1.0 - TIME_SHARE),
            false => time,
        })
    }

    /// `None` if what was `confirmed` has turned out not to hold.
    pub(super) fn simplify(
        &mut self,
        baseline: &Entrant<B::Built>,
        confirmed: Decision,
    ) -> Result<Option<Decision>, Halt> {
        self.simplified_from = None;
        let departures = departures(&confirmed.winner, &baseline.path).len();
        if !self.simplifies() || departures < 2 || self.bench.keeps_baseline() {
            return Ok(Some(confirmed));
        }
        self.reporter.send(Event::Simplifying { departures });
        let (primary, trials) = (self.primary(), self.history.count());
        self.is_simplifying = true;
        let simpler = self.simplest(baseline, &confirmed);
        self.is_simplifying = false;
        self.simplifying_trials += self.history.count() - trials;

        let holds = self.primary() == primary && self.history.score(&confirmed.winner).is_finite();
        self.confirmed = (holds && simpler.is_err()).then(|| confirmed.clone());
        let simpler = simpler?.filter(|_| holds);
        if simpler.is_some() {
            let winner = Candidate::at(&self.space, confirmed.winner.clone());
            self.simplified_from = Some(winner.choice);
        }
        Ok(simpler.or(holds.then_some(confirmed)))
    }

    fn simplest(
        &mut self,
        baseline: &Entrant<B::Built>,
        confirmed: &Decision,
    ) -> Result<Option<Decision>, Halt> {
        let (patience, reserve) = match self.job.metric {
            Metric::Exact => (Duration::ZERO, Duration::ZERO),
            Metric::Noisy { patience, .. } => {
                (self.patience(patience), self.sample_time * MIN_CONFIRMATION)
            }
        };
        let mut standard = Standard::new(&confirmed.winner, patience / STEPS_PER_PATIENCE);
        let reserve = reserve.max(self.time_left().mul_f64(CONFIRMATION_SHARE));
        let mut steps = Vec::new();
        self.sparing(reserve, |run| {
            run.take_steps(&baseline.path, &mut standard, &mut steps)
        })?;
        for step in steps.into_iter().rev().take(MAX_CONFIRMATIONS) {
            let confirm = |run: &mut Self| run.confirm_step(baseline, confirmed, &step, patience);
            if let Some(Some(decision)) = self.sparing(Duration::ZERO, confirm)? {
                return Ok(Some(Decision {
                    winner: step,
                    ..decision
                }));
            }
        }
        Ok(None)
    }

    /// Gives up on `work` when only `reserve` is left of a time budget.
    fn sparing<T>(
        &mut self,
        reserve: Duration,
        work: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<Option<T>, Halt> {
        let allowed = self.time_left().saturating_sub(reserve);
        let deadline =
            (self.job.plan.budget.time).and_then(|_| self.context.now().checked_add(allowed));
        self.context.deadline = deadline;
        let result = work(self);
        let is_late = self.context.is_late() && !self.context.is_interrupted();
        self.context.deadline = None;
        match result {
            Err(Halt::Stopped) if is_late => Ok(None),
            result => result.map(Some),
        }
    }

    /// Adds ever simpler designs to `steps`.
    fn take_steps(
        &mut self,
        baseline: &Path,
        standard: &mut Standard,
        steps: &mut Vec<Path>,
    ) -> Result<(), Halt> {
        let max_trials = self.history.count() + self.history.count().max(MIN_ALLOWANCE);
        let mut design = standard.best.clone();
        let mut size = departures(&design, baseline).len();
        while self.history.count() < max_trials {
            size = size.div_ceil(2);
            let mut groups = groups(&self.space, &design, baseline, size);
            // One trial is kept for undoing several of them together.
            groups.truncate((max_trials - self.history.count() - 1).max(1));
            let designs = Vec::from_iter(groups.iter().map(|it| undone(&design, baseline, it)));
            let idle = self.no_worse(&designs, standard)?;
            let Some(&first) = idle.first() else {
                match size {
                    1 => break,
                    _ => continue,
                }
            };
            design.clone_from(&designs[first]);
            standard.step_to(self.history.original(&design));
            steps.push(design.clone());

            // Two that can each go may stand in for each other, so that one has to stay.
            let mut count = idle.len();
            while count > 1 && self.history.count() < max_trials {
                let places = idle[..count].iter().flat_map(|&group| &groups[group]);
                let joint = [undone(&design, baseline, &Vec::from_iter(places.copied()))];
                if self.space.admits(&joint[0]) && !self.no_worse(&joint, standard)?.is_empty() {
                    [design] = joint;
                    standard.step_to(self.history.original(&design));
                    steps.push(design.clone());
                    break;
                }
                count /= 2;
            }
        }
        Ok(())
    }

    /// Holds `step` to the search's winner and to the baseline, on runs that did not pick it.
    fn confirm_step(
        &mut self,
        baseline: &Entrant<B::Built>,
        confirmed: &Decision,
        step: &Path,
        patience: Duration,
    ) -> Result<Option<Decision>, Halt> {
        let path = self.history.original(step);
        if path == confirmed.winner {
            return Ok(Some(confirmed.clone()));
        }
        let standard = &mut Standard::new(&confirmed.winner, patience.min(self.time_left() / 3));
        if (self.no_worse(std::slice::from_ref(&path), standard)?).is_empty() {
            return Ok(None);
        }
        let decision = match self.job.metric {
            Metric::Exact => (self.repeats(&path)?).then(|| self.by_scores(&baseline.path, &path)),
            Metric::Noisy { .. } => {
                let finalists = self.entrants(vec![path.clone()])?;
                self.confirm(baseline, &finalists, patience.min(self.time_left() / 2))?
            }
        };
        let keeps_target = |decision: &Decision| {
            self.meets_target(decision.best_metric) || !self.meets_target(confirmed.best_metric)
        };
        Ok(decision.filter(|it| it.winner == path && keeps_target(it)))
    }
}
