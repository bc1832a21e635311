//! The process-wide counters of `tunewright.stats()`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;

#[derive(Clone, Copy)]
pub enum Counter {
    Tunings,
    Trials,
    DiskHits,
    NativeLaunches,
    FallbackLaunches,
    CaptureMisses,
    FrozenMisses,
}

/// In the order of [`Counter`].
const NAMES: [&str; 7] = [
    "tunings",
    "trials",
    "disk_hits",
    "native_launches",
    "fallback_launches",
    "capture_misses",
    "frozen_misses",
];

static COUNTS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];

impl Counter {
    #[inline]
    pub fn bump(self) {
        COUNTS[self as usize].fetch_add(1, Relaxed);
    }
}

#[pyfunction]
pub fn count_frozen_miss() {
    Counter::FrozenMisses.bump();
}

/// Every counter, with its name.
#[pyfunction]
pub fn stats() -> Vec<(&'static str, u64)> {
    NAMES
        .into_iter()
        .zip(COUNTS.iter().map(|count| count.load(Relaxed)))
        .collect()
}
