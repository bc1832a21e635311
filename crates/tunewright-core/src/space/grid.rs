//! Independent parameters with constraints: one decision point for each parameter.

use super::{Next, SpaceError, checked_point, describe, plan_identity};
use crate::constraint::Constraint;
use crate::{Config, PlanId, Point, Value};

/// Walking this many combinations takes a fraction of a second.
const QUICK_WALK: u128 = 1_000_000;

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
    parameters: Vec<Parameter>,
    points: Vec<Point>,
    /// Entry `d` holds the constraints that can be decided once `d` parameters are.
    decided_at: Vec<Vec<Constraint>>,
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
        let mut grid = Self {
            decided_at: vec![Vec::new(); parameters.len() + 1],
            parameters,
            points,
        };
        for (index, text) in constraints.iter().enumerate() {
            let constraint = grid.kept_by_baseline(index, text)?;
            let depth = constraint.reads().last().map_or(0, |last| last + 1);
            grid.decided_at[depth].push(constraint);
        }
        Ok(grid)
    }

    fn kept_by_baseline(&self, index: usize, text: &str) -> Result<Constraint, SpaceError> {
        let names: Vec<&str> = self.parameters.iter().map(|p| p.name.as_str()).collect();
        let parsed = Constraint::parse(text, &names);
        let text = text.to_owned();
        let constraint = match parsed {
            Ok(constraint) => constraint,
            Err(source) => {
                return Err(SpaceError::Syntax {
                    index,
                    text,
                    source,
                });
            }
        };
        let config = describe(&self.config(&vec![0; names.len()]));
        match constraint.holds(|position| &self.parameters[position].values[0]) {
            Ok(true) => Ok(constraint),
            Ok(false) => Err(SpaceError::BaselineExcluded {
                index,
                text,
                config,
            }),
            Err(source) => Err(SpaceError::Evaluation {
                index,
                text,
                config,
                source,
            }),
        }
    }

    pub fn next(&self, prefix: &[usize]) -> Next<'_> {
        let value_of = |position: usize| &self.parameters[position].values[prefix[position]];
        let holds = |constraint: &Constraint| constraint.holds(value_of).unwrap_or(false);
        match self.decided_at.get(prefix.len()) {
            Some(constraints) if constraints.iter().all(holds) => {
                self.points.get(prefix.len()).map_or(Next::End, Next::Point)
            }
            _ => Next::Excluded,
        }
    }

    pub fn config(&self, path: &[usize]) -> Config {
        self.parameters
            .iter()
            .zip(path)
            .map(|(parameter, &plan)| (parameter.name.clone(), parameter.values[plan].clone()))
            .collect()
    }

    pub fn is_quick_to_walk(&self) -> bool {
        let sizes = self.parameters.iter().map(|p| p.values.len() as u128);
        sizes.fold(1, u128::saturating_mul) <= QUICK_WALK
    }

    pub fn identity(&self) -> String {
        let points = self.points.iter().map(plan_identity);
        let constraints = self.decided_at.iter().flatten();
        let lines: Vec<String> = points
            .chain(constraints.map(|constraint| constraint.text().to_owned()))
            .collect();
        lines.join("\n")
    }
}
