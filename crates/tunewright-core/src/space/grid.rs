//! Independent parameters with constraints: one decision point for each parameter.

use super::rules::Rules;
use super::{Next, SpaceError, blame, checked_point, plan_identity};
use crate::constraint::Constraint;
use crate::{Config, PlanId, Point, Value};

/// A name and the values that it can take, the baseline's first.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The name that constraints and commands use.
    pub name: String,
    /// The values to choose from.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub parameters: Vec<Parameter>,
    pub rules: Rules,
    points: Vec<Point>,
    constraints: Vec<Constraint>,
}

impl Grid {
    pub fn new(parameters: Vec<Parameter>, constraints: &[String]) -> Result<Self, SpaceError> {
        let points = parameters
            .iter()
            .map(|parameter| {
                let ids = parameter.values.iter().map(|v| PlanId::Name(v.to_string()));
                checked_point(&parameter.name, ids.collect())
            })
            .collect::<Result<_, _>>()?;
        let names: Vec<&str> = parameters.iter().map(|p| p.name.as_str()).collect();
        let parse = |(index, text): (usize, &String)| {
            Constraint::parse(text, &names).map_err(|source| SpaceError::Syntax {
                index,
                text: text.clone(),
                source,
            })
        };
        let constraints = constraints.iter().enumerate().map(parse);
        let constraints: Vec<Constraint> = constraints.collect::<Result<_, _>>()?;
        let grid = Self {
            rules: Rules::new(&parameters, &constraints),
            parameters,
            points,
            constraints,
        };
        blame::check_baseline(&grid, &grid.constraints)?;
        Ok(grid)
    }

    /// The same parameters under other constraints, which the baseline need not keep.
    pub fn under(&self, constraints: Vec<Constraint>) -> Self {
        Self {
            parameters: self.parameters.clone(),
            rules: Rules::new(&self.parameters, &constraints),
            points: self.points.clone(),
            constraints,
        }
    }

    pub fn next(&self, prefix: &[usize]) -> Next<'_> {
        if self.rules.allows_last_of(&self.parameters, prefix) {
            self.points.get(prefix.len()).map_or(Next::End, Next::Point)
        } else {
            Next::Excluded
        }
    }

    pub fn config(&self, path: &[usize]) -> Config {
        self.parameters
            .iter()
            .zip(path)
            .map(|(parameter, &plan)| (parameter.name.clone(), parameter.values[plan].clone()))
            .collect()
    }

    pub fn identity(&self) -> String {
        let points = self.points.iter().map(plan_identity);
        let constraints = self.constraints.iter().map(|c| c.text().to_owned());
        points.chain(constraints).collect::<Vec<_>>().join("\n")
    }
}
