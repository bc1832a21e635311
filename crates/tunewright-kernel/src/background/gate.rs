//! Holds a search's threads back until the program opens a slice for them.
//!
//! All that a search does on the device or in the program's interpreter lies in a [`Section`]. The
//! rest, such as choosing the next candidate or waiting for a compile, disturbs nobody.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tunewright_engine::Clock;
use tunewright_engine::mutex::lock;

/// A search that asks for no section for this long is waiting for something else.
const GRACE: Duration = Duration::from_millis(1);

/// Lets one thread through at a time, so that a slice overruns by one step of work at most.
#[derive(Debug, Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
    is_cancelled: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    closes: Option<Instant>,
    stays_open: bool,
    /// The thread that is inside, and in how many sections.
    inside: Option<(ThreadId, usize)>,
    waiting: usize,
    /// Since when threads have waited with none inside, and for how long they did before.
    held_since: Option<Instant>,
    held: Duration,
}

impl State {
    /// Follows each change of who waits or is inside.
    fn count_hold(&mut self) {
        let (now, is_held) = (Instant::now(), self.waiting > 0 && self.inside.is_none());
        self.held += self.held_since.map_or(Duration::ZERO, |since| now - since);
        self.held_since = is_held.then_some(now);
    }

    fn is_open(&self) -> bool {
        self.stays_open || self.closes.is_some_and(|end| Instant::now() < end)
    }
}

/// The program waits while this lives.
#[derive(Debug)]
pub struct Section<'a>(&'a Gate);

/// A section does not end. It may be waiting for a lock that the held program has.
#[derive(Debug, PartialEq, Eq)]
pub struct Stalled;

impl Gate {
    /// Waits for a slice, unless this thread is in a section already.
    pub fn enter(&self) -> Section<'_> {
        let mut state = lock(&self.state);
        match &mut state.inside {
            Some((id, depth)) if *id == thread::current().id() => *depth += 1,
            _ => self.take(state, 1),
        }
        Section(self)
    }

    fn take(&self, mut state: MutexGuard<State>, depth: usize) {
        state.waiting += 1;
        state.count_hold();
        let must_wait = |state: &mut State| state.inside.is_some() || !state.is_open();
        let woken = self.changed.wait_while(state, must_wait);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state.inside = Some((thread::current().id(), depth));
        state.count_hold();
    }

    /// Lets the program go on during `wait`, and beyond it if the slice has ended by then.
    pub fn outside<T>(&self, wait: impl FnOnce() -> T) -> T {
        let is_ours = |(id, _): &mut (ThreadId, usize)| *id == thread::current().id();
        let mut state = lock(&self.state);
        let left = state.inside.take_if(is_ours);
        state.count_hold();
        drop(state);
        self.changed.notify_all();
        let result = wait();
        if let Some((_, depth)) = left {
            self.take(lock(&self.state), depth);
        }
        result
    }

    /// Ends the slice at the next pause.
    pub fn close(&self) {
        lock(&self.state).closes = None;
    }

    /// Whether a slice would be used.
    pub fn is_awaited(&self) -> bool {
        lock(&self.state).waiting > 0
    }

    /// A slice. It returns once `time` is up or the search has no use for it, and no thread is in
    /// a section. It fails, with a thread still inside, if that overruns by `max_overrun`.
    pub fn open_for(&self, time: Duration, max_overrun: Duration) -> Result<(), Stalled> {
        let (mut state, closes) = (lock(&self.state), Instant::now() + time);
        state.closes = Some(closes);
        self.changed.notify_all();
        let mut busy = Instant::now();
        while state.inside.is_some() || (state.is_open() && busy.elapsed() < GRACE) {
            if state.inside.is_some() && closes.elapsed() > max_overrun {
                return Err(Stalled);
            }
            let woken = self.changed.wait_timeout(state, GRACE);
            let (held, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            state = held;
            if !wait.timed_out() || state.inside.is_some() || state.waiting > 0 {
                busy = Instant::now();
            }
        }
        state.closes = None;
        Ok(())
    }

    /// Asks the search to stop. It still needs slices to give its memory back.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Whether the search should stop.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// Cancels the search and holds it back no longer, as when the program has ended.
    pub fn release(&self) {
        self.cancel();
        lock(&self.state).stays_open = true;
        self.changed.notify_all();
    }
}

impl Clock for Gate {
    fn now(&self) -> Instant {
        let state = lock(&self.state);
        state.held_since.unwrap_or_else(Instant::now) - state.held
    }
}

impl Drop for Section<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        // After a panic outside the gate, another thread may be inside.
        state.inside.take_if(|(id, depth)| {
            *depth -= usize::from(*id == thread::current().id());
            *depth == 0
        });
        state.count_hold();
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn work_happens_only_within_slices_and_on_one_thread_at_a_time() {
        let (gate, is_open) = (&Gate::default(), &AtomicBool::new(false));
        let (inside, done) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
        let work = || {
            let _sections = [gate.enter(), gate.enter()];
            for _ in 0..50 {
                assert_eq!(inside.fetch_add(1, Relaxed), 0);
                thread::sleep(Duration::from_micros(200));
                assert!(is_open.load(Relaxed));
                inside.fetch_sub(1, Relaxed);
                gate.outside(|| done.fetch_add(1, Relaxed));
            }
        };
        let mut slices = 0;
        thread::scope(|scope| {
            let threads = [scope.spawn(work), scope.spawn(work)];
            while !threads.iter().all(|thread| thread.is_finished()) {
                is_open.store(true, Relaxed);
                gate.open_for(Duration::from_millis(2), Duration::MAX)
                    .unwrap();
                is_open.store(false, Relaxed);
                thread::sleep(Duration::from_millis(1));
                slices += 1;
            }
        });
        assert_eq!(done.load(Relaxed), 100);
        assert!(slices >= 10);
    }

    #[test]
    fn an_unused_slice_ends_and_a_search_that_waits_spends_no_time() {
        let gate = Gate::default();
        gate.open_for(Duration::from_secs(3600), Duration::MAX)
            .unwrap();
        thread::scope(|scope| {
            scope.spawn(|| drop(gate.enter()));
            while !gate.is_awaited() {
                thread::yield_now();
            }
            let before = gate.now();
            thread::sleep(Duration::from_millis(1));
            assert_eq!(gate.now(), before);
            gate.release();
        });
        assert!(gate.is_cancelled() && !gate.is_awaited());
    }

    #[test]
    fn a_section_that_waits_for_the_program_does_not_hold_it_for_good() {
        let (gate, shared) = (Gate::default(), Mutex::new(()));
        thread::scope(|scope| {
            let _held = lock(&shared);
            scope.spawn(|| drop((gate.enter(), lock(&shared))));
            let time = Duration::from_millis(5);
            while gate.open_for(time, time).is_ok() {}
            assert!(lock(&gate.state).inside.is_some());
        });
    }
}
