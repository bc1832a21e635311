//! Decision points that depend on earlier plans, learnt from the trials that meet them.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;

use super::axes::Axes;
use super::point::Next;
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

/// A point with its axis, and the level of each of its plans.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Placed {
    point: Point,
    pub axis: usize,
    pub levels: Vec<usize>,
}

/// The decisions that one trial was the first to make, up to the end of its design.
#[derive(Clone, Debug)]
struct Branch {
    /// How many decisions come before it.
    start: usize,
    plans: Vec<usize>,
    /// For each plan, where its point is in [`Tree::points`].
    points: Vec<usize>,
    /// The branches that leave this one, by the depth and the plan at which they do.
    forks: HashMap<(usize, usize), usize>,
}

/// A radix tree, so that a design costs memory in proportion to its length.
#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    /// The first starts at the root.
    branches: Vec<Branch>,
    points: IndexSet<Placed>,
    /// One axis for each name of a point. Level 0 is the plan that was taken when the point was
    /// first met, which is the program's default.
    pub axes: Axes,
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
        let path: Path = trace.iter().enumerate().map(position).try_collect()?;
        let mut last_known = None;
        for (branch, depth) in self.descend(&path) {
            let known = self.point_at(branch, depth).map(|placed| &placed.point);
            if known != trace.get(depth).map(|step| &step.point) {
                return Err(TraceError::Unstable { depth });
            }
            last_known = Some((branch, depth));
        }
        match last_known {
            None => self.add_branch(trace, &path, 0),
            Some((_, depth)) if depth == path.len() => {}
            Some((parent, depth)) => {
                let fork = self.branches.len();
                (self.branches[parent].forks).insert((depth, path[depth]), fork);
                self.add_branch(trace, &path, depth + 1);
            }
        }
        Ok(path)
    }

    fn add_branch(&mut self, trace: &[Step], path: &[usize], start: usize) {
        let mut meetings: HashMap<&str, usize> = HashMap::new();
        let mut points = Vec::with_capacity(trace.len() - start);
        for (depth, Step { point, chosen }) in trace.iter().enumerate() {
            // A name that comes again along one design is another decision.
            let meeting = meetings.entry(&point.name).or_default();
            *meeting += 1;
            if depth >= start {
                let axis = self.axes.add_axis(&format!("{meeting} {}", point.name));
                self.axes.add_level(axis, &value(chosen));
                let level = |plan| self.axes.add_level(axis, &value(plan));
                let placed = Placed {
                    point: point.clone(),
                    axis,
                    levels: point.plans.iter().map(level).collect(),
                };
                points.push(self.points.insert_full(placed).0);
            }
        }
        self.branches.push(Branch {
            start,
            plans: path[start..].to_vec(),
            points,
            forks: HashMap::new(),
        });
    }

    /// The branch and the length of each known prefix of `path`, from the empty one on.
    fn descend(&self, path: &[usize]) -> impl Iterator<Item = (usize, usize)> {
        let root = (!self.branches.is_empty()).then_some((0, 0));
        std::iter::successors(root, |&(at, depth)| {
            let (branch, plan) = (&self.branches[at], *path.get(depth)?);
            if branch.plans.get(depth - branch.start) == Some(&plan) {
                return Some((at, depth + 1));
            }
            Some((*branch.forks.get(&(depth, plan))?, depth + 1))
        })
    }

    /// The branch in which `prefix` ends, if a trial has passed it.
    fn branch_of(&self, prefix: &[usize]) -> Option<usize> {
        let mut at = 0;
        loop {
            let branch = self.branches.get(at)?;
            let depth = branch.start + shared_length(&branch.plans, &prefix[branch.start..]);
            match prefix.get(depth) {
                Some(&plan) => at = *branch.forks.get(&(depth, plan))?,
                None => return Some(at),
            }
        }
    }

    /// `None` where the design ends.
    fn point_at(&self, branch: usize, depth: usize) -> Option<&Placed> {
        let branch = &self.branches[branch];
        Some(&self.points[*branch.points.get(depth - branch.start)?])
    }

    /// The known points along `path`, each with the plan that it takes there.
    pub fn decisions(&self, path: &[usize]) -> impl Iterator<Item = (&Placed, usize)> {
        let points = self.descend(path);
        let points = points.map_while(|(branch, depth)| self.point_at(branch, depth));
        points.zip(path.iter().copied())
    }

    /// The point after `prefix`.
    pub fn placing(&self, prefix: &[usize]) -> Option<&Placed> {
        self.point_at(self.branch_of(prefix)?, prefix.len())
    }

    pub fn next(&self, prefix: &[usize]) -> Next<'_> {
        let branch = self.branch_of(prefix);
        match branch.map(|branch| self.point_at(branch, prefix.len())) {
            Some(Some(placed)) => Next::Point(&placed.point),
            Some(None) => Next::End,
            None => Next::Unexplored,
        }
    }

    pub fn config(&self, path: &[usize]) -> Config {
        let decisions = (self.decisions(path))
            .map_while(|(Placed { point, .. }, plan)| Some((&point.name, point.plans.get(plan)?)));
        let mut config = Config::new();
        let mut meetings: HashMap<&str, usize> = HashMap::new();
        for (name, plan) in decisions {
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
        let points = self.branches.iter().flat_map(|branch| &branch.points);
        let others = points.map(|&point| self.points[point].levels.len() - 1);
        (self.branches.len() == 1 + others.sum::<usize>()).then_some(self.branches.len())
    }
}

/// How many plans two paths begin with in common.
fn shared_length(one: &[usize], other: &[usize]) -> usize {
    /// Slices are compared far faster than their items one by one.
    const BLOCK: usize = 32;
    let blocks = one.chunks_exact(BLOCK).zip(other.chunks_exact(BLOCK));
    let skipped = BLOCK * blocks.take_while(|(one, other)| one == other).count();
    let rest = one[skipped..].iter().zip(&other[skipped..]);
    skipped + rest.take_while(|(one, other)| one == other).count()
}

fn value(plan: &PlanId) -> Value {
    match plan {
        PlanId::Index(index) => Value::Int(*index as i64),
        PlanId::Name(name) => Value::Text(name.clone()),
    }
}
