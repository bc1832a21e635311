//! Decision points that depend on earlier plans, learnt from the trials that meet them.

use std::collections::HashMap;

use super::Next;
use crate::{Config, Path, PlanId, Point, Value};

/// One decision that a trial made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// What it could choose from.
    pub point: Point,
    /// What it took.
    pub chosen: PlanId,
}

/// Why a trial's decisions do not fit the space.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The plan taken was not on offer.
    #[error("decision {depth} took {chosen}, which is not one of its plans")]
    UnknownPlan {
        /// The decision, counted from 0.
        depth: usize,
        /// The plan taken.
        chosen: PlanId,
    },
    /// The same earlier plans led somewhere else before.
    #[error("after the same {depth} decisions, two runs met different decision points")]
    Unstable {
        /// How many decisions the runs had in common.
        depth: usize,
    },
    /// The space was given in full.
    #[error("a space of listed parameters has no decision points to discover")]
    Fixed,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    /// The point after each prefix that a trial has passed; `None` where the design ended.
    known: HashMap<Path, Option<Point>>,
}

impl Tree {
    pub fn learn(&mut self, trace: &[Step]) -> Result<Path, TraceError> {
        let position = |(depth, step): (usize, &Step)| {
            let unknown = || TraceError::UnknownPlan {
                depth,
                chosen: step.chosen.clone(),
            };
            step.point.position(&step.chosen).ok_or_else(unknown)
        };
        let path: Path = trace
            .iter()
            .enumerate()
            .map(position)
            .collect::<Result<_, _>>()?;
        // A clash can only come before the first new prefix, so a refused trace adds nothing.
        for depth in 0..=path.len() {
            let met = trace.get(depth).map(|step| &step.point);
            let known = self.known.entry(path[..depth].to_vec());
            if known.or_insert_with(|| met.cloned()).as_ref() != met {
                return Err(TraceError::Unstable { depth });
            }
        }
        Ok(path)
    }

    pub fn next(&self, prefix: &[usize]) -> Next<'_> {
        match self.known.get(prefix) {
            Some(Some(point)) => Next::Point(point),
            Some(None) => Next::End,
            None => Next::Unexplored,
        }
    }

    pub fn config(&self, path: &[usize]) -> Config {
        let decision = |depth: usize| {
            let point = self.known.get(&path[..depth])?.as_ref()?;
            let plan = point.plans.get(path[depth])?;
            Some((point.name.clone(), Value::Text(plan.to_string())))
        };
        (0..path.len()).map_while(decision).collect()
    }

    /// Every plan of every known point leads to something known.
    pub fn is_explored(&self) -> bool {
        let points = self.known.values().flatten();
        self.known.len() == 1 + points.map(|point| point.plans.len()).sum::<usize>()
    }
}
