//! When the program may be held for a search: within its share of the time, on an idle device, and
//! while no thread captures a graph.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_engine::lock::DeviceLock;
use tunewright_engine::mutex::lock;

use crate::error::value_error;
use crate::tuning::{Gpu, Stopwatch};

/// One step of a search may overrun it.
pub(super) const LENGTH: Duration = Duration::from_millis(15);

const VARIABLE: &str = "TUNEWRIGHT_BACKGROUND_SHARE";
const DEFAULT_SHARE: f64 = 0.05;

/// Ranks wait for each other's slices, so they divide the share. Up to a machine's worth of them
/// also divide the keys, through the store.
const MAX_RANKS: u32 = 8;

/// What the caller's stream holds is work that the program would wait for anyway.
pub(super) const MAX_DRAIN: Duration = Duration::from_secs(2);

static TURNS: Mutex<Turns> = Mutex::new(Turns::of(0));
static ENDED: Condvar = Condvar::new();

thread_local! {
    /// What this thread does lies within a slice already.
    pub(super) static IS_SEARCH: Cell<bool> = const { Cell::new(false) };
}

struct Turns {
    process: u32,
    /// Before this, slices would take more than their share.
    due: Option<Instant>,
    is_in_slice: bool,
    captures: usize,
}

impl Turns {
    const fn of(process: u32) -> Self {
        Self {
            process,
            due: None,
            is_in_slice: false,
            captures: 0,
        }
    }

    fn allow_a_slice(&self) -> bool {
        !self.is_in_slice && self.captures == 0 && self.due.is_none_or(|it| it <= Instant::now())
    }
}

/// A fork has none of its parent's threads.
fn turns() -> MutexGuard<'static, Turns> {
    let (mut turns, process) = (lock(&TURNS), std::process::id());
    if turns.process != process {
        *turns = Turns::of(process);
    }
    turns
}

pub(super) fn is_due() -> bool {
    turns().allow_a_slice()
}

pub(super) fn is_capturing() -> bool {
    turns().captures > 0
}

/// Waits for a slice to end, since what a search does would break the capture.
#[pyfunction]
pub fn begin_capture(py: Python) {
    py.detach(|| {
        let woken = ENDED.wait_while(turns(), |turns| turns.is_in_slice && !IS_SEARCH.get());
        woken.unwrap_or_else(PoisonError::into_inner).captures += 1;
    });
}

#[pyfunction]
pub fn end_capture() {
    let mut turns = turns();
    turns.captures = turns.captures.saturating_sub(1);
}

/// This process's share of the wall time.
pub fn share(py: Python) -> PyResult<f64> {
    let text = std::env::var_os(VARIABLE).unwrap_or_default();
    let share = match text.to_string_lossy().trim() {
        "" => DEFAULT_SHARE,
        text => parse_share(text).ok_or_else(|| {
            value_error(format!(
                "{VARIABLE} is `{text}`; use a share from 0.01% to 100%, such as 5% or 0.05"
            ))
        })?,
    };
    let ranks = || -> PyResult<u32> {
        let group = (py.import("sys")?.getattr("modules")?).get_item("torch.distributed")?;
        match group.call_method0("is_initialized")?.is_truthy()? {
            true => group.call_method0("get_world_size")?.extract(),
            false => Ok(1),
        }
    };
    Ok(share / f64::from(ranks().unwrap_or(1).clamp(1, MAX_RANKS)))
}

fn parse_share(text: &str) -> Option<f64> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |it| (it, 100.0));
    let share = number.trim().parse::<f64>().ok()? / whole;
    (1e-4..=1.0).contains(&share).then_some(share)
}

/// Time in which the program is held. Its end puts the next one off in proportion.
pub struct Slice {
    share: f64,
    began: Instant,
    _stopwatch: Option<Stopwatch>,
    device: Option<DeviceLock>,
}

impl Slice {
    /// One for work on the host alone, if it is due.
    pub(super) fn on_host(share: f64) -> Option<Self> {
        let mut turns = turns();
        turns.is_in_slice = turns.allow_a_slice().then_some(true)?;
        Some(Self {
            share,
            began: Instant::now(),
            _stopwatch: None,
            device: None,
        })
    }

    /// One for work on `gpu`, if it is due and that falls idle. It blocks, so needs the GIL released.
    pub(super) fn on(gpu: Option<&Gpu>, share: f64) -> Option<Self> {
        let mut slice = Self::on_host(share)?;
        if let Some(gpu) = gpu {
            gpu.is_drained_within(MAX_DRAIN).then_some(())?;
            slice.began = Instant::now();
            gpu.is_idle().then_some(())?;
            let device = DeviceLock::acquire_within(&gpu.identity.uuid, Duration::ZERO);
            slice.device = Some(device?);
        }
        slice._stopwatch = Some(Stopwatch::start());
        Some(slice)
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }
}

impl Drop for Slice {
    fn drop(&mut self) {
        let mut turns = turns();
        turns.due = Some(self.began + self.elapsed().div_f64(self.share));
        turns.is_in_slice = false;
        ENDED.notify_all();
    }
}
