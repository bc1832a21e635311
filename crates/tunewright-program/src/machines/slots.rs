//! Which workers are free, and how each one's baseline compares with the others'.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tunewright_engine::mutex::lock;

#[derive(Clone, Default)]
struct Slot {
    is_taken: bool,
    is_retired: bool,
    baseline: Option<f64>,
}

struct State {
    slots: Vec<Slot>,
    /// What every baseline is scaled to.
    unit: Option<f64>,
}

/// Workers are known by their place in the list.
pub struct WorkerSlots {
    state: Mutex<State>,
    changed: Condvar,
}

/// Frees its worker when it is dropped.
pub struct SlotGuard<'a> {
    slots: &'a WorkerSlots,
    pub place: usize,
}

impl Drop for SlotGuard<'_> {
    fn drop(&mut self) {
        self.slots.state().slots[self.place].is_taken = false;
        self.slots.changed.notify_all();
    }
}

impl WorkerSlots {
    pub fn new(workers: usize) -> Self {
        let slots = vec![Slot::default(); workers];
        Self {
            state: Mutex::new(State { slots, unit: None }),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The workers that are not retired. The first is the primary.
    pub fn places(&self) -> Vec<usize> {
        let slots = &self.state().slots;
        (0..slots.len())
            .filter(|&place| !slots[place].is_retired)
            .collect()
    }

    /// Waits for the first worker that is free. `None` once all are retired.
    pub fn take(&self) -> Option<SlotGuard<'_>> {
        let must_wait = |state: &mut State| {
            let mut left = state
                .slots
                .iter()
                .filter(|slot| !slot.is_retired)
                .peekable();
            left.peek().is_some() && left.all(|slot| slot.is_taken)
        };
        let state = self.changed.wait_while(self.state(), must_wait);
        let slots = &mut state.unwrap_or_else(PoisonError::into_inner).slots;
        let place = slots
            .iter()
            .position(|slot| !slot.is_retired && !slot.is_taken)?;
        slots[place].is_taken = true;
        Some(SlotGuard { slots: self, place })
    }

    pub fn retire(&self, place: usize) {
        self.state().slots[place].is_retired = true;
        self.changed.notify_all();
    }

    pub fn set_unit(&self, unit: f64) {
        self.state().unit = Some(unit);
    }

    pub fn set_baseline(&self, place: usize, baseline: f64) {
        self.state().slots[place].baseline = Some(baseline);
    }

    /// Those of the workers that are not retired, with their places.
    pub fn baselines(&self) -> Vec<(usize, f64)> {
        let slots = &self.state().slots;
        let left = slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| !slot.is_retired);
        left.filter_map(|(place, slot)| Some((place, slot.baseline?)))
            .collect()
    }

    /// What a worker's values are multiplied by. Baselines of zero or of either sign have no ratio.
    pub fn scale(&self, place: usize) -> f64 {
        let state = self.state();
        let ratio = state.unit.zip(state.slots[place].baseline);
        let ratio = ratio.map(|(unit, own)| unit / own);
        ratio
            .filter(|ratio| ratio.is_normal() && *ratio > 0.0)
            .unwrap_or(1.0)
    }

    /// How far apart the baselines are, in percent of the one that is nearest to zero.
    pub fn gap_percent(&self) -> f64 {
        let baselines = self.baselines();
        let values = || baselines.iter().map(|(_, baseline)| *baseline);
        let gap = values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min);
        let least = values().map(f64::abs).fold(f64::MAX, f64::min);
        if gap > 0.0 { 100.0 * gap / least } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn baselines_of_any_sign_give_a_scale_that_keeps_the_order() {
        for (first, second, scale, gap) in [
            (2.0, 4.0, 0.5, 100.0),
            (-3.0, -2.0, 1.5, 50.0),
            (0.0, 0.0, 1.0, 0.0),
            (1.0, 0.0, 1.0, f64::INFINITY),
            (1.0, -1.0, 1.0, 200.0),
        ] {
            let slots = WorkerSlots::new(2);
            slots.set_unit(first);
            slots.set_baseline(0, first);
            slots.set_baseline(1, second);
            assert_eq!((slots.scale(1), slots.gap_percent()), (scale, gap));
        }
    }
}
