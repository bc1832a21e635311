//! Designs as coordinates, whatever the shape of the space.
//!
//! An *axis* is a grid's parameter, a name in a list's configs, or the name of a tree's point. A
//! *level* is the position of a value on its axis.

use std::collections::HashMap;

use crate::Value;

/// A name and the values that it can take, the baseline's first.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The name that constraints and commands use.
    pub name: String,
    /// The values to choose from.
    pub values: Vec<Value>,
}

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

/// On how many axes two rows of levels differ.
pub(super) fn differences(one: &[usize], other: &[usize]) -> usize {
    one.iter().zip(other).filter(|(a, b)| a != b).count()
}
