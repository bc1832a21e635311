//! Earlier runs of the same kernel as a prior.

use std::path::Path;

use tunewright_core::strategy::StrategyKind;
use tunewright_core::{Config, PlanId, Space, Value};
use tunewright_engine::{Job, Metric, PriorFrom};

use crate::folder::tempdir;
use crate::simulated::{Machine, job, numbered};

fn job_for<'a>(space: &'a Space, store: &Path, shape: &str) -> Job<'a> {
    let mut job = job(space, store, Metric::Exact);
    job.query.key.input.insert("shape".into(), shape.into());
    job
}

fn machine_with_best(best: usize) -> Machine {
    let mut times = [2.0; 20];
    times[best] = 1.0;
    Machine::new(&times, 0.0, 0)
}

/// What a search in order tries right after its baseline.
fn first_candidate(mut job: Job) -> usize {
    (job.plan.strategy, job.plan.budget.trials, job.plan.start) = (
        StrategyKind::Exhaustive,
        Some(2),
        tunewright_engine::Start::Retune,
    );
    let mut machine = machine_with_best(0);
    machine.tune(&job).unwrap();
    machine.built()[1]
}

#[test]
fn the_winner_of_the_nearest_shape_is_tried_first_and_checked_afresh() {
    let (store, space) = (tempdir().unwrap(), numbered(20, &[]));
    let job = |shape| job_for(&space, store.path(), shape);
    machine_with_best(7).tune(&job("f16[64, 64]")).unwrap();
    machine_with_best(13).tune(&job("f16[4096, 64]")).unwrap();
    assert_eq!(first_candidate(job("f16[100, 64]")), 7);
    assert_eq!(first_candidate(job("f16[3000, 64]")), 13);

    let mut machine = machine_with_best(13);
    machine.wrong = vec![13];
    assert_eq!(
        machine.tune(&job("f16[5000, 64]")).unwrap().winner.path,
        [0]
    );
}

#[test]
fn another_device_or_version_is_learnt_from_but_not_another_kernel_or_the_same_key() {
    let space = numbered(20, &[]);
    let after = |change: fn(&mut Job)| {
        let store = tempdir().unwrap();
        let mut job = job_for(&space, store.path(), "8");
        machine_with_best(7).tune(&job).unwrap();
        change(&mut job);
        first_candidate(job)
    };
    assert_eq!(
        after(|job| drop(job.query.key.device.insert("model".into(), "B".into()))),
        7
    );
    assert_eq!(
        after(|job| drop(job.query.key.versions.insert("cc".into(), "2".into()))),
        7
    );
    assert_eq!(after(|job| job.query.key.name = "other".into()), 1);
    assert_eq!(after(|job| job.query.key.phase = "backward".into()), 1);
    assert_eq!(after(|_| {}), 1);
    assert_eq!(
        after(|job| (job.query.key.source, job.plan.prior) =
            ("new".into(), PriorFrom::store_if(false))),
        1
    );
}

#[test]
fn a_config_is_recognised_by_its_values_in_a_list_that_was_reordered() {
    let list = |sizes: &mut dyn Iterator<Item = i64>| {
        let configs = sizes.map(|size| Config::from([("size".to_owned(), Value::Int(size))]));
        Space::list("config", (0..).map(PlanId::Index).zip(configs).collect()).unwrap()
    };
    let (store, up, down) = (
        tempdir().unwrap(),
        list(&mut (0..20)),
        list(&mut (0..20).rev()),
    );
    machine_with_best(7)
        .tune(&job_for(&up, store.path(), "8"))
        .unwrap();
    assert_eq!(first_candidate(job_for(&down, store.path(), "9")), 19 - 7);
}

#[test]
fn a_damaged_record_of_another_key_is_passed_over_in_silence() {
    let (store, space) = (tempdir().unwrap(), numbered(20, &[]));
    machine_with_best(7)
        .tune(&job_for(&space, store.path(), "8"))
        .unwrap();
    let folder = store
        .path()
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::write(folder.join("damaged.json"), "{").unwrap();
    let mut machine = machine_with_best(3);
    machine.tune(&job_for(&space, store.path(), "9")).unwrap();
    assert_eq!((machine.built()[1], machine.warnings.len()), (7, 0));
}
