//! Keeps a search cheap in a grid where few combinations are valid.

use super::shape::{Shape, Space};
use super::{Found, Walk};
use crate::{Path, PlanId};

/// A list this long is made in some tens of milliseconds.
const MAX_LISTED: usize = 10_000;

/// The work allowed for making the list: about a tenth of a second.
const MAX_LISTING_WORK: usize = 2_000_000;

/// The work allowed for one batch of walks, and how many a batch has in any case.
const MAX_BATCH_WORK: usize = 200_000;
const MIN_BATCH_WALKS: usize = 4;

impl Space {
    /// The designs of a sparse grid as a list of configs, and the path of each in the grid. `None`
    /// for any other space, and if they are too many or too hard to find.
    pub(crate) fn listed(&self) -> Option<(Space, Vec<Path>)> {
        if !self.is_sparse() {
            return None;
        }
        let (mut walk, mut paths) = (Walk::below(self, &[]), Vec::new());
        let mut work_left = MAX_LISTING_WORK;
        loop {
            match walk.advance(self, work_left, |_, _| {}) {
                Found::Leaf(path) if paths.len() < MAX_LISTED => paths.push(path),
                Found::Leaf(_) | Found::NotYet => return None,
                Found::Nothing => break,
            }
            work_left = work_left.checked_sub(walk.last_effort())?;
        }
        let configs = paths.iter().map(|path| self.config(path));
        let list = Space::list("config", (0..).map(PlanId::Index).zip(configs).collect());
        Some((list.ok()?, paths))
    }

    /// How many walks are worth taking at a time. Their cost grows with a grid's lists of values.
    pub(crate) fn affordable_walks(&self) -> usize {
        (MAX_BATCH_WORK.checked_div(self.breadth()))
            .map_or(usize::MAX, |it| it.max(MIN_BATCH_WALKS))
    }

    /// Whether it takes a walk to find a design.
    pub(crate) fn is_sparse(&self) -> bool {
        matches!(&self.0, Shape::Grid(grid) if grid.is_sparse())
    }

    /// The levels of `axis` that a design may have, where a constraint can rule some out.
    pub(crate) fn domain(&self, axis: usize) -> Option<&[usize]> {
        match &self.0 {
            Shape::Grid(grid) => Some(&grid.domains()[axis]),
            Shape::List(_) | Shape::Tree(_) => None,
        }
    }
}
