//! What the whole loop concludes from noisy, drifting timings.

use std::time::Duration;

use tunewright_engine::{Metric, Outcome};

use crate::simulated::{Machine, NOISY, STALL, job, numbered};

const RUNS: u64 = 200;

fn tune(times: &[f64], noise: f64, seed: u64) -> (Outcome, Machine) {
    let space = numbered(times.len(), &[]);
    // A store that cannot be made keeps the disk out of thousands of runs.
    let mut job = job(&space, "/dev/null/store".as_ref(), NOISY);
    job.plan.seed = seed;
    let mut machine = Machine::new(times, noise, seed);
    (machine.tune(&job).unwrap(), machine)
}

fn share_of_runs(holds: impl Fn(u64) -> bool) -> f64 {
    (0..RUNS).filter(|&seed| holds(seed)).count() as f64 / RUNS as f64
}

#[test]
fn a_gain_of_five_percent_among_fifty_is_found_in_95_percent_of_runs() {
    for noise in [0.02, 0.05] {
        let found = share_of_runs(|seed| {
            let fast = 1 + seed as usize % 49;
            let mut times = [1.0; 50];
            times[fast] = 0.95;
            tune(&times, noise, seed).0.winner.path == [fast]
        });
        println!("noise {noise}: found in {found}");
        assert!(found >= 0.95, "noise {noise}: found in {found}");
    }
}

#[test]
fn among_fifty_identical_candidates_a_gain_is_claimed_in_at_most_5_percent_of_runs() {
    for noise in [0.02, 0.05] {
        let claimed = share_of_runs(|seed| tune(&[1.0; 50], noise, seed).0.winner.path != [0]);
        println!("noise {noise}: claimed in {claimed}");
        assert!(claimed <= 0.05, "noise {noise}: claimed in {claimed}");
    }
}

#[test]
fn of_candidates_that_cannot_be_told_apart_the_earliest_wins() {
    let mut times = [0.8; 12];
    times[0] = 1.0;
    let earliest = share_of_runs(|seed| tune(&times, 0.03, seed).0.winner.path == [1]);
    assert!(earliest >= 0.95, "{earliest}");
}

#[test]
fn the_reported_uncertainty_covers_the_true_gain() {
    let covered = share_of_runs(|seed| {
        let finding = tune(&[1.0, 0.8], 0.03, seed).0.finding.unwrap();
        (finding.improvement_percent() - 20.0).abs() <= finding.margin_percent().unwrap()
    });
    assert!(covered >= 0.88, "{covered}");
}

#[test]
fn clear_losers_get_few_samples() {
    let (outcome, machine) = tune(&[1.0, 20.0, 2.5, 1.3, 1.3, 0.9, 0.9, 0.9], 0.005, 1);
    assert_eq!(outcome.winner.path, [5]);
    assert_eq!(machine.samples[1..3], [1, 2]);
    assert!(machine.samples[3] <= 9, "{:?}", machine.samples);
    assert!(
        machine.samples[5] > machine.samples[3],
        "{:?}",
        machine.samples
    );
}

/// Two of the first six rounds of its confirmation stall in the candidate's sample.
fn winner_despite_stalls(budget: Option<Duration>) -> usize {
    let space = numbered(2, &[]);
    let impatient = Metric::Noisy {
        patience: Duration::ZERO,
        shares_cpu: true,
    };
    let mut job = job(&space, "/dev/null/store".as_ref(), impatient);
    job.plan.budget.time = budget;
    let mut machine = Machine::new(&[1.0, 0.1], 0.0, 0);
    machine.stalls = vec![(1, 4), (1, 5)];
    machine.tune(&job).unwrap().winner.path[0]
}

#[test]
fn only_a_time_budget_lets_stalls_cost_a_large_gain() {
    assert_eq!(winner_despite_stalls(None), 1);
    assert_eq!(winner_despite_stalls(Some(STALL)), 0);
}

#[test]
fn a_metric_below_zero_is_raced_like_any_other() {
    let (outcome, _) = tune(&[-10.0, -9.0, -12.0, -3.0], 0.0, 0);
    assert_eq!(outcome.winner.path, [2]);
    assert_eq!(outcome.finding.unwrap().improvement_percent(), 20.0);
}
