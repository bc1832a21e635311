//! When a stored winner is believed, and what happens when the store cannot be used.

use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tunewright_engine::store::Key;
use tunewright_engine::{Job, Metric, Mode, Source, Start};

use crate::folder::tempdir;
use crate::simulated::{Machine, job, numbered};

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path());
    entries
        .flat_map(|p| if p.is_dir() { files(&p) } else { vec![p] })
        .collect()
}

fn run(job: &Job, times: &[f64]) -> (Source, usize, Machine) {
    let mut machine = Machine::new(times, 0.0, 0);
    let outcome = machine.tune(job).unwrap();
    (outcome.source, outcome.winner.path[0], machine)
}

fn source_and_winner(job: &Job, times: &[f64]) -> (Source, usize) {
    let (source, winner, _) = run(job, times);
    (source, winner)
}

#[test]
fn a_second_run_builds_and_measures_nothing_until_asked_to_retune() {
    let (store, space) = (tempdir().unwrap(), numbered(3, &[]));
    let mut job = job(&space, store.path(), Metric::Exact);
    assert_eq!(
        source_and_winner(&job, &[3.0, 1.0, 2.0]),
        (Source::Search, 1)
    );
    assert_eq!(files(store.path()).len(), 1);
    let (source, winner, machine) = run(&job, &[3.0, 2.0, 1.0]);
    assert_eq!(
        (source, winner, machine.built()),
        (Source::Store, 1, vec![])
    );
    assert_eq!(machine.samples, [0; 3]);

    job.plan.start = Start::Retune;
    assert_eq!(
        source_and_winner(&job, &[3.0, 2.0, 1.0]),
        (Source::Search, 2)
    );
    job.plan.start = Start::Reuse;
    assert_eq!(source_and_winner(&job, &[0.0; 3]), (Source::Store, 2));
}

#[test]
fn every_field_of_the_key_counts() {
    let (store, space) = (tempdir().unwrap(), numbered(2, &[]));
    let changes: [fn(&mut Key); 9] = [
        |_| {},
        |key| key.name.push('2'),
        |key| key.device.extend([("a".into(), "b".into())]),
        |key| key.versions.extend([("a".into(), "b".into())]),
        |key| key.input.extend([("a".into(), "b".into())]),
        |key| key.source.push('2'),
        |key| key.candidates.push('2'),
        |key| key.numerics.push('2'),
        |key| key.phase.push('2'),
    ];
    for expected in [Source::Search, Source::Store] {
        for change in changes {
            let mut job = job(&space, store.path(), Metric::Exact);
            change(&mut job.query.key);
            assert_eq!(run(&job, &[2.0, 1.0]).0, expected);
        }
    }
}

#[test]
fn frozen_only_reads_and_off_touches_nothing() {
    let (parent, space) = (tempdir().unwrap(), numbered(2, &[]));
    let store = parent.path().join("store");
    let job = job(&space, &store, Metric::Exact);
    let in_mode = |mode| {
        let outcome = Machine::new(&[2.0, 1.0], 0.0, 0)
            .tune_in(mode, &job)
            .unwrap();
        (outcome.source, outcome.winner.path[0])
    };
    for mode in [Mode::Frozen, Mode::Off] {
        assert_eq!(in_mode(mode), (Source::Untuned, 0));
        assert!(!store.exists());
    }
    in_mode(Mode::Tune);
    assert_eq!(
        fs::metadata(&store).unwrap().permissions().mode() & 0o777,
        0o700
    );
    assert_eq!(in_mode(Mode::Frozen), (Source::Store, 1));
    assert_eq!(in_mode(Mode::Off), (Source::Untuned, 0));
}

#[test]
fn a_record_that_cannot_be_believed_is_replaced() {
    let (store, space) = (tempdir().unwrap(), numbered(3, &[]));
    let job = job(&space, store.path(), Metric::Exact);
    run(&job, &[3.0, 1.0, 2.0]);
    let path = files(store.path()).remove(0);
    let good = fs::read_to_string(&path).unwrap();
    let spoilt = [
        (good[..good.len() / 2].to_owned(), 1),
        (good.replace("simulated", "another"), 1),
        (
            good.replacen(r#""design":["1"]"#, r#""design":["7"]"#, 1),
            0,
        ),
    ];
    for (text, warnings) in spoilt {
        fs::write(&path, text).unwrap();
        let (source, winner, machine) = run(&job, &[3.0, 2.0, 1.0]);
        assert_eq!(
            (source, winner, machine.warnings.len()),
            (Source::Search, 2, warnings)
        );
        assert_eq!(source_and_winner(&job, &[]), (Source::Store, 2));
    }

    let mut machine = Machine::new(&[3.0, 2.0, 1.0], 0.0, 0);
    machine.compiler.broken = vec![2];
    assert_eq!(machine.tune(&job).unwrap().winner.path, [1]);
    assert_eq!(source_and_winner(&job, &[]), (Source::Store, 1));
}

#[test]
fn a_record_of_a_later_release_is_left_as_it_is() {
    let (store, space) = (tempdir().unwrap(), numbered(2, &[]));
    let job = job(&space, store.path(), Metric::Exact);
    run(&job, &[1.0, 2.0]);
    let path = files(store.path()).remove(0);
    fs::write(&path, r#"{"format": 99}"#).unwrap();
    let (source, winner, machine) = run(&job, &[2.0, 1.0]);
    assert_eq!((source, winner), (Source::Search, 1));
    assert!(matches!(&machine.warnings[..], [only] if only.contains("newer tunewright")));
    assert_eq!(fs::read_to_string(&path).unwrap(), r#"{"format": 99}"#);
    assert_eq!(files(store.path()), [path]);
}

#[test]
fn a_folder_that_others_can_write_is_neither_read_nor_written() {
    let (store, space) = (tempdir().unwrap(), numbered(2, &[]));
    let mut job = job(&space, store.path(), Metric::Exact);
    run(&job, &[1.0, 2.0]);
    fs::set_permissions(store.path(), Permissions::from_mode(0o770)).unwrap();
    for source in ["", "edited"] {
        job.query.key.source = source.into();
        let (source, winner, machine) = run(&job, &[2.0, 1.0]);
        assert_eq!((source, winner), (Source::Search, 1));
        assert!(matches!(&machine.warnings[..], [only] if only.contains("chmod 700")));
    }
    assert_eq!(files(store.path()).len(), 1);
}

#[test]
fn racing_searches_agree_on_the_first_winner_published() {
    let (store, space) = (tempdir().unwrap(), numbered(8, &[]));
    let search = |favourite: usize| {
        let mut job = job(&space, store.path(), Metric::Exact);
        job.lock_wait = Duration::ZERO;
        let mut machine = Machine::new(&[2.0; 8], 0.0, 0);
        machine.times[favourite] = 1.0;
        machine.compiler.delay = Duration::from_millis(5);
        machine.tune(&job).unwrap().winner.path
    };
    let winners: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|n| scope.spawn(move || search(n))).collect();
        threads.into_iter().map(|t| t.join().unwrap()).collect()
    });
    assert!(
        winners.iter().all(|winner| *winner == winners[0]),
        "{winners:?}"
    );
}
