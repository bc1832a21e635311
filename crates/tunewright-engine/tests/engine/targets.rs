//! A search ends once a confirmed candidate is good enough.

use std::path::Path;

use tunewright_core::Space;
use tunewright_core::strategy::StrategyKind;
use tunewright_engine::store::CutShort;
use tunewright_engine::{Job, Metric, Source, Start};

use crate::folder::tempdir;
use crate::simulated::{Machine, NOISY, job, numbered};

const TIMES: [f64; 8] = [1.0, 0.9, 0.7, 0.8, 0.5, 0.95, 0.3, 0.6];

fn aiming<'a>(space: &'a Space, store: &Path, metric: Metric, target: f64) -> Job<'a> {
    let mut job = job(space, store, metric);
    (job.plan.strategy, job.plan.start) = (StrategyKind::Exhaustive, Start::Extend);
    job.plan.target = Some(target);
    job
}

#[test]
fn a_harder_target_or_none_carries_on_and_an_easier_one_is_answered() {
    for metric in [Metric::Exact, NOISY] {
        let (store, space) = (tempdir().unwrap(), numbered(8, &[]));
        let mut job = aiming(&space, store.path(), metric, 0.0);
        for (target, winner, trials, source) in [
            (Some(1.0), 0, 1, Source::Search),
            (Some(0.75), 2, 2, Source::Search),
            (Some(0.75), 2, 0, Source::Store),
            (Some(0.85), 2, 0, Source::Store),
            (Some(0.55), 4, 2, Source::Search),
            (None, 6, 3, Source::Search),
            (Some(0.1), 6, 0, Source::Store),
        ] {
            job.plan.target = target;
            let outcome = Machine::new(&TIMES, 0.0, 0).tune(&job).unwrap();
            let got = (outcome.winner.path[0], outcome.trials, outcome.source);
            assert_eq!(got, (winner, trials, source), "{metric:?}, {target:?}");
        }
    }
}

#[test]
fn a_lucky_first_look_does_not_end_the_search() {
    let times = [1.0, 0.72, 0.72, 0.72, 0.72, 0.72, 0.72, 0.4, 0.9, 0.9];
    let mut confirmed_in_vain = 0;
    for seed in 0..20 {
        let (store, space) = (tempdir().unwrap(), numbered(times.len(), &[]));
        let mut machine = Machine::new(&times, 0.03, seed);
        let outcome = machine.tune(&aiming(&space, store.path(), NOISY, 0.68));
        let finding = outcome.unwrap().finding.unwrap();
        assert!(finding.best_metric <= 0.68 && finding.margin.is_some());
        assert_eq!(finding.cut_short, Some(CutShort::Target(0.68)));
        let losers = &machine.samples[1..finding.trials.len() - 1];
        confirmed_in_vain += losers.iter().filter(|samples| **samples > 3).count();
    }
    assert!(confirmed_in_vain > 0);
}

#[test]
fn a_candidate_that_fails_its_confirmation_does_not_end_the_search() {
    let (store, space) = (tempdir().unwrap(), numbered(8, &[]));
    let mut machine = Machine::new(&TIMES, 0.0, 0);
    machine.crash_after.insert(2, 5);
    let outcome = machine.tune(&aiming(&space, store.path(), NOISY, 0.75));
    assert_eq!(outcome.unwrap().winner.path, [4]);
}

#[test]
fn a_new_hint_is_tried_even_where_the_budget_is_spent_and_nothing_else_is() {
    let (store, space) = (tempdir().unwrap(), numbered(8, &[]));
    let mut job = aiming(&space, store.path(), Metric::Exact, 0.1);
    job.plan.budget.trials = Some(2);
    let mut tune = |hints: &[&str], trials| {
        job.plan.hints = hints.iter().map(|n| vec![(*n).into()]).collect();
        job.plan.budget.trials = trials;
        let mut machine = Machine::new(&TIMES, 0.0, 0);
        (machine.tune(&job).unwrap().winner.path[0], machine.built())
    };
    assert_eq!(tune(&["3", "2"], Some(2)), (3, vec![0, 3]));
    assert_eq!(tune(&["3", "2"], Some(2)), (3, vec![]));
    assert_eq!(tune(&["3", "4"], Some(2)), (4, vec![0, 4]));
    assert_eq!(tune(&["3", "4"], Some(2)), (4, vec![]));
    assert_eq!(tune(&["3", "4"], None).0, 6);
}
