//! Turns a list of configs into a tree, for the strategies that decide one thing at a time.

use std::collections::HashMap;

use super::list::Table;
use super::tree::{Step, Tree};
use crate::{Path, PlanId, Point};

/// The tree, with a point for each axis, and the path of each row in it.
pub(super) fn unfold(table: &Table) -> (Tree, Vec<Path>) {
    // A last point tells apart the rows whose values are all the same.
    let mut twins: HashMap<&[usize], usize> = HashMap::new();
    let mut rows = table.rows.clone();
    for (row, levels) in rows.iter_mut().zip(&table.rows) {
        let count = twins.entry(levels).or_default();
        row.push(*count);
        *count += 1;
    }
    let mut offered: HashMap<&[usize], Vec<PlanId>> = HashMap::new();
    for row in &rows {
        for (depth, &level) in row.iter().enumerate() {
            let plans = offered.entry(&row[..depth]).or_default();
            if !plans.contains(&PlanId::Index(level)) {
                plans.push(PlanId::Index(level));
            }
        }
    }
    let mut tree = Tree::default();
    let paths = rows.iter().filter_map(|row| {
        let step = |(depth, &level): (usize, &usize)| Step {
            point: Point {
                name: depth.to_string(),
                plans: offered[&row[..depth]].clone(),
            },
            chosen: PlanId::Index(level),
        };
        let trace: Vec<Step> = row.iter().enumerate().map(step).collect();
        tree.learn(&trace).ok()
    });
    let paths = paths.collect();
    (tree, paths)
}
