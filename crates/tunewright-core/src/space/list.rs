//! A list of ready-made configs: one decision point.

use super::{Next, SpaceError, checked_point, plan_identity};
use crate::{Config, PlanId, Point};

#[derive(Clone, Debug)]
pub(super) struct List {
    point: Point,
    configs: Vec<Config>,
}

impl List {
    pub fn new(name: &str, plans: Vec<(PlanId, Config)>) -> Result<Self, SpaceError> {
        let (ids, configs) = plans.into_iter().unzip();
        let point = checked_point(name, ids)?;
        Ok(Self { point, configs })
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
