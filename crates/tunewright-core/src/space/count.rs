//! Counts a grid's valid designs without listing them.

use std::collections::HashMap;

use super::grid::Grid;
use super::rules::Sieve;
use crate::Path;

/// The work allowed for each design that the caller is ready to count.
const WORK_PER_DESIGN: usize = 100;

/// The least and the most work allowed: about a tenth of a second, and several seconds.
const WORK: (usize, usize) = (2_000_000, 100_000_000);

/// Bounds the memory of remembered counts to some tens of megabytes.
const MOST_REMEMBERED: usize = 200_000;

/// The count recurses once for each parameter, and must fit a thread's stack.
const MOST_PARAMETERS: usize = 1_000;

struct Counter<'a> {
    grid: &'a Grid,
    sieve: Sieve,
    path: Path,
    limit: usize,
    most_work: usize,
    /// The count below a prefix, by its length and those of its plans that still matter.
    remembered: HashMap<(usize, Path), usize>,
}

/// `None` if there are more than `limit`, or if finding out is too much work.
pub(super) fn up_to(grid: &Grid, limit: usize) -> Option<usize> {
    let mut counter = Counter {
        grid,
        sieve: Sieve::new(&grid.parameters),
        path: Path::new(),
        limit,
        most_work: limit.saturating_mul(WORK_PER_DESIGN).clamp(WORK.0, WORK.1),
        remembered: HashMap::new(),
    };
    (grid.parameters.len() <= MOST_PARAMETERS).then(|| counter.below())?
}

impl Counter<'_> {
    fn below(&mut self) -> Option<usize> {
        let depth = self.path.len();
        let context = &self.grid.rules.context[depth];
        if context.len() == depth || depth + 1 >= self.grid.parameters.len() {
            return self.count_afresh();
        }
        let key = (depth, context.iter().map(|&p| self.path[p]).collect());
        if let Some(&count) = self.remembered.get(&key) {
            self.sieve.work += 1;
            return Some(count);
        }
        let count = self.count_afresh()?;
        if self.remembered.len() < MOST_REMEMBERED {
            self.remembered.insert(key, count);
        }
        Some(count)
    }

    fn count_afresh(&mut self) -> Option<usize> {
        let (grid, depth) = (self.grid, self.path.len());
        if self.sieve.work > self.most_work {
            return None;
        }
        if !self.sieve.enter(&grid.rules, &grid.parameters, &self.path) {
            return Some(0);
        }
        match grid.parameters.len() - depth {
            0 => return Some(1),
            1 => return Some(self.sieve.plans(depth).count()),
            _ => {}
        }
        let mut count: usize = 0;
        for plan in self.sieve.plans(depth).collect::<Vec<_>>() {
            self.path.push(plan);
            count = count
                .checked_add(self.below()?)
                .filter(|&sum| sum <= self.limit)?;
            self.path.pop();
        }
        Some(count)
    }
}
