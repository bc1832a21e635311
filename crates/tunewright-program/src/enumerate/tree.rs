//! The part of a tree that runs have reported so far.

use tunewright_core::{Design, PlanId};
use tunewright_engine::instability;

use crate::protocol::Line;

pub struct Tree {
    nodes: Vec<Node>,
    /// The nodes that are no points. Each has a design below it.
    pub least_designs: usize,
    /// The most designs that any one path suggests, if all others were like it. The tree has no
    /// more than the most of all its paths.
    pub widest: f64,
}

struct Node {
    /// The node before it, and the plan that leads here from there.
    origin: Option<(usize, usize)>,
    /// The product of the numbers of plans on the way here.
    width: f64,
    kind: NodeKind,
}

pub enum NodeKind {
    Unknown,
    End {
        failure: Option<String>,
    },
    /// As it was first reported, and so with its default chosen. Its plans lead to the nodes from
    /// `first` on.
    Point {
        line: Box<Line>,
        first: usize,
    },
}

impl Tree {
    pub const ROOT: usize = 0;

    pub fn new() -> Self {
        Self {
            nodes: vec![Node {
                origin: None,
                width: 1.0,
                kind: NodeKind::Unknown,
            }],
            least_designs: 1,
            widest: 1.0,
        }
    }

    pub fn kind(&self, node: usize) -> &NodeKind {
        &self.nodes[node].kind
    }

    pub fn width(&self, node: usize) -> f64 {
        self.nodes[node].width
    }

    pub fn is_unknown(&self, node: usize) -> bool {
        matches!(self.kind(node), NodeKind::Unknown)
    }

    pub fn children(&self, node: usize) -> std::ops::Range<usize> {
        match self.kind(node) {
            NodeKind::Point { line, first } => *first..first + line.plans.len(),
            _ => 0..0,
        }
    }

    /// The plans that lead to `node`.
    pub fn design(&self, node: usize) -> Design {
        let origins = std::iter::successors(self.nodes[node].origin, |(node, _)| {
            self.nodes[*node].origin
        });
        let ids = origins.filter_map(|(node, plan)| Some(self.line(node)?.plans[plan].clone()));
        let mut design: Design = ids.collect();
        design.reverse();
        design
    }

    pub fn find(&self, design: &[PlanId]) -> Option<usize> {
        design
            .iter()
            .try_fold(Self::ROOT, |node, id| self.child(node, id))
    }

    fn child(&self, node: usize, id: &PlanId) -> Option<usize> {
        let plan = self.line(node)?.plans.iter().position(|plan| plan == id)?;
        self.children(node).nth(plan)
    }

    fn line(&self, node: usize) -> Option<&Line> {
        match self.kind(node) {
            NodeKind::Point { line, .. } => Some(line),
            _ => None,
        }
    }

    /// Notes that a run met `line` at `node`, and gives the node that it went on to.
    pub fn decide(&mut self, node: usize, line: Line) -> Result<usize, String> {
        let chosen = line.chosen.clone();
        if self.is_unknown(node) {
            let (first, count) = (self.nodes.len(), line.plans.len());
            let width = self.width(node) * count as f64;
            let child = |plan| Node {
                origin: Some((node, plan)),
                width,
                kind: NodeKind::Unknown,
            };
            self.nodes.extend((0..count).map(child));
            self.nodes[node].kind = NodeKind::Point {
                line: Box::new(line),
                first,
            };
            self.least_designs += count - 1;
            self.widest = self.widest.max(width);
        } else if self
            .line(node)
            .is_none_or(|known| (&known.point, &known.plans) != (&line.point, &line.plans))
        {
            return Err(self.clash(node, Some(&line)));
        }
        self.child(node, &chosen)
            .ok_or_else(|| self.clash(node, None))
    }

    /// Notes that a run met no point at `node`.
    pub fn end(&mut self, node: usize, failure: Option<String>) -> Result<(), String> {
        if self.line(node).is_some() {
            return Err(self.clash(node, None));
        }
        self.nodes[node].kind = NodeKind::End { failure };
        Ok(())
    }

    fn clash(&self, node: usize, met: Option<&Line>) -> String {
        let [known, met] = [self.line(node), met].map(|line| Some(line?.step().point));
        instability(self.design(node).len(), known.as_ref(), met.as_ref())
    }

    /// What is still to be explored from `top` down, the shallowest first.
    pub fn unknown_below(&self, top: usize) -> Vec<usize> {
        let (mut nodes, mut next) = (vec![top], 0);
        while let Some(&node) = nodes.get(next) {
            nodes.extend(self.children(node));
            next += 1;
        }
        nodes.retain(|&node| self.is_unknown(node));
        nodes
    }

    pub fn rows(&self) -> Vec<Row> {
        let (mut rows, mut waiting) = (Vec::new(), vec![(Self::ROOT, 0_usize)]);
        while let Some((node, taken)) = waiting.pop() {
            waiting.extend(self.children(node).rev().map(|child| (child, taken + 1)));
            if let Some((parent, plan)) = self.nodes[node].origin
                && let Some(line) = self.line(parent)
            {
                rows.push(Row {
                    depth: taken - 1,
                    point: line.point.clone(),
                    id: line.plans[plan].clone(),
                    description: line
                        .description(plan)
                        .filter(|text| !text.is_empty())
                        .map(str::to_owned),
                    is_default: line.plans[plan] == line.chosen,
                    failure: match self.kind(node) {
                        NodeKind::End { failure } => failure.clone(),
                        _ => None,
                    },
                });
            }
        }
        rows
    }
}

/// One plan of one point.
#[derive(Debug)]
pub struct Row {
    /// How many plans are taken before it.
    pub depth: usize,
    pub point: String,
    pub id: PlanId,
    pub description: Option<String>,
    pub is_default: bool,
    /// Why the build failed, if the design ends here and it did.
    pub failure: Option<String>,
}

#[derive(Debug)]
pub struct Enumeration {
    pub designs: usize,
    /// The tree, with each plan before those that follow it.
    pub rows: Vec<Row>,
    /// How many times the compiler was started.
    pub runs: usize,
}
