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
}

/// In the order of [`Counter`]. Python alone counts those after its last.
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

/// Adds one to the counter called `name`.
#[pyfunction]
pub fn count(name: &str) -> PyResult<()> {
    let position = NAMES.iter().position(|known| *known == name);
    let position =
        position.ok_or_else(|| crate::value_error(format!("no counter is called {name}")))?;
    COUNTS[position].fetch_add(1, Relaxed);
    Ok(())
}

/// Every counter, with its name.
#[pyfunction]
pub fn stats() -> Vec<(&'static str, u64)> {
    NAMES
        .into_iter()
        .zip(COUNTS.iter().map(|count| count.load(Relaxed)))
        .collect()
}
