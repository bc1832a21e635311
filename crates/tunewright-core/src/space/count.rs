//! Counts a grid's valid designs without listing them.

use std::collections::HashMap;

use super::grid::Grid;
use super::rules::{Scan, Sieve};
use crate::Path;

/// The work allowed for each design that the caller is ready to count.
const WORK_PER_DESIGN: usize = 100;

/// The least and the most work allowed: about a tenth of a second, and several seconds.
const WORK: (usize, usize) = (2_000_000, 100_000_000);

/// Bounds the memory of remembered counts to some tens of megabytes.
const MAX_REMEMBERED: usize = 200_000;

/// The count recurses once for each parameter, and must fit a thread's stack.
const MAX_PARAMETERS: usize = 1_000;

struct Counter<'a> {
    grid: &'a Grid,
    sieve: Sieve,
    path: Path,
    limit: usize,
    most_work: usize,
    /// The count below a prefix, by the sieve's summary of it.
    remembered: HashMap<Vec<u64>, usize>,
}

/// `None` if there are more than `limit`, or if finding out is too much work.
pub(super) fn up_to(grid: &Grid, limit: usize) -> Option<usize> {
    let mut counter = Counter {
        grid,
        sieve: Sieve::new(&grid.rules),
        path: Path::new(),
        limit,
        most_work: limit.saturating_mul(WORK_PER_DESIGN).clamp(WORK.0, WORK.1),
        remembered: HashMap::new(),
    };
    (grid.parameters.len() <= MAX_PARAMETERS).then(|| counter.below())?
}

impl Counter<'_> {
    fn below(&mut self) -> Option<usize> {
        let (grid, depth) = (self.grid, self.path.len());
        if self.sieve.work > self.most_work {
            return None;
        }
        if !self.sieve.enter(&grid.rules, &self.path) {
            return Some(0);
        }
        match grid.parameters.len() - depth {
            0 => return Some(1),
            1 => return Some(self.sieve.plans(depth).count()),
            _ => {}
        }
        let summary = self.sieve.summary(&grid.rules, &self.path);
        if let Some(&count) = summary.as_ref().and_then(|key| self.remembered.get(key)) {
            return Some(count);
        }
        let mut count: usize = 0;
        let mut scan = Scan::new(&grid.domains()[depth]);
        while let Some(plan) = scan.find(|&plan| self.sieve.has(depth, plan)) {
            self.path.push(plan);
            let below = self.below()?;
            self.path.pop();
            count = count.checked_add(below).filter(|&sum| sum <= self.limit)?;
            if let Some(rest) = scan.note(below > 0)
                && self.sieve.excludes(&grid.rules, &self.path, rest)
            {
                break;
            }
        }
        if let Some(summary) = summary.filter(|_| self.remembered.len() < MAX_REMEMBERED) {
            self.remembered.insert(summary, count);
        }
        Some(count)
    }
}
