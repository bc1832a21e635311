//! A list of ready-made configs: one decision point.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::SpaceError;
use super::axes::Axes;
use super::point::{Next, checked_point, plan_identity};
use crate::{Config, PlanId, Point, Value};

#[derive(Clone, Debug)]
pub(super) struct List {
    point: Point,
    configs: Vec<Config>,
    /// Made by the first search that needs it, so that looking up a winner does not pay for it.
    table: OnceLock<Table>,
}

/// The configs as rows of levels. A name that a config lacks has the value `None` there.
#[derive(Clone, Debug)]
pub(super) struct Table {
    pub axes: Axes,
    pub rows: Vec<Vec<usize>>,
    pub row_at: HashMap<Vec<usize>, usize>,
}

impl Table {
    fn new(configs: &[Config]) -> Self {
        let mut axes = Axes::default();
        for name in configs.iter().flat_map(Config::keys) {
            axes.add_axis(name);
        }
        let names: Vec<String> = axes.all().iter().map(|axis| axis.name.clone()).collect();
        let row = |config: &Config| {
            let values = names
                .iter()
                .map(|name| config.get(name).unwrap_or(&Value::None));
            let levels = values
                .enumerate()
                .map(|(axis, value)| axes.add_level(axis, value));
            levels.collect()
        };
        let rows: Vec<Vec<usize>> = configs.iter().map(row).collect();
        let row_at = rows.iter().cloned().zip(0..rows.len()).rev().collect();
        Self { axes, rows, row_at }
    }
}

impl List {
    pub fn new(name: &str, plans: Vec<(PlanId, Config)>) -> Result<Self, SpaceError> {
        let (ids, configs) = plans.into_iter().unzip();
        let point = checked_point(name, ids)?;
        Ok(Self {
            point,
            configs,
            table: OnceLock::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.configs.len()
    }

    pub fn table(&self) -> &Table {
        self.table.get_or_init(|| Table::new(&self.configs))
    }

    pub fn next(&self, prefix: &[usize]) -> Next<'_> {
        match prefix {
            [] => Next::Point(&self.point),
            [_] => Next::End,
            _ => Next::Excluded,
        }
    }

    pub fn config(&self, path: &[usize]) -> Config {
        let config = path.first().and_then(|&plan| self.configs.get(plan));
        config.cloned().unwrap_or_default()
    }

    pub fn identity(&self) -> String {
        plan_identity(&self.point)
    }
}
