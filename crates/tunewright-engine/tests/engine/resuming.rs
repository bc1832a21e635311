//! An interrupted search stores nothing as final, and loses nothing.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tunewright_core::strategy::StrategyKind;
use tunewright_engine::{Clock, Metric, Source, Start};

use crate::folder::tempdir;
use crate::simulated::{Machine, NOISY, job, numbered};

const TIMES: [f64; 6] = [1.0, 0.5, 3.0, 0.9, 0.6, 0.7];

fn interrupted_after(checks: usize) -> Machine {
    let mut machine = Machine::new(&TIMES, 0.0, 0);
    machine.checks_before_interrupt = checks;
    machine
}

#[test]
fn the_next_run_repeats_no_finished_trial() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let job = job(&space, store.path(), NOISY);
    let outcome = interrupted_after(3).tune(&job).unwrap();
    assert_eq!(
        (outcome.source, outcome.winner.path),
        (Source::Interrupted, vec![1])
    );
    assert!(job.query.store.load(&job.query.key).unwrap().is_none());

    let mut machine = Machine::new(&TIMES, 0.0, 0);
    machine.compiler.keeps_builds = true;
    let outcome = machine.tune(&job).unwrap();
    assert_eq!((outcome.trials, outcome.winner.path), (3, vec![1]));
    assert_eq!(
        (machine.built(), machine.checked),
        (vec![3, 4, 5], vec![3, 4, 5])
    );
    assert_eq!(outcome.finding.unwrap().trials.len(), 6);
}

#[test]
fn a_resumed_contender_that_must_be_rebuilt_is_checked_again() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let job = job(&space, store.path(), NOISY);
    interrupted_after(3).tune(&job).unwrap();
    let mut machine = Machine::new(&TIMES, 0.0, 0);
    machine.wrong = vec![1];
    assert_eq!(machine.tune(&job).unwrap().winner.path, [4]);
}

#[test]
fn resumed_trials_count_against_the_budget() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let mut job = job(&space, store.path(), NOISY);
    job.plan.budget.trials = Some(5);
    interrupted_after(3).tune(&job).unwrap();
    assert_eq!(Machine::new(&TIMES, 0.0, 0).tune(&job).unwrap().trials, 2);
}

/// A second passes whenever it is read.
#[derive(Debug)]
struct Hasty(Mutex<Instant>);

impl Clock for Hasty {
    fn now(&self) -> Instant {
        let mut now = self.0.lock().unwrap();
        *now += Duration::from_secs(1);
        *now
    }
}

#[test]
fn a_search_that_is_always_interrupted_in_time_ends_only_if_its_time_is_resumed() {
    let (space, clock) = (numbered(200, &[]), Hasty(Mutex::new(Instant::now())));
    let ends = |resumes_time| {
        let store = tempdir().unwrap();
        let mut job = job(&space, store.path(), Metric::Exact);
        job.plan.budget.time = Some(Duration::from_secs(200));
        job.clock = Some(&clock);
        job.plan.resumes_time = resumes_time;
        (0..20).any(|_| {
            let mut machine = Machine::new(&[1.0; 200], 0.0, 0);
            machine.checks_before_interrupt = 5;
            machine.tune(&job).unwrap().source == Source::Search
        })
    };
    assert_eq!([true, false].map(ends), [true, false]);
}

#[test]
fn finals_among_more_equals_than_one_run_can_check_still_end() {
    let (store, space) = (tempdir().unwrap(), numbered(30, &[]));
    let mut job = job(&space, store.path(), NOISY);
    job.plan.resumes_time = true;
    let mut times = [1.0; 30];
    times[0] = 3.0;
    let mut outcomes = (0..10).map(|_| {
        let mut machine = Machine::new(&times, 0.0, 0);
        machine.checks_before_interrupt = 8;
        machine.tune(&job).unwrap()
    });
    let ended = outcomes.find(|outcome| outcome.source == Source::Search);
    assert_ne!(ended.unwrap().winner.path, [0]);
}

#[test]
fn a_retune_starts_afresh_and_can_itself_be_resumed() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let mut job = job(&space, store.path(), NOISY);
    interrupted_after(4).tune(&job).unwrap();
    job.plan.start = Start::Retune;
    assert_eq!(interrupted_after(2).tune(&job).unwrap().trials, 2);
    assert_eq!(Machine::new(&TIMES, 0.0, 0).tune(&job).unwrap().trials, 4);
}

#[test]
fn a_continued_search_spends_its_budget_on_new_designs_and_replaces_the_record() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let mut job = job(&space, store.path(), NOISY);
    (job.plan.strategy, job.plan.budget.trials) = (StrategyKind::Exhaustive, Some(2));
    job.plan.start = Start::Continue;
    let times = [1.0, 0.8, 3.0, 0.9, 0.6, 0.7];
    for (tried, winner) in [(2, 1), (4, 1), (6, 4)] {
        let outcome = Machine::new(&times, 0.0, 0).tune(&job).unwrap();
        assert_eq!((outcome.trials, outcome.winner.path), (2, vec![winner]));
        let stored = job
            .query
            .store
            .load(&job.query.key)
            .unwrap()
            .unwrap()
            .finding;
        assert_eq!(stored.trials.len(), tried);
        assert_eq!(stored.winner, outcome.winner.choice);
    }
}

#[test]
fn an_interrupted_continuation_keeps_the_record_and_resumes() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let mut job = job(&space, store.path(), NOISY);
    (job.plan.strategy, job.plan.budget.trials) = (StrategyKind::Exhaustive, Some(3));
    Machine::new(&TIMES, 0.0, 0).tune(&job).unwrap();
    job.plan.start = Start::Continue;
    assert_eq!(interrupted_after(2).tune(&job).unwrap().trials, 1);
    assert!(job.query.store.load(&job.query.key).unwrap().is_some());
    assert_eq!(Machine::new(&TIMES, 0.0, 0).tune(&job).unwrap().trials, 2);
}

#[test]
fn hints_are_tried_right_after_the_baseline_and_only_once() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let mut job = job(&space, store.path(), NOISY);
    job.plan.hints = ["4", "9", "0", "2", "4"].map(|n| vec![n.into()]).into();
    let mut machine = Machine::new(&TIMES, 0.0, 0);
    machine.tune(&job).unwrap();
    assert_eq!(machine.built(), [0, 4, 2, 1, 3, 5]);
}
