//! A depth-first walk that can pause, and that leaves a grid's dead ends as early as it can.

use super::point::Next;
use super::rules::Sieve;
use super::shape::{Shape, Space};
use crate::Path;

/// What a stretch of walking came to.
pub(crate) enum Found {
    /// A design, which is partial if it ends where the space is unexplored.
    Leaf(Path),
    /// Nothing so far, and there is more to look through.
    NotYet,
    /// The walk is over.
    Nothing,
}

#[derive(Clone, Debug)]
pub(crate) struct Walk {
    path: Path,
    /// The length of the prefix that the walk stays under.
    floor: usize,
    /// For each point from the floor on, the plans still to visit, the next one last.
    remaining: Vec<Vec<usize>>,
    /// How many of those points have had a leaf below them.
    fruitful: usize,
    /// `path` is yet to be looked at.
    arrived: bool,
    sieve: Sieve,
}

impl Walk {
    /// Work that takes some milliseconds.
    pub const STRETCH: usize = 50_000;

    /// A walk over the designs that start with `prefix`.
    pub fn below(space: &Space, prefix: &[usize]) -> Self {
        let mut walk = Self {
            path: Path::new(),
            floor: prefix.len(),
            remaining: Vec::new(),
            fruitful: 0,
            arrived: true,
            sieve: match &space.0 {
                Shape::Grid(grid) => Sieve::new(&grid.rules),
                Shape::List(_) | Shape::Tree(_) => Sieve::default(),
            },
        };
        for &plan in prefix {
            walk.arrived &= walk.enter(space).is_some_and(|plans| plans.contains(&plan));
            walk.path.push(plan);
        }
        walk
    }

    /// Visits only the designs of a grid that take `plan` for `parameter`. Call it before walking.
    pub fn pin(&mut self, parameter: usize, plan: usize) {
        self.sieve.pin(parameter, plan);
    }

    /// Walks to the next leaf, and pauses at the first dead end after `effort` steps. `arrange` may
    /// reorder the plans that follow a prefix; they are visited from the first.
    pub fn advance(
        &mut self,
        space: &Space,
        effort: usize,
        mut arrange: impl FnMut(&[usize], &mut [usize]),
    ) -> Found {
        self.sieve.work = 0;
        loop {
            if std::mem::take(&mut self.arrived) {
                match self.enter(space) {
                    Some(plans) if plans.is_empty() => {
                        self.fruitful = self.remaining.len();
                        return Found::Leaf(self.path.clone());
                    }
                    Some(mut plans) => {
                        arrange(&self.path, &mut plans);
                        plans.reverse();
                        self.remaining.push(plans);
                    }
                    None if self.sieve.work >= effort => return Found::NotYet,
                    None => {}
                }
            }
            let Some(plans) = self.remaining.last_mut() else {
                return Found::Nothing;
            };
            match plans.pop() {
                Some(plan) => {
                    self.path.truncate(self.floor + self.remaining.len() - 1);
                    self.path.push(plan);
                    self.arrived = true;
                }
                None => self.leave_point(space),
            }
        }
    }

    /// The steps that the last advance took.
    pub fn last_effort(&self) -> usize {
        self.sieve.work
    }

    /// The plans that follow the path: none at a leaf, and `None` at a dead end.
    fn enter(&mut self, space: &Space) -> Option<Vec<usize>> {
        let depth = self.path.len();
        let Shape::Grid(grid) = &space.0 else {
            return match space.next(&self.path) {
                Next::Point(point) => Some((0..point.plans.len()).collect()),
                Next::End | Next::Unexplored => Some(Vec::new()),
                Next::Excluded => None,
            };
        };
        if depth == grid.parameters.len() && depth > 0 {
            return Some(Vec::new());
        }
        let alive = self.sieve.enter(&grid.rules, &self.path);
        alive.then(|| match grid.parameters.get(depth) {
            Some(_) => self.sieve.plans(depth).collect(),
            None => Vec::new(),
        })
    }

    /// After a point with nothing below it, goes back to the last decision that had a say in that.
    fn leave_point(&mut self, space: &Space) {
        let mut kept = self.remaining.len() - 1;
        if let Shape::Grid(grid) = &space.0
            && self.fruitful <= kept
        {
            let culprit = grid.rules.context[self.floor + kept].last();
            kept = culprit.map_or(0, |culprit| (culprit + 1).saturating_sub(self.floor));
        }
        self.remaining.truncate(kept);
        self.fruitful = self.fruitful.min(kept);
    }
}
