//! Writers that are killed at any moment.

use std::path::Path;
use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::Signal;
use tunewright_engine::store::{Finding, Key, Record, Store};

use crate::folder::tempdir;
use crate::peers::{Peer, role, say, wait_for_release};
use crate::search::{Search, contents};
use crate::system::Trouble;

const WRITERS: usize = 64;

/// Writers go round these keys in groups, so that several race for each.
const KEYS: usize = 256;
const GROUPS: usize = 15;

/// Every writer also replaces this one's record, over and over.
const CONTESTED: usize = KEYS;

/// Several pages, so that a record could be seen half written.
const PADDING: usize = 10_000;

/// Between one kill and the next.
const MAX_PAUSE_MICROS: u64 = 20_000;

fn key(number: usize) -> Key {
    Key {
        source: number.to_string(),
        ..Key::default()
    }
}

fn writer_of(record: &Record) -> usize {
    assert_eq!(record.finding.notes[1].len(), PADDING);
    record.finding.notes[0].parse().unwrap()
}

fn signed_by(writer: usize) -> Finding {
    let ended = Search::new(Path::new("/dev/null/store"), 1).run();
    Finding {
        notes: vec![writer.to_string(), "x".repeat(PADDING)],
        ..ended.outcome.finding.unwrap()
    }
}

/// After each publication, says which writer's record it was told is final for which key.
fn write_until_killed(store: &Store, writer: usize) {
    if writer.is_multiple_of(2) {
        Trouble::NoUnnamedFiles.begin();
    }
    let finding = signed_by(writer);
    wait_for_release();
    for number in (0..KEYS).cycle().skip(writer % GROUPS * KEYS / GROUPS) {
        let first = store.publish(&key(number), &finding, |_| true).unwrap();
        say(number * WRITERS + first.as_ref().map_or(writer, writer_of));
        if let Err(error) = store.publish(&key(CONTESTED), &finding, |_| false) {
            assert!(error.to_string().contains("keep replacing"), "{error}");
        }
    }
}

#[test]
fn sixty_four_writers_under_kill_9_lose_no_published_record_and_expose_no_torn_one() {
    if let Some((store, writer)) = role() {
        return write_until_killed(&Store::at(store), writer);
    }
    let (folder, mut random) = (tempdir().unwrap(), ChaCha8Rng::seed_from_u64(1));
    let store = Store::at(folder.path());
    let stored = |number| store.load(&key(number)).unwrap().as_ref().map(writer_of);
    store
        .publish(&key(CONTESTED), &signed_by(0), |_| true)
        .unwrap();

    let mut writers: Vec<Peer> = (0..WRITERS)
        .map(|n| Peer::start(folder.path(), n))
        .collect();
    writers.shuffle(&mut random);
    writers.iter_mut().for_each(Peer::release);
    let mut published = Vec::new();
    for writer in &mut writers {
        published.push(writer.hear().expect("a writer failed"));
    }
    for mut writer in writers {
        std::thread::sleep(Duration::from_micros(
            random.random_range(0..MAX_PAUSE_MICROS),
        ));
        writer.signal(Signal::KILL);
        published.extend(std::iter::from_fn(|| writer.hear()));
        assert!(writer.was_killed(), "a writer failed");
        assert!(stored(CONTESTED).is_some());
    }
    for said in published {
        assert_eq!(stored(said / WRITERS), Some(said % WRITERS));
    }

    store
        .publish(&key(CONTESTED), &signed_by(0), |_| false)
        .unwrap();
    let mut left = contents(folder.path());
    left.retain(|path| path.extension().is_none_or(|ending| ending != "json"));
    assert!(left.is_empty(), "{left:?}");
}
