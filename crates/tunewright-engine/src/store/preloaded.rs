//! Records that were read ahead of time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Key, Record, Size};

/// Winners that were read ahead of time, without their trials.
#[derive(Clone, Debug, Default)]
pub struct Preloaded(pub(super) Arc<BTreeMap<Key, Record>>);

impl Preloaded {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The sizes for which `key` has a winner.
    pub(super) fn sizes(&self, key: &Key) -> Vec<Size> {
        let later = self.0.range(key.of_size(Size::default())..);
        later.map_while(|(other, _)| key.size_in(other)).collect()
    }

    pub(super) fn get(&self, key: &Key) -> Option<Record> {
        let trusted = || self.0.get(&key.for_model()).filter(|found| found.imported);
        self.0.get(key).or_else(trusted).cloned()
    }
}
