//! Budgets, baselines, failures and parallel builds.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tunewright_core::strategy::StrategyKind;
use tunewright_engine::store::FailureKind;
use tunewright_engine::{Baseline, Metric, Source, Start, TuneError};

use crate::folder::tempdir;
use crate::simulated::{Machine, NOISY, job, numbered};

#[test]
fn a_failed_trial_keeps_its_reason_and_cannot_win() {
    let (store, space) = (tempdir().unwrap(), numbered(6, &[]));
    let mut machine = Machine::new(&[1.0, 0.1, 0.1, f64::NAN, 0.6, 0.7], 0.0, 0);
    machine.compiler.broken = vec![1];
    machine.wrong = vec![2];
    machine.crash_after.insert(4, 5);
    let outcome = machine.tune(&job(&space, store.path(), NOISY)).unwrap();
    assert_eq!((outcome.winner.path, outcome.trials), (vec![5], 6));
    let trials = outcome.finding.unwrap().trials;
    let kinds: Vec<_> = trials
        .iter()
        .map(|t| Some(t.failure.as_ref()?.kind))
        .collect();
    use FailureKind::*;
    let failed = [BuildError, WrongOutput, NoMetric, Crash].map(Some);
    assert_eq!(kinds, [&[None], &failed[..], &[None]].concat());
}

#[test]
fn an_exact_metric_is_read_once_and_a_tie_goes_to_the_earlier_design() {
    let (store, space) = (tempdir().unwrap(), numbered(4, &[]));
    let mut job = job(&space, store.path(), Metric::Exact);
    job.plan.strategy = StrategyKind::Random;
    job.plan.start = Start::Retune;
    for seed in 0..5 {
        job.plan.seed = seed;
        let mut machine = Machine::new(&[1.0, 1.0, 0.999, 0.999], 0.0, 0);
        assert_eq!(machine.tune(&job).unwrap().winner.path, [2]);
        assert_eq!(machine.samples, [1; 4]);
    }
}

#[test]
fn the_trial_budget_counts_the_baseline_and_failures_but_not_broken_constraints() {
    for jobs in [1, 3] {
        let (store, space) = (tempdir().unwrap(), numbered(40, &["n % 2 == 0".into()]));
        let mut job = job(&space, store.path(), NOISY);
        (job.plan.budget.trials, job.plan.jobs, job.plan.strategy) =
            (Some(4), jobs, StrategyKind::Exhaustive);
        let mut machine = Machine::new(&[1.0; 40], 0.0, 0);
        machine.compiler.broken = vec![2];
        assert_eq!(machine.tune(&job).unwrap().trials, 4);
        let mut built = machine.built();
        built.sort_unstable();
        assert_eq!(built, [0, 2, 4, 6]);
    }
}

#[test]
fn a_time_budget_ends_the_search_with_a_stored_result() {
    let (store, space) = (tempdir().unwrap(), numbered(5000, &[]));
    let mut job = job(&space, store.path(), NOISY);
    job.plan.budget.time = Some(Duration::from_millis(100));
    let mut machine = Machine::new(&[1.0; 5000], 0.0, 0);
    machine.compiler.delay = Duration::from_millis(10);
    let outcome = machine.tune(&job).unwrap();
    assert_eq!(outcome.source, Source::Search);
    assert!((1..=10).contains(&outcome.trials), "{}", outcome.trials);
    assert_eq!(machine.tune(&job).unwrap().source, Source::Store);
}

#[test]
fn builds_run_in_parallel_but_never_while_the_cpu_is_timed() {
    let (store, space) = (tempdir().unwrap(), numbered(14, &[]));
    let mut job = job(&space, store.path(), NOISY);
    job.plan.jobs = 3;
    let mut machine = Machine::new(&[1.0; 14], 0.0, 0);
    machine.compiler.delay = Duration::from_millis(40);
    assert_eq!(machine.tune(&job).unwrap().trials, 14);
    assert_eq!(machine.compiler.most_running.load(SeqCst), 3);
    assert!(!machine.overlapped);
}

#[test]
fn a_baseline_that_fails_ends_the_run_with_its_failure() {
    let (store, space) = (tempdir().unwrap(), numbered(3, &[]));
    let mut machine = Machine::new(&[1.0; 3], 0.0, 0);
    machine.compiler.broken = vec![0];
    let error = machine.tune(&job(&space, store.path(), NOISY)).unwrap_err();
    assert!(matches!(error, TuneError::Baseline { .. }));
    assert_eq!(
        error.to_string(),
        "the baseline failed with build error: 0 is broken"
    );
    assert_eq!(machine.built(), [0]);
}

#[test]
fn in_a_list_the_baseline_is_the_first_that_builds() {
    let (store, space) = (tempdir().unwrap(), numbered(4, &[]));
    let mut job = job(&space, store.path(), NOISY);
    job.baseline = Baseline::FirstThatWorks;
    let mut machine = Machine::new(&[0.1, 2.0, 1.0, 3.0], 0.0, 0);
    machine.compiler.broken = vec![0];
    let finding = machine.tune(&job).unwrap().finding.unwrap();
    assert_eq!(finding.baseline.design, ["1".into()]);
    assert_eq!(
        (finding.improvement_percent(), finding.trials.len()),
        (50.0, 4)
    );
}
