//! A map that only grows, and that is read without a lock or an allocation.

use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

/// Each level of the tree uses this many bits of the hash.
const BRANCH_BITS: u32 = 4;

/// The top is wider, since every level saved is a cache miss saved.
const ROOTS: usize = 512;

type Branches<K> = [OnceLock<Box<Node<K>>>; 1 << BRANCH_BITS];

#[derive(Debug)]
struct Node<K> {
    hash: u64,
    key: K,
    value: usize,
    branches: Branches<K>,
}

#[derive(Debug)]
pub(super) struct Table<K> {
    hasher: foldhash::fast::RandomState,
    roots: Box<[OnceLock<Box<Node<K>>>]>,
}

fn branch<K>(branches: &Branches<K>, hash: u64, depth: u32) -> &OnceLock<Box<Node<K>>> {
    &branches[hash.rotate_right(depth.wrapping_mul(BRANCH_BITS)) as usize % branches.len()]
}

impl<K: Hash + Eq + Clone> Table<K> {
    pub fn new() -> Self {
        Self {
            hasher: Default::default(),
            roots: (0..ROOTS).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Takes the top bits of the hash, which the levels below come to last.
    fn root(&self, hash: u64) -> &OnceLock<Box<Node<K>>> {
        &self.roots[(hash >> (u64::BITS - ROOTS.ilog2())) as usize]
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<usize> {
        let hash = self.hasher.hash_one(key);
        let (mut slot, mut depth) = (self.root(hash), 0);
        loop {
            let node = slot.get()?;
            if node.hash == hash && node.key == *key {
                return Some(node.value);
            }
            (slot, depth) = (branch(&node.branches, hash, depth), depth + 1);
        }
    }

    /// Adds `value` unless `key` has one already.
    pub fn insert(&self, key: &K, value: usize) {
        let hash = self.hasher.hash_one(key);
        let (mut slot, mut depth) = (self.root(hash), 0);
        loop {
            let node = slot.get_or_init(|| {
                Box::new(Node {
                    hash,
                    key: key.clone(),
                    value,
                    branches: Default::default(),
                })
            });
            if node.key == *key {
                return;
            }
            (slot, depth) = (branch(&node.branches, hash, depth), depth + 1);
        }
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
}
