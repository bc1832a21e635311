//! A failing file system costs one warning, and never the call.

use std::fs;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::folder::tempdir;
use crate::peers::{Peer, role, say};
use crate::search::{Search, contents, only_record};
use crate::system::Trouble::*;
use crate::system::with;

#[test]
fn when_nothing_can_be_published_the_choice_is_still_made_and_no_file_is_left() {
    for (troubles, cause) in [
        (&[ReadOnly][..], "Read-only file system"),
        (&[Full], "No space left"),
        (&[Full, NoUnnamedFiles], "No space left"),
        (&[Full, LocksFail], "No space left"),
        (&[FileSyncFails], "Input/output error"),
        (&[FileSyncFails, NoUnnamedFiles], "Input/output error"),
        (&[LinkFails, RenameFails], "Input/output error"),
    ] {
        let store = tempdir().unwrap();
        let ended = with(troubles, || Search::new(store.path(), 3).run());
        ended.found(3).warned_once(cause);
        assert!(contents(store.path()).is_empty(), "{troubles:?}");
        Search::new(store.path(), 4).run().found(4).quietly();
    }
}

#[test]
fn a_retune_that_cannot_be_published_leaves_the_old_record_whole() {
    for trouble in [ReadOnly, Full, FileSyncFails, RenameFails] {
        let store = tempdir().unwrap();
        Search::new(store.path(), 3).run();
        let mut retune = Search::new(store.path(), 4);
        retune.retune = true;
        with(&[trouble], || retune.run())
            .found(4)
            .warned_once("cannot");
        only_record(store.path());
        let ended = with(&[trouble], || Search::new(store.path(), 5).run());
        ended.recalled(3).quietly();
    }
}

#[test]
fn a_disk_that_fills_during_the_search_costs_one_warning() {
    let store = tempdir().unwrap();
    let mut search = Search::new(store.path(), 3);
    search.on_check = &|_, _| Full.begin();
    with(&[], || search.run())
        .found(3)
        .warned_once("No space left");
    assert!(contents(store.path()).is_empty());
}

#[test]
fn a_file_system_that_lacks_one_way_to_publish_is_served_by_another() {
    for trouble in [NoUnnamedFiles, LinkFails, RenameFails] {
        let store = tempdir().unwrap();
        let ended = with(&[trouble], || Search::new(store.path(), 3).run());
        ended.found(3).quietly();
        only_record(store.path());
    }
}

#[test]
fn without_locks_or_a_folder_sync_the_winner_is_stored_with_one_warning() {
    for (trouble, cause) in [
        (LocksFail, "file locks do not work"),
        (LocksDoNothing, "file locks do not work"),
        (FolderSyncFails, "cannot sync"),
    ] {
        let store = tempdir().unwrap();
        let search = |favourite| with(&[trouble], || Search::new(store.path(), favourite).run());
        search(3).found(3).warned_once(cause);
        only_record(store.path());
        search(4).recalled(3).quietly();
    }
}

#[test]
fn a_limit_on_file_size_does_not_end_the_process() {
    if let Some((store, limit)) = role() {
        let (current, maximum) = (Some(limit as u64), Some(limit as u64));
        setrlimit(Resource::Fsize, Rlimit { current, maximum }).unwrap();
        Search::new(&store, 3)
            .run()
            .found(3)
            .warned_once("too large");
        return say(limit);
    }
    for limit in [0, 300] {
        let store = tempdir().unwrap();
        assert_eq!(Peer::start(store.path(), limit).hear(), Some(limit));
        assert!(contents(store.path()).is_empty());
    }
}

#[test]
fn a_file_in_place_of_the_store_is_left_as_it_is() {
    let parent = tempdir().unwrap();
    let store = parent.path().join("store");
    fs::write(&store, "precious").unwrap();
    let ended = Search::new(&store, 3).run().found(3);
    ended.warned_once(store.to_str().unwrap());
    assert_eq!(fs::read_to_string(&store).unwrap(), "precious");
}
