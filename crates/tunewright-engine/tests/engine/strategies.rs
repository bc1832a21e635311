//! The loop holds every strategy, its own or a user's, to the budgets and the space.

use std::time::Duration;

use tunewright_core::Space;
use tunewright_core::strategy::{Proposal, Strategy, StrategyKind};
use tunewright_engine::store::Store;
use tunewright_engine::{Job, Metric, OwnStrategy};

use crate::simulated::{Machine, job, numbered};

fn unstored(space: &Space) -> Job<'_> {
    let mut job = job(space, "unused".as_ref(), Metric::Exact);
    job.query.store = Store::default();
    job
}

#[test]
fn every_strategy_keeps_both_budgets() {
    let space = numbered(500, &[]);
    for &(strategy, _) in StrategyKind::ALL {
        for jobs in [1, 4] {
            let mut job = unstored(&space);
            (job.plan.strategy, job.plan.jobs) = (strategy, jobs);
            job.plan.budget.trials = Some(3);
            let mut machine = Machine::new(&[1.0; 500], 0.0, 0);
            machine.tune(&job).unwrap();
            assert_eq!(machine.built().len(), 3, "{strategy}");

            (job.plan.budget.trials, job.plan.budget.time) =
                (None, Some(Duration::from_millis(30)));
            machine.compiler.delay = Duration::from_millis(15);
            assert!(machine.tune(&job).unwrap().trials <= 1 + jobs, "{strategy}");
        }
    }
}

/// Gives the same answer every time.
struct Stubborn(fn() -> Proposal);

impl Strategy for Stubborn {
    fn ask(&mut self, _: &Space) -> Proposal {
        self.0()
    }

    fn tell(&mut self, _: &Space, _: &[usize], _: f64) {}
}

fn built_by(answer: fn() -> Proposal, time: Option<Duration>) -> Result<Vec<usize>, String> {
    let space = numbered(6, &["n != 4".into()]);
    let mut job = unstored(&space);
    job.plan.own_strategy = Some(OwnStrategy::new(move |_| Stubborn(answer)));
    job.plan.budget.time = time;
    let mut machine = Machine::new(&[1.0; 6], 0.0, 0);
    machine.tune(&job).map_err(|error| error.to_string())?;
    Ok(machine.built())
}

#[test]
fn a_users_strategy_that_repeats_itself_or_never_finds_anything_still_ends() {
    assert_eq!(built_by(|| Proposal::Try(vec![3]), None), Ok(vec![0, 3]));
    assert_eq!(built_by(|| Proposal::Wait, None), Ok(vec![0]));
    assert_eq!(
        built_by(|| Proposal::Looking, Some(Duration::from_millis(20))),
        Ok(vec![0])
    );
}

#[test]
fn a_users_strategy_that_breaks_the_contract_is_named_as_the_cause() {
    let error = |answer| built_by(answer, None).unwrap_err();
    assert!(error(|| Proposal::Try(vec![4])).contains("proposed [4], which is no valid design"));
    assert!(error(|| Proposal::Try(vec![9])).contains("proposed [9]"));
    assert!(error(|| Proposal::Try(Vec::new())).contains("proposed []"));
    assert_eq!(
        error(|| panic!("oops")),
        "the search strategy panicked: oops"
    );
}
