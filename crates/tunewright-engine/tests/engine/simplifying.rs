//! Parameters that make no measurable difference get the baseline's value back.

use std::path::Path;

use tunewright_core::space::Parameter;
use tunewright_core::{Space, Value};
use tunewright_engine::{Job, Metric, Outcome, Source, Start};

use crate::folder::tempdir;
use crate::simulated::{Machine, NOISY, job, number};

const FLAGS: usize = 10;
const ALL_ON: usize = (1 << FLAGS) - 1;

/// Each flag is a bit of the candidate's number.
fn flags(constraints: &[&str]) -> Space {
    let flag = |bit| Parameter {
        name: format!("f{bit}"),
        values: vec![Value::Int(0), Value::Int(1)],
    };
    let constraints = Vec::from_iter(constraints.iter().map(ToString::to_string));
    Space::grid((0..FLAGS).map(flag).collect(), &constraints).unwrap()
}

/// A search whose only candidate has every flag on.
fn all_on<'a>(space: &'a Space, store: &Path, metric: Metric) -> Job<'a> {
    let mut job = job(space, store, metric);
    job.plan.hints = vec![space.design(&[1; FLAGS])];
    (job.plan.budget.trials, job.plan.simplifies) = (Some(2), true);
    job
}

/// Each flag takes its fraction off the time.
fn times(gains: &[(usize, f64)]) -> Vec<f64> {
    let time = |on: usize| {
        let gains = gains.iter().filter(|(bit, _)| on >> bit & 1 == 1);
        gains.map(|(_, gain)| 1.0 - gain).product()
    };
    (0..=ALL_ON).map(time).collect()
}

fn simplified(machine: &mut Machine, constraints: &[&str], metric: Metric) -> Outcome {
    let (store, space) = (tempdir().unwrap(), flags(constraints));
    machine.tune(&all_on(&space, store.path(), metric)).unwrap()
}

fn on(outcome: &Outcome) -> Vec<usize> {
    Vec::from_iter((0..FLAGS).filter(|bit| outcome.winner.path[*bit] == 1))
}

#[test]
fn only_the_flags_that_gain_are_left_and_the_budget_is_not_charged() {
    for metric in [Metric::Exact, NOISY] {
        let machine = &mut Machine::new(&times(&[(2, 0.2), (7, 0.1)]), 0.0, 0);
        let outcome = simplified(machine, &[], metric);
        assert_eq!((on(&outcome), outcome.trials), (vec![2, 7], 2));
        let finding = outcome.finding.unwrap();
        assert_eq!(finding.trial_count(), 2);
        assert!((finding.best_metric - 0.72).abs() < 1e-9);
        assert!(
            finding
                .simplified_from
                .unwrap()
                .config
                .values()
                .all(|it| *it == Value::Int(1))
        );
    }
}

#[test]
fn a_job_that_does_not_ask_for_it_keeps_its_winner() {
    let (store, space) = (tempdir().unwrap(), flags(&[]));
    let mut job = all_on(&space, store.path(), Metric::Exact);
    job.plan.simplifies = false;
    let mut machine = Machine::new(&times(&[(2, 0.2)]), 0.0, 0);
    machine.tune(&job).unwrap();
    assert_eq!(machine.built(), [0, ALL_ON]);
}

#[test]
fn idle_flags_go_in_groups_that_are_built_in_parallel() {
    let (store, space) = (tempdir().unwrap(), flags(&[]));
    let mut job = all_on(&space, store.path(), NOISY);
    job.plan.jobs = 4;
    let mut machine = Machine::new(&times(&[(2, 0.2)]), 0.0, 0);
    assert_eq!(on(&machine.tune(&job).unwrap()), [2]);
    assert!(machine.built().len() < 2 + FLAGS, "{:?}", machine.built());
    assert!(!machine.overlapped);
}

#[test]
fn through_noise_no_useful_flag_is_lost_and_few_idle_ones_stay() {
    let mut idle = 0;
    for seed in 0..20 {
        let machine = &mut Machine::new(&times(&[(2, 0.2), (7, 0.05)]), 0.02, seed);
        let on = on(&simplified(machine, &[], NOISY));
        assert!(on.contains(&2) && on.contains(&7), "seed {seed}: {on:?}");
        idle += on.len() - 2;
    }
    assert!(idle <= 8, "{idle} of 160 idle flags stayed");
}

#[test]
fn losses_that_are_too_small_to_measure_do_not_add_up() {
    let mut gains = Vec::from_iter((1..FLAGS).map(|bit| (bit, 0.004)));
    gains.push((0, 0.3));
    let times = times(&gains);
    for (noise, most) in [(0.0, 1.005), (0.01, 1.02)] {
        for seed in 0..10 {
            let outcome = simplified(&mut Machine::new(&times, noise, seed), &[], NOISY);
            let loss = times[number(&outcome.winner.path)] / times[ALL_ON];
            assert!(loss < most, "seed {seed}: {loss}");
        }
    }
}

#[test]
fn what_dropping_a_harmful_flag_gains_is_not_spent_on_a_useful_one() {
    for metric in [Metric::Exact, NOISY] {
        let gains = [(0, -0.2), (6, 0.05), (9, 0.5)];
        let machine = &mut Machine::new(&times(&gains), 0.0, 0);
        assert_eq!(on(&simplified(machine, &[], metric)), [6, 9]);
    }
}

#[test]
fn of_two_flags_that_stand_in_for_each_other_one_stays() {
    let time = |on: usize| if on & 0b10_0000_0001 == 0 { 1.0 } else { 0.5 };
    let machine = &mut Machine::new(&Vec::from_iter((0..=ALL_ON).map(time)), 0.0, 0);
    let on = on(&simplified(machine, &[], Metric::Exact));
    assert!(on == [0] || on == [9], "{on:?}");
}

#[test]
fn constraints_hold_and_idle_flags_that_they_tie_go_together() {
    let machine = &mut Machine::new(&times(&[(2, 0.2), (7, 0.1)]), 0.0, 0);
    let outcome = simplified(machine, &["f2 <= f4", "f0 == f9"], Metric::Exact);
    assert_eq!(on(&outcome), [2, 4, 7]);
    let is_valid = |on: &usize| (on >> 2 & 1) <= (on >> 4 & 1) && (on & 1) == (on >> 9);
    assert!(machine.built().iter().all(is_valid));
}

#[test]
fn a_flag_stays_if_the_output_is_wrong_without_it() {
    for metric in [Metric::Exact, NOISY] {
        let machine = &mut Machine::new(&times(&[(2, 0.2)]), 0.0, 0);
        machine.wrong = Vec::from_iter((0..=ALL_ON).filter(|on| on & 0b10_0100 == 0b100));
        assert_eq!(on(&simplified(machine, &[], metric)), [2, 5]);
    }
}

#[test]
fn a_winner_that_crashes_while_it_is_simplified_does_not_win() {
    let times = times(&[(2, 0.2)]);
    let mut untroubled = Machine::new(&times, 0.0, 0);
    simplified(&mut untroubled, &[], NOISY);
    let machine = &mut Machine::new(&times, 0.0, 0);
    (machine.crash_after).insert(ALL_ON, untroubled.samples[ALL_ON] - 1);
    let outcome = simplified(machine, &[], NOISY);
    let finding = outcome.finding.as_ref().unwrap();
    assert_eq!(on(&outcome), [2]);
    assert!(finding.trials[1].failure.is_some());
}

#[test]
fn an_interruption_gives_the_searchs_winner_and_the_next_run_finishes() {
    let (store, space) = (tempdir().unwrap(), flags(&[]));
    let job = all_on(&space, store.path(), NOISY);
    let mut machine = Machine::new(&times(&[(2, 0.2)]), 0.0, 0);
    machine.checks_before_interrupt = 5;
    let outcome = machine.tune(&job).unwrap();
    assert_eq!(
        (outcome.source, on(&outcome).len()),
        (Source::Interrupted, FLAGS)
    );
    machine.checks_before_interrupt = usize::MAX;
    let outcome = machine.tune(&job).unwrap();
    assert_eq!((on(&outcome), outcome.trials), (vec![2], 0));
}

#[test]
fn a_search_that_carries_on_has_all_of_its_budget() {
    let (store, space) = (tempdir().unwrap(), flags(&[]));
    let mut job = all_on(&space, store.path(), Metric::Exact);
    let mut machine = Machine::new(&times(&[(2, 0.2)]), 0.0, 0);
    for (start, budget, ran, total) in [
        (Start::Extend, 2, 2, 2),
        (Start::Extend, 2, 0, 2),
        (Start::Extend, 5, 3, 5),
        (Start::Continue, 4, 4, 9),
    ] {
        (job.plan.start, job.plan.budget.trials) = (start, Some(budget));
        let outcome = machine.tune(&job).unwrap();
        assert_eq!((on(&outcome), outcome.trials), (vec![2], ran));
        assert_eq!(outcome.finding.unwrap().trial_count(), total);
    }
}
