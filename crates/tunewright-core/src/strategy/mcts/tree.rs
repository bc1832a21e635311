//! The search tree: a node for each prefix of a design that has been proposed or told.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Open,
    /// Everything below is finished, or waits for a trial that may reveal more points.
    Waiting,
    Finished,
}

/// Only finite scores enter a node. Failures are counted apart.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub state: State,
    /// The node of each plan that has been entered.
    pub children: BTreeMap<usize, usize>,
    /// The best score below, with the number of its trial.
    pub best: Option<(f64, usize)>,
    pub mean: f64,
    pub successes: usize,
    pub failures: usize,
    /// Rollouts below that are out.
    pub pending: usize,
}

impl Node {
    pub fn visits(&self) -> usize {
        self.successes + self.failures + self.pending
    }

    pub fn record(&mut self, score: f64, trial: usize) {
        if !score.is_finite() {
            self.failures += 1;
            return;
        }
        self.successes += 1;
        let share = 1.0 / self.successes as f64;
        self.mean = (self.mean * (1.0 - share) + score * share).clamp(f64::MIN, f64::MAX);
        if self.best.is_none_or(|(best, _)| score < best) {
            self.best = Some((score, trial));
        }
    }
}

/// Nodes lie side by side, so that a deep tree needs no deep stack.
#[derive(Debug)]
pub(super) struct Tree {
    pub nodes: Vec<Node>,
}

impl Tree {
    pub const ROOT: usize = 0;

    pub fn new() -> Self {
        let nodes = vec![Node::default()];
        Self { nodes }
    }

    /// The node that `plan` leads to from `parent`, which is added if it is new.
    pub fn child(&mut self, parent: usize, plan: usize) -> usize {
        let fresh = self.nodes.len();
        let child = *self.nodes[parent].children.entry(plan).or_insert(fresh);
        if child == fresh {
            self.nodes.push(Node::default());
        }
        child
    }

    /// Visits the nodes from the root to the end of `path`, and gives the last.
    pub fn along(&mut self, path: &[usize], mut visit: impl FnMut(&mut Node)) -> &mut Node {
        let mut node = Self::ROOT;
        visit(&mut self.nodes[node]);
        for &plan in path {
            node = self.child(node, plan);
            visit(&mut self.nodes[node]);
        }
        &mut self.nodes[node]
    }
}
