//! A design as a value on each axis of its space.

use super::Parameter;
use super::axes::differences;
use super::shape::{Shape, Space};
use crate::{Config, Path, PlanId, Value};

impl Space {
    pub(crate) fn axes(&self) -> &[Parameter] {
        match &self.0 {
            Shape::Grid(grid) => &grid.parameters,
            Shape::List(list) => list.table().axes.all(),
            Shape::Tree(tree) => tree.axes.all(),
        }
    }

    /// The level on each axis. A tree's points that `path` does not meet are at their defaults.
    pub(crate) fn levels(&self, path: &[usize]) -> Vec<usize> {
        match &self.0 {
            Shape::Grid(_) => path.to_vec(),
            Shape::List(list) => list.table().rows[path[0]].clone(),
            Shape::Tree(tree) => {
                let mut levels = vec![0; self.axes().len()];
                for (placed, plan) in tree.decisions(path) {
                    levels[placed.axis] = placed.levels[plan];
                }
                levels
            }
        }
    }

    /// On how many axes two designs differ.
    pub(crate) fn distance(&self, one: &[usize], other: &[usize]) -> usize {
        differences(&self.levels(one), &self.levels(other))
    }

    /// Where a design from another run lies, though that run's space may have had another order.
    pub(crate) fn locate(&self, design: &[PlanId], config: &Config) -> Option<Path> {
        if self.grows() || config.is_empty() {
            return self.path_of(design);
        }
        let level = |axis: &Parameter| {
            let value = config.get(&axis.name).unwrap_or(&Value::None);
            axis.values.iter().position(|other| other == value)
        };
        let levels: Vec<usize> = self.axes().iter().map(level).collect::<Option<_>>()?;
        match &self.0 {
            Shape::List(list) => list.table().row_at.get(&levels).map(|&row| vec![row]),
            Shape::Grid(_) | Shape::Tree(_) => self.admits(&levels).then_some(levels),
        }
    }
}
