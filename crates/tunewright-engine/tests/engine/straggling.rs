//! A compile that is far slower than the others is left out, unless the search has promised it.

use std::time::Duration;

use tunewright_core::strategy::{Proposal, Strategy, StrategyKind};
use tunewright_core::{PlanId, Space};
use tunewright_engine::store::{Failure, Finding, Store};
use tunewright_engine::{
    Bench, Builder, Candidate, Context, Facts, Fault, Job, Metric, OwnStrategy, SearchPlan, Start,
};

use crate::folder::tempdir;
use crate::simulated::{job, numbered};

/// Every tenth candidate says that it has compiled for a minute, and is the fastest.
struct Uneven;

impl Builder for Uneven {
    type Built = f64;

    fn build(&self, candidate: &Candidate, context: &Context) -> Result<f64, Fault> {
        self.attempt(candidate, context).0
    }

    fn attempt(&self, candidate: &Candidate, context: &Context) -> (Result<f64, Fault>, Facts) {
        let is_slow = candidate.path[0] % 10 == 9;
        let (time, mut facts) = (
            Duration::from_secs(if is_slow { 60 } else { 1 }),
            Facts::default(),
        );
        facts.demands.compile_seconds = Some(time.as_secs_f64());
        facts.is_abandoned = context.is_straggler(time);
        match facts.is_abandoned {
            true => (Err(Fault::Stopped), facts),
            false => (Ok(if is_slow { 1.0 } else { 2.0 }), facts),
        }
    }
}

impl Bench<f64> for Uneven {
    fn set_reference(&mut self, time: &f64, _: &Context) -> Result<Option<f64>, Fault> {
        Ok(Some(*time))
    }

    fn check(&mut self, time: &f64, _: &Context) -> Result<Option<f64>, Fault> {
        Ok(Some(*time))
    }

    fn sample(&mut self, _: &[&f64], _: &Context) -> Result<Vec<Result<f64, Failure>>, Fault> {
        unreachable!("the metric is exact")
    }
}

fn found(job: &Job) -> Finding {
    let outcome = tunewright_engine::search(job, &Uneven, &mut Uneven, None, &mut |_| {});
    outcome.unwrap().finding.unwrap()
}

/// The number of trials, and of the slow ones among them. Four quick ones come first.
fn tried(designs: usize, change: impl FnOnce(&mut SearchPlan)) -> (usize, usize) {
    let space = numbered(designs, &[]);
    let mut job = job(&space, "unused".as_ref(), Metric::Exact);
    job.query.store = Store::default();
    job.plan.hints = (1..5).map(|number| space.design(&[number])).collect();
    change(&mut job.plan);
    let trials = found(&job).trials;
    assert!(trials.iter().all(|trial| trial.failure.is_none()));
    (
        trials.len(),
        trials.iter().filter(|it| it.score() == 1.0).count(),
    )
}

#[test]
fn stragglers_are_no_trials_and_cost_none_of_the_budget() {
    assert_eq!(
        tried(100, |plan| plan.strategy = StrategyKind::Random),
        (90, 0)
    );
    assert_eq!(tried(100, |plan| plan.budget.trials = Some(80)), (80, 0));
}

#[test]
fn a_short_list_an_exhaustive_search_and_a_hint_are_waited_for() {
    assert_eq!(tried(60, |_| {}), (60, 6));
    assert_eq!(
        tried(60, |plan| plan.budget.time = Some(Duration::from_secs(600))),
        (60, 6)
    );
    assert_eq!(tried(100, |plan| plan.budget.trials = Some(100)), (100, 10));
    assert_eq!(
        tried(100, |plan| plan.strategy = StrategyKind::Exhaustive),
        (100, 10)
    );
    let hint: Vec<PlanId> = numbered(100, &[]).design(&[19]);
    assert!(tried(100, |plan| plan.hints.push(hint)).1 > 0);
}

/// Proposes each design in turn.
struct InTurn(std::ops::Range<usize>);

impl Strategy for InTurn {
    fn ask(&mut self, _: &Space) -> Proposal {
        let next = self.0.next();
        next.map_or(Proposal::Done, |number| Proposal::Try(vec![number]))
    }

    fn tell(&mut self, _: &Space, _: &[usize], _: f64) {}
}

#[test]
fn what_a_jobs_own_strategy_proposes_is_waited_for() {
    let own = OwnStrategy::new(|_| InTurn(0..100));
    assert_eq!(tried(100, |plan| plan.own_strategy = Some(own)), (100, 10));
}

#[test]
fn the_record_says_how_many_were_left_out() {
    let (store, space) = (tempdir().unwrap(), numbered(100, &[]));
    let mut job = job(&space, store.path(), Metric::Exact);
    job.plan.strategy = StrategyKind::Sequential;
    let finding = found(&job);
    assert_eq!((finding.trials.len(), finding.cut_short), (90, None));
    assert!(finding.notes[0].ends_with("than the rest: 10"));
}

#[test]
fn a_slow_winner_is_waited_for_on_another_shape_and_its_like_in_a_continued_search() {
    let (store, space) = (tempdir().unwrap(), numbered(100, &[]));
    let mut job = job(&space, store.path(), Metric::Exact);
    (job.plan.hints, job.plan.budget.trials) = (vec![space.design(&[19])], Some(2));
    assert_eq!(found(&job).best_metric, 1.0);

    (job.plan.hints, job.plan.strategy) = (Vec::new(), StrategyKind::Random);
    (job.plan.start, job.plan.budget.trials) = (Start::Continue, Some(60));
    assert_eq!(found(&job).notes, [""; 0]);

    job.query.key.input.insert("shape".into(), "other".into());
    (job.plan.start, job.plan.budget.trials) = (Start::Reuse, Some(2));
    assert_eq!(found(&job).best_metric, 1.0);
}
