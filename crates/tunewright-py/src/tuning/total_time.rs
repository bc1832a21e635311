//! How long this process has tuned, and how long it may.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_engine::mutex::lock;
use tunewright_kernel::Allowance;

use super::spec::duration;

/// Exploring is planned for at least this long. A smaller `total_time` spreads it over several
/// runs, and does not make it shallower.
const MIN_ALLOWANCE: Duration = Duration::from_secs(60);

pub static ALLOWANCE: Mutex<Allowance> = Mutex::new(Allowance::new(MIN_ALLOWANCE));

static CLOCK: Mutex<Clock> = Mutex::new(Clock {
    limit: None,
    spent: Duration::ZERO,
    running: None,
});

struct Clock {
    limit: Option<Duration>,
    spent: Duration,
    /// Since when, and for how many threads.
    running: Option<(Instant, usize)>,
}

/// The time counts while any of these lives.
pub struct Stopwatch(Instant);

impl Stopwatch {
    pub fn start() -> Self {
        let now = Instant::now();
        lock(&CLOCK).running.get_or_insert((now, 0)).1 += 1;
        Self(now)
    }

    /// Has exploring leave room for what was timed, if they share a limit.
    pub(super) fn count_against_exploring(&self) {
        if lock(&CLOCK).limit.is_some() {
            lock(&ALLOWANCE).spend(self.0.elapsed());
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let mut clock = lock(&CLOCK);
        let is_last = |(_, count): &mut (Instant, usize)| {
            *count -= 1;
            *count == 0
        };
        if let Some((since, _)) = clock.running.take_if(is_last) {
            clock.spent += since.elapsed();
        }
    }
}

pub fn is_out_of_time() -> bool {
    let clock = lock(&CLOCK);
    let running = clock.running.map(|(since, _)| since.elapsed());
    (clock.limit).is_some_and(|limit| clock.spent + running.unwrap_or_default() >= limit)
}

/// The time that has been spent counts toward the new limit.
#[pyfunction]
pub fn set_total_time(seconds: Option<f64>) {
    let limit = duration(seconds);
    lock(&CLOCK).limit = limit;
    lock(&ALLOWANCE).set_total(MIN_ALLOWANCE.max(limit.unwrap_or_default()));
}
