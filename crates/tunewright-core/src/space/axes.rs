//! Designs as coordinates, whatever the shape of the space.
//!
//! An *axis* is a grid's parameter, a name in a list's configs, or the name of a tree's point. A
//! *level* is the position of a value on its axis.

use std::collections::HashMap;

use super::{Parameter, Shape, Space};
use crate::{Config, Path, PlanId, Value};

/// Axes that grow as their values are met.
#[derive(Clone, Debug, Default)]
pub(super) struct Axes {
    axes: Vec<Parameter>,
    by_name: HashMap<String, usize>,
    levels: Vec<HashMap<String, usize>>,
}

impl Axes {
    pub fn all(&self) -> &[Parameter] {
        &self.axes
    }

    pub fn add_axis(&mut self, name: &str) -> usize {
        if let Some(&axis) = self.by_name.get(name) {
            return axis;
        }
        self.by_name.insert(name.to_owned(), self.axes.len());
        self.levels.push(HashMap::new());
        self.axes.push(Parameter {
            name: name.to_owned(),
            values: Vec::new(),
        });
        self.axes.len() - 1
    }

    pub fn add_level(&mut self, axis: usize, value: &Value) -> usize {
        let values = &mut self.axes[axis].values;
        let level = self.levels[axis].entry(value.to_string());
        *level.or_insert_with(|| {
            values.push(value.clone());
            values.len() - 1
        })
    }
}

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
        let pairs = self.levels(one).into_iter().zip(self.levels(other));
        pairs.filter(|(one, other)| one != other).count()
    }

    /// Where a design from another run lies, though that run's space may have had another order.
    pub(crate) fn locate(&self, design: &[PlanId], config: &Config) -> Option<Path> {
        let by_id = || self.path_of(design);
        if self.grows() || config.is_empty() {
            return by_id();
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
