//! What all kinds of space share: their decision points, and the names of their plans.

use itertools::Itertools;

use super::error::SpaceError;
use crate::{Config, PlanId, Point};

/// What follows a partial design.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next<'a> {
    /// Another decision.
    Point(&'a Point),
    /// Nothing: the design is complete.
    End,
    /// A constraint rules out every design that starts this way.
    Excluded,
    /// Only a trial can tell, by taking the program's defaults from here on.
    Unexplored,
}

/// A config on one line: `BM=64, num_warps=4`.
pub fn describe(config: &Config) -> String {
    let pair = |(name, value)| format!("{name}={value}");
    config.iter().map(pair).join(", ")
}

/// A point whose plans can be told apart by their ids.
pub(super) fn checked_point(name: &str, plans: Vec<PlanId>) -> Result<Point, SpaceError> {
    let name = name.to_owned();
    if plans.is_empty() {
        return Err(SpaceError::Empty { name });
    }
    match plans.iter().duplicates().next().cloned() {
        Some(plan) => Err(SpaceError::Repeated { name, plan }),
        None => Ok(Point { name, plans }),
    }
}

/// The ids of a point's plans, in a form that no other list of ids has.
pub(super) fn plan_identity(point: &Point) -> String {
    let quoted = |text: &str| format!("{}:{text}", text.len());
    let plans = point.plans.iter().map(|plan| quoted(&plan.to_string()));
    format!("{}[{}]", quoted(&point.name), plans.collect::<String>())
}
