//! A map that only grows, and that is read without a lock or an allocation.
//!
//! Entries lie in one array, so a look-up costs about one cache miss at any size. When that is half
//! full they are copied to a larger one. The old ones stay, since a reader may still be in them.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use tunewright_engine::mutex::lock;

const FIRST_SLOTS: usize = 64;

/// Each array is twice the size of the last, so memory ends before these do.
const ARRAYS: usize = 40;

#[derive(Clone, Debug)]
struct Entry<K> {
    hash: usize,
    key: K,
    value: usize,
}

type Slot<K> = OnceLock<Entry<K>>;
type Array<K> = OnceLock<Box<[Slot<K>]>>;

#[derive(Debug)]
pub(super) struct Table<K> {
    hasher: foldhash::quality::RandomState,
    arrays: Box<[Array<K>]>,
    newest: AtomicUsize,
    /// Its lock makes writers take turns.
    count: Mutex<usize>,
}

/// Puts `entry` in the first free slot from its own on.
fn place<K>(slots: &[Slot<K>], mut entry: Entry<K>) {
    let mut at = entry.hash;
    while let Err(refused) = slots[at & (slots.len() - 1)].set(entry) {
        (entry, at) = (refused, at.wrapping_add(1));
    }
}

impl<K: Hash + Eq + Clone> Table<K> {
    pub fn new() -> Self {
        Self {
            hasher: Default::default(),
            arrays: (0..ARRAYS).map(|_| OnceLock::new()).collect(),
            newest: AtomicUsize::new(0),
            count: Mutex::new(0),
        }
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<usize> {
        let slots = self.arrays[self.newest.load(Ordering::Acquire)].get()?;
        let hash = self.hasher.hash_one(key) as usize;
        let mut at = hash;
        loop {
            let entry = slots[at & (slots.len() - 1)].get()?;
            if entry.hash == hash && entry.key == *key {
                return Some(entry.value);
            }
            at = at.wrapping_add(1);
        }
    }

    /// Adds `value` unless `key` has one already.
    pub fn insert(&self, key: &K, value: usize) {
        let mut count = lock(&self.count);
        if self.get(key).is_some() {
            return;
        }
        *count += 1;
        let size = (2 * *count).next_power_of_two().max(FIRST_SLOTS);
        let fitting = (size / FIRST_SLOTS).ilog2() as usize;
        let old = self.arrays[self.newest.load(Ordering::Acquire)].get();
        let slots = self.arrays[fitting].get_or_init(|| {
            let slots: Box<[_]> = (0..size).map(|_| OnceLock::new()).collect();
            for entry in old.into_iter().flatten().filter_map(OnceLock::get) {
                place(&slots, entry.clone());
            }
            slots
        });
        let (hash, key) = (self.hasher.hash_one(key) as usize, key.clone());
        place(slots, Entry { hash, key, value });
        self.newest.store(fitting, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_keeps_its_first_value() {
        let table = Table::new();
        for key in 0..5000 {
            table.insert(&key, key * 2);
            table.insert(&key, 1);
        }
        assert!((0..5000).all(|key| table.get(&key) == Some(key * 2)));
        assert_eq!(table.get(&5000), None);
    }

    #[test]
    fn no_key_is_lost_while_other_threads_make_it_grow() {
        let table = &Table::new();
        std::thread::scope(|scope| {
            for first in 0..4 {
                scope.spawn(move || {
                    for key in (first..20_000).step_by(4) {
                        table.insert(&key, key);
                        assert_eq!(
                            (table.get(&first), table.get(&key)),
                            (Some(first), Some(key))
                        );
                    }
                });
            }
        });
        assert!((0..20_000).all(|key| table.get(&key) == Some(key)));
    }
}
