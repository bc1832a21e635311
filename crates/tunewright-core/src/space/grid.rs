//! Independent parameters with constraints: one decision point for each parameter.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::point::{Next, checked_point, plan_identity};
use super::rules::Rules;
use super::{Parameter, SpaceError};
use crate::constraint::Constraint;
use crate::{Config, Path, PlanId, Point};

/// A grid is sparse if so many blind draws find no valid design.
const SPARSE_THROWS: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub parameters: Arc<[Parameter]>,
    pub rules: Rules,
    points: Vec<Point>,
    pub constraints: Vec<Constraint>,
    is_sparse: OnceLock<bool>,
}

impl Grid {
    pub fn new(parameters: Vec<Parameter>, constraints: &[String]) -> Result<Self, SpaceError> {
        let point = |Parameter { name, values }: &Parameter| {
            let ids = values.iter().map(|value| PlanId::Name(value.to_string()));
            checked_point(name, ids.collect())
        };
        let points = parameters.iter().map(point).try_collect()?;
        let names: Vec<&str> = parameters.iter().map(|p| p.name.as_str()).collect();
        let parse = |(index, text): (usize, &String)| {
            Constraint::parse(text, &names).map_err(|source| SpaceError::Syntax {
                index,
                text: text.clone(),
                source,
            })
        };
        let constraints: Vec<_> = constraints.iter().enumerate().map(parse).try_collect()?;
        let parameters = parameters.into();
        Ok(Self {
            rules: Rules::new(&parameters, &constraints),
            parameters,
            points,
            constraints,
            is_sparse: OnceLock::new(),
        })
    }

    /// The same parameters under other constraints, which the baseline need not keep.
    pub fn under(&self, constraints: Vec<Constraint>) -> Self {
        Self {
            parameters: self.parameters.clone(),
            rules: Rules::new(&self.parameters, &constraints),
            points: self.points.clone(),
            constraints,
            is_sparse: OnceLock::new(),
        }
    }

    /// For each parameter, the plans that no constraint on it alone rules out.
    pub fn domains(&self) -> &[Arc<[usize]>] {
        self.rules.domains()
    }

    /// The first valid design among so many blind draws.
    pub fn throw(&self, throws: usize, rng: &mut ChaCha8Rng) -> Option<Path> {
        let mut path = Path::new();
        let is_valid = |_| {
            path.clear();
            self.domains().iter().all(|domain| {
                path.push(domain[rng.random_range(0..domain.len())]);
                self.next(&path) != Next::Excluded
            })
        };
        (0..throws).any(is_valid).then_some(path)
    }

    /// Whether it takes a walk to find a valid design.
    pub fn is_sparse(&self) -> bool {
        let probe = || self.throw(SPARSE_THROWS, &mut ChaCha8Rng::seed_from_u64(0));
        *self.is_sparse.get_or_init(|| probe().is_none())
    }

    pub fn next(&self, prefix: &[usize]) -> Next<'_> {
        if self.rules.allows_last_of(prefix) {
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
        points.chain(constraints).join("\n")
    }
}
