//! This thread's own time, which other work on the machine changes little.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let began = now();
    let outcome = work();
    (outcome, now() - began)
}
