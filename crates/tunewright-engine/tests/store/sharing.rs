//! Searches for one key that run at the same time.

use std::fs;
use std::path::Path;
use std::sync::Barrier;
use std::time::Duration;

use rustix::process::Signal;
use tunewright_engine::Context;

use crate::folder::tempdir;
use crate::peers::{Peer, role, say, wait_for_release};
use crate::search::{CANDIDATES, Search, only_record};
use crate::system::Trouble::*;
use crate::system::{Trouble, with};

const RANKS: usize = 8;

/// The candidate at which the peer numbered 0 halts.
const RISKY: usize = 2;

/// Peer 0 halts in mid-search. Each of the others has its own favourite, and says its winner.
fn act(store: &Path, number: usize, lock_wait: Duration) {
    let halt = |candidate, _: &Context| {
        if candidate == RISKY {
            say(RISKY);
            wait_for_release();
        }
    };
    let mut search = Search::new(store, number);
    search.lock_wait = lock_wait;
    if number == 0 {
        (search.favourite, search.on_check) = (RISKY, &halt);
    } else {
        wait_for_release();
    }
    say(search.run().winner());
}

fn halted_peer(store: &Path) -> Peer {
    let mut peer = Peer::start(store, 0);
    assert_eq!(peer.hear(), Some(RISKY));
    peer
}

fn start_ranks(store: &Path) -> Vec<Peer> {
    let mut ranks: Vec<Peer> = (1..=RANKS).map(|n| Peer::start(store, n)).collect();
    ranks.iter_mut().for_each(Peer::release);
    ranks
}

#[track_caller]
fn agreed(winners: impl IntoIterator<Item = usize>) -> usize {
    let winners: Vec<usize> = winners.into_iter().collect();
    assert_eq!(winners, [winners[0]; RANKS]);
    winners[0]
}

fn agreed_by(mut ranks: Vec<Peer>) -> usize {
    agreed(ranks.iter_mut().map(|rank| rank.hear().unwrap()))
}

#[test]
fn eight_cold_processes_agree_and_do_not_wait_for_a_killed_peer() {
    if let Some((store, number)) = role() {
        return act(&store, number, Duration::MAX);
    }
    let store = tempdir().unwrap();
    let doomed = halted_peer(store.path());
    let ranks = start_ranks(store.path());
    doomed.signal(Signal::KILL);
    let winner = agreed_by(ranks);
    let ended = Search::new(store.path(), 0).run().recalled(winner);
    assert_eq!(ended.blamed(), [RISKY.to_string()]);
}

#[test]
fn eight_cold_processes_agree_after_a_bounded_wait_for_a_stopped_peer_and_so_does_it() {
    if let Some((store, number)) = role() {
        return act(&store, number, Duration::from_millis(100));
    }
    let store = tempdir().unwrap();
    let mut stopped = halted_peer(store.path());
    stopped.signal(Signal::STOP);
    let winner = agreed_by(start_ranks(store.path()));
    stopped.signal(Signal::CONT);
    stopped.release();
    assert_eq!(stopped.hear(), Some(winner));
    only_record(store.path());
    assert!(Search::new(store.path(), 0).run().blamed().is_empty());
}

#[test]
fn eight_cold_processes_agree_where_locks_do_nothing() {
    if let Some((store, number)) = role() {
        LocksDoNothing.begin();
        return act(&store, number, Duration::MAX);
    }
    let store = tempdir().unwrap();
    let winner = agreed_by(start_ranks(store.path()));
    let ended = Search::new(store.path(), 0).run().recalled(winner);
    assert!(ended.blamed().is_empty());
}

#[test]
fn where_locks_do_nothing_a_restart_still_skips_the_candidate_that_ended_the_process() {
    if let Some((store, number)) = role() {
        LocksDoNothing.begin();
        return act(&store, number, Duration::MAX);
    }
    let store = tempdir().unwrap();
    drop(halted_peer(store.path()));
    let ended = with(&[LocksDoNothing], || Search::new(store.path(), 5).run()).found(5);
    assert_eq!(ended.blamed(), [RISKY.to_string()]);
    assert_eq!(ended.outcome.trials, CANDIDATES - RISKY - 1);
    only_record(store.path());
}

#[test]
fn a_second_search_neither_blames_the_running_candidate_of_the_first_nor_takes_its_folder() {
    for (trouble, retune) in [
        (LocksDoNothing, false),
        (LocksFail, false),
        (LocksFail, true),
    ] {
        let store = tempdir().unwrap();
        let intrude = |candidate, context: &Context| {
            if candidate != RISKY {
                return;
            }
            let folder = context.folder.unwrap();
            fs::write(folder.join("build"), "").unwrap();
            let keep_out = |_, context: &Context| assert_ne!(context.folder, Some(folder));
            let mut second = Search::new(store.path(), RISKY);
            (second.retune, second.on_check) = (retune, &keep_out);
            assert!(second.run().found(RISKY).blamed().is_empty());
            assert!(folder.join("build").exists());
        };
        let mut first = Search::new(store.path(), 5);
        first.on_check = &intrude;
        with(&[trouble], || first.run()).found(RISKY);
        only_record(store.path());
    }
}

/// Searches that have all begun before any of them gets past its first candidate.
fn dead_heat(store: &Path, troubles: &[Trouble]) -> usize {
    let barrier = Barrier::new(RANKS);
    let search = |favourite| {
        let wait = |candidate, _: &Context| {
            if candidate == 1 {
                barrier.wait();
            }
        };
        let mut search = Search::new(store, favourite);
        (search.lock_wait, search.on_check) = (Duration::ZERO, &wait);
        with(troubles, || search.run()).winner()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (1..=RANKS)
            .map(|n| scope.spawn(move || search(n)))
            .collect();
        agreed(threads.into_iter().map(|thread| thread.join().unwrap()))
    })
}

#[test]
fn searches_that_publish_at_once_agree_even_on_replacing_a_damaged_record() {
    for troubles in [
        &[][..],
        &[FolderSyncFails],
        &[NoUnnamedFiles, LocksDoNothing],
    ] {
        let store = tempdir().unwrap();
        for _ in 0..5 {
            let winner = dead_heat(store.path(), troubles);
            Search::new(store.path(), 0).run().recalled(winner);
            fs::write(only_record(store.path()), "damaged").unwrap();
        }
    }
}

#[test]
fn a_search_that_cannot_publish_takes_the_winner_of_one_that_could() {
    let store = tempdir().unwrap();
    let overtake = |candidate, _: &Context| {
        if candidate == RISKY {
            let mut other = Search::new(store.path(), 4);
            other.lock_wait = Duration::ZERO;
            other.run().found(4).quietly();
            ReadOnly.begin();
        }
    };
    let mut search = Search::new(store.path(), 5);
    search.on_check = &overtake;
    with(&[], || search.run()).found(4);
}
