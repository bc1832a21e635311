//! Whatever lies where a record should, the call succeeds.

use std::fs;
use std::fs::File;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::folder::tempdir;
use crate::search::{CANDIDATES, Search, only_record};

fn rewrite(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "{text}");
    fs::write(path, text.replacen(old, new, 1)).unwrap();
}

fn resize(path: &Path, length: u64) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(length).unwrap();
}

#[test]
fn a_damaged_record_costs_one_warning_and_is_replaced() {
    let damages: [fn(&Path); 8] = [
        |path| resize(path, 0),
        |path| resize(path, 100),
        |path| resize(path, 1 << 30),
        |path| fs::write(path, [0xff; 100]).unwrap(),
        |path| fs::write(path, "[".repeat(100_000)).unwrap(),
        |path| rewrite(path, r#""format":1"#, r#""format":0"#),
        |path| rewrite(path, r#""phase":"""#, r#""phase":"other""#),
        |path| {
            fs::remove_file(path).unwrap();
            mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR).unwrap();
        },
    ];
    let store = tempdir().unwrap();
    Search::new(store.path(), 0).run();
    for (favourite, damage) in (1..).zip(damages) {
        damage(&only_record(store.path()));
        let ended = Search::new(store.path(), favourite).run();
        ended.found(favourite).warned_once("damaged");
        Search::new(store.path(), 0)
            .run()
            .recalled(favourite)
            .quietly();
    }
    only_record(store.path());
}

#[test]
fn a_record_with_any_byte_changed_still_gives_a_current_candidate() {
    let (store, mut random) = (tempdir().unwrap(), ChaCha8Rng::seed_from_u64(1));
    Search::new(store.path(), 3).run();
    let path = only_record(store.path());
    let whole = fs::read(&path).unwrap();
    for _ in 0..100 {
        let mut bytes = whole.clone();
        bytes[random.random_range(0..whole.len())] ^= 1 << random.random_range(0..8);
        fs::write(&path, bytes).unwrap();
        let ended = Search::new(store.path(), 3).run();
        assert!(ended.winner() < CANDIDATES && ended.warnings.len() <= 1);
        only_record(store.path());
    }
}

#[test]
fn a_record_whose_winner_is_not_a_current_candidate_is_ignored() {
    for design in [r#"["9"]"#, "[]", r#"["3","3"]"#] {
        let store = tempdir().unwrap();
        Search::new(store.path(), 3).run();
        rewrite(&only_record(store.path()), r#"["3"]"#, design);
        Search::new(store.path(), 4).run().found(4).quietly();
        Search::new(store.path(), 5).run().recalled(4).quietly();
    }
}

#[test]
fn a_newer_record_is_neither_believed_nor_replaced_even_by_a_retune() {
    let store = tempdir().unwrap();
    Search::new(store.path(), 3).run();
    let path = only_record(store.path());
    rewrite(&path, r#""format":1"#, r#""format":2"#);
    let newer = fs::read(&path).unwrap();
    for retune in [false, true] {
        let mut search = Search::new(store.path(), 4);
        search.retune = retune;
        search.run().found(4).warned_once("newer tunewright");
        assert_eq!(fs::read(only_record(store.path())).unwrap(), newer);
    }
}

#[test]
fn a_folder_in_place_of_a_record_or_its_lock_costs_one_warning() {
    for extension in ["json", "lock"] {
        let store = tempdir().unwrap();
        Search::new(store.path(), 3).run();
        let path = only_record(store.path());
        fs::remove_file(&path).unwrap();
        fs::create_dir(path.with_extension(extension)).unwrap();
        let ended = Search::new(store.path(), 4).run();
        ended.found(4).warned_once(extension);
    }
}
