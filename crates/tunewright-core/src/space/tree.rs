//! Decision points that depend on earlier plans, learnt from the trials that meet them.

use std::collections::HashMap;

use super::Next;
use super::axes::Axes;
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
    /// One axis for each name of a point. Level 0 is the plan that was taken when the point was
    /// first met, which is the program's default.
    pub axes: Axes,
    /// The axis of each known point, and the level of each of its plans.
    placed: HashMap<Path, (usize, Vec<usize>)>,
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
        self.place(trace, &path);
        Ok(path)
    }

    fn place(&mut self, trace: &[Step], path: &[usize]) {
        let mut meetings: HashMap<&str, usize> = HashMap::new();
        for (depth, Step { point, chosen }) in trace.iter().enumerate() {
            // A name that comes again along one design is another decision.
            let meeting = meetings.entry(&point.name).or_default();
            *meeting += 1;
            if !self.placed.contains_key(&path[..depth]) {
                let axis = self.axes.add_axis(&format!("{meeting} {}", point.name));
                self.axes.add_level(axis, &value(chosen));
                let levels = point
                    .plans
                    .iter()
                    .map(|plan| self.axes.add_level(axis, &value(plan)));
                self.placed
                    .insert(path[..depth].to_vec(), (axis, levels.collect()));
            }
        }
    }

    /// The axis of the point after `prefix`, and the level of each of its plans.
    pub fn placing(&self, prefix: &[usize]) -> Option<&(usize, Vec<usize>)> {
        self.placed.get(prefix)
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
            Some((&point.name, point.plans.get(path[depth])?))
        };
        let mut config = Config::new();
        let mut meetings: HashMap<&str, usize> = HashMap::new();
        for (name, plan) in (0..path.len()).map_while(decision) {
            let meeting = meetings.entry(name).or_default();
            let mut label = name.clone();
            while config.contains_key(&label) {
                *meeting += 1;
                label = format!("{name} #{}", *meeting + 1);
            }
            config.insert(label, value(plan));
        }
        config
    }

    /// How many designs there are, once every plan of every known point leads to something known.
    pub fn count(&self) -> Option<usize> {
        let plans: usize = self.known.values().flatten().map(|p| p.plans.len()).sum();
        (self.known.len() == 1 + plans).then(|| self.known.len() - self.placed.len())
    }
}

fn value(plan: &PlanId) -> Value {
    match plan {
        PlanId::Index(index) => Value::Int(*index as i64),
        PlanId::Name(name) => Value::Text(name.clone()),
    }
}
