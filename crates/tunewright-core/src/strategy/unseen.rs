//! Knows which designs have been proposed or told, and finds others.

use std::collections::HashSet;

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::Proposal;
use crate::space::{Found, Walk};
use crate::{Path, Space};

/// Random draws before the space counts as nearly used up, and is swept in order for what is left.
const DRAWS: usize = 16;

/// Blind draws in a grid, which keep a draw even where one combination in a hundred is valid.
const THROWS: usize = 500;

/// How many designs one stretch of a sweep gathers.
const RESERVE: usize = 1_024;

/// Stretches in a row without a design, some seconds in all, after which a strategy that does not
/// promise every design gives up.
const MAX_BARREN_STRETCHES: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Unseen {
    told: HashSet<Path>,
    out: Vec<Path>,
    sweep: Option<Walk>,
    /// What the sweep has found, the next one last.
    reserve: Vec<Path>,
    /// Nothing has been told since the sweep began, so it has missed no part of a tree.
    sweep_is_current: bool,
    barren_stretches: usize,
}

impl Unseen {
    pub fn contains(&self, path: &[usize]) -> bool {
        !self.told.contains(path) && !self.out.iter().any(|out| path.starts_with(out))
    }

    /// How many proposals have not been told yet.
    pub fn out(&self) -> usize {
        self.out.len()
    }

    pub fn propose(&mut self, path: Path) -> Proposal {
        self.out.push(path.clone());
        Proposal::Try(path)
    }

    pub fn tell(&mut self, path: &[usize]) {
        self.out.retain(|out| !path.starts_with(out));
        self.told.insert(path.to_vec());
        self.sweep_is_current = false;
    }

    /// Proposes the next unseen design in the space's order.
    pub fn first(&mut self, space: &Space) -> Proposal {
        self.swept(space, |reserve| reserve.reverse())
    }

    /// Proposes an unseen design at random.
    pub fn any(&mut self, space: &Space, rng: &mut ChaCha8Rng) -> Proposal {
        if self.barren_stretches >= MAX_BARREN_STRETCHES {
            return Proposal::Done;
        }
        let is_costly = space.affordable_walks() < DRAWS && space.is_sparse();
        let draws = match self.barren_stretches > 0 || is_costly {
            true => 1,
            false => DRAWS,
        };
        let mut drawn = (0..draws).filter_map(|_| space.draw(THROWS, rng));
        match drawn.find(|path| self.contains(path)) {
            Some(path) => {
                self.barren_stretches = 0;
                self.propose(path)
            }
            None => self.swept(space, |reserve| reserve.shuffle(rng)),
        }
    }

    fn swept(&mut self, space: &Space, mut order: impl FnMut(&mut [Path])) -> Proposal {
        loop {
            while let Some(path) = self.reserve.pop() {
                // A tree may have grown past a design that was partial when it was found.
                if self.contains(&path) && (!space.grows() || space.admits(&path)) {
                    self.barren_stretches = 0;
                    return self.propose(path);
                }
            }
            let ended = self.gather(space);
            order(&mut self.reserve);
            if !self.reserve.is_empty() {
                continue;
            }
            if !ended {
                self.barren_stretches += 1;
                return Proposal::Looking;
            }
            match (space.grows(), self.sweep_is_current) {
                (true, false) => self.sweep = None,
                (true, true) if !self.out.is_empty() => return Proposal::Wait,
                _ => return Proposal::Done,
            }
        }
    }

    /// Sweeps on for one stretch, or until the reserve is full. True at the sweep's end.
    fn gather(&mut self, space: &Space) -> bool {
        self.sweep_is_current |= self.sweep.is_none();
        let mut sweep = self.sweep.take().unwrap_or_else(|| Walk::below(space, &[]));
        let mut effort = 0;
        let ended = loop {
            match sweep.advance(space, Walk::STRETCH, |_, _| {}) {
                Found::Leaf(path) if self.contains(&path) => self.reserve.push(path),
                Found::Leaf(_) => {}
                Found::NotYet => break false,
                Found::Nothing => break true,
            }
            effort += sweep.last_effort();
            if self.reserve.len() >= RESERVE || effort >= Walk::STRETCH {
                break false;
            }
        };
        self.sweep = Some(sweep);
        ended
    }
}
