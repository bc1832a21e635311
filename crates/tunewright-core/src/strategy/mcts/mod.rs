//! Monte Carlo tree search with upper confidence bounds. It lists nothing, and a rollout is one
//! trial. Rollouts that are out count as visits, so those of one batch spread over the tree.

mod tree;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use tree::{Node, State, Tree};

use super::unseen::Unseen;
use super::{NodeValue, Proposal, Settings, Strategy};
use crate::space::Next;
use crate::{Path, Space};

/// The weight of a node's uncertainty, in units of the spread of the scores seen.
const EXPLORATION_OF_BEST: f64 = 0.7;

/// Means lie closer together than bests, so the same weight would drown their differences.
const EXPLORATION_OF_MEAN: f64 = 0.2;

/// A node with `n` visits may have `WIDENING * sqrt(n)` children, so that a point with hundreds of
/// plans does not use up the budget alone.
const WIDENING: f64 = 2.0;

/// A rollout follows the best design so far, and leaves it about this often on its way. One that
/// chose everything at random would say little about the plan that it starts from.
const DEPARTURES: f64 = 0.5;

/// The chance that a rollout which has left its guide also chooses the next plan freely, since
/// decisions that follow each other are the likeliest to interact.
const STAYING_AWAY: f64 = 0.3;

/// The share of rollouts that follow the best design below their own node instead.
const LOCAL_SHARE: f64 = 0.1;

/// The share of rollouts that follow nothing, which is how a better region is found.
const BLIND_SHARE: f64 = 0.1;

/// Dead ends in one call, after which the caller gets a chance to look at its clock.
const DEAD_ENDS: usize = 256;

#[derive(Debug)]
pub(super) struct Mcts {
    node_value: NodeValue,
    tree: Tree,
    rng: ChaCha8Rng,
    unseen: Unseen,
    out: Vec<Path>,
    trials: Vec<Path>,
    /// The finite scores, in ascending order.
    scores: Vec<f64>,
}

impl Mcts {
    pub fn new(settings: Settings, rng: ChaCha8Rng) -> Self {
        Self {
            node_value: settings.node_value,
            tree: Tree::new(),
            rng,
            unseen: Unseen::default(),
            out: Vec::new(),
            trials: Vec::new(),
            scores: Vec::new(),
        }
    }

    /// How far `score` falls short of the best, from 0 towards -2, with -1 at the median. The
    /// median sets the scale because a few designs are often many times slower than all others.
    fn reward(&self, score: f64) -> f64 {
        let above_best = |score: f64| score / 2.0 - self.scores[0] / 2.0;
        let (shortfall, spread) = (
            above_best(score),
            above_best(self.scores[self.scores.len() / 2]),
        );
        if shortfall > 0.0 {
            -2.0 / (1.0 + spread / shortfall)
        } else {
            0.0
        }
    }

    fn value(&self, node: &Node) -> f64 {
        const FAILED: f64 = -2.0;
        const UNKNOWN: f64 = -1.0;
        match (node.best, self.node_value) {
            (None, _) if node.failures > 0 => FAILED,
            (None, _) => UNKNOWN,
            (Some((best, _)), NodeValue::Best) => self.reward(best),
            (Some(_), NodeValue::Mean) => {
                let failed = node.failures as f64 / (node.failures + node.successes) as f64;
                (1.0 - failed) * self.reward(node.mean) + failed * FAILED
            }
        }
    }

    /// The open child with the highest upper bound, as its plan and its node.
    fn most_promising(&self, parent: &Node) -> Option<(usize, usize)> {
        let weight = match self.node_value {
            NodeValue::Best => EXPLORATION_OF_BEST,
            NodeValue::Mean => EXPLORATION_OF_MEAN,
        };
        // The textbook's logarithm grows too slowly where one good design marks a whole subtree.
        let urge = (parent.visits().max(1) as f64).sqrt();
        let bound = |child: &Node| {
            self.value(child) + weight * (urge / child.visits().max(1) as f64).sqrt()
        };
        let children = parent.children.iter().map(|(&plan, &child)| (plan, child));
        let open = children.filter(|&(_, child)| self.tree.nodes[child].state == State::Open);
        let bounded = open.map(|entry| (bound(&self.tree.nodes[entry.1]), entry));
        bounded
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, entry)| entry)
    }

    /// Goes down to a plan that has not been entered and rolls out from it. `None` after closing a
    /// node that has nothing to offer.
    fn descend(&mut self, space: &Space) -> Option<Path> {
        let (mut prefix, mut at) = (Path::new(), Tree::ROOT);
        loop {
            let point = match space.next(&prefix) {
                Next::Point(point) => point,
                Next::End | Next::Unexplored => return Some(prefix),
                Next::Excluded => break,
            };
            let node = &self.tree.nodes[at];
            let visited = node
                .children
                .values()
                .filter(|&&c| self.tree.nodes[c].visits() > 0);
            let is_wide = visited.count() as f64 >= WIDENING * (node.visits() as f64).sqrt();
            let promising = self.most_promising(node);
            if node.children.len() < point.plans.len() && !(is_wide && promising.is_some()) {
                let new = (0..point.plans.len()).filter(|plan| !node.children.contains_key(plan));
                let plan = *new.collect::<Vec<_>>().choose(&mut self.rng)?;
                prefix.push(plan);
                if let Some(path) = self.roll_out(space, &prefix, at) {
                    return Some(path);
                }
                at = self.tree.child(at, plan);
                break;
            }
            let Some((plan, child)) = promising else {
                break;
            };
            prefix.push(plan);
            at = child;
        }
        let mut children = self.tree.nodes[at].children.values();
        let waits = children.any(|&child| self.tree.nodes[child].state == State::Waiting);
        self.tree.nodes[at].state = if waits {
            State::Waiting
        } else {
            State::Finished
        };
        None
    }

    fn roll_out(&mut self, space: &Space, prefix: &[usize], parent: usize) -> Option<Path> {
        let local = self.tree.nodes[parent]
            .best
            .filter(|_| self.rng.random_bool(LOCAL_SHARE));
        let guide = local.or(self.tree.nodes[Tree::ROOT].best);
        let guide = guide.filter(|_| !self.rng.random_bool(BLIND_SHARE));
        let mut aim = guide.map_or(Vec::new(), |(_, trial)| space.levels(&self.trials[trial]));
        let departure = (DEPARTURES / aim.len() as f64).min(0.5);
        let mut departed = true;
        for (level, axis) in aim.iter_mut().zip(space.axes()).skip(prefix.len()) {
            departed = self
                .rng
                .random_bool(if departed { STAYING_AWAY } else { departure });
            if departed {
                *level = self.rng.random_range(0..axis.values.len());
            }
        }
        space.complete(prefix, &aim, &mut self.rng)
    }
}

impl Strategy for Mcts {
    fn ask(&mut self, space: &Space) -> Proposal {
        for _ in 0..DEAD_ENDS {
            let path = match self.tree.nodes[Tree::ROOT].state {
                State::Open => match self.descend(space) {
                    Some(path) => path,
                    None => continue,
                },
                State::Waiting => return Proposal::Wait,
                // A rollout gives up where valid designs are well hidden, so some may be left.
                State::Finished => return self.unseen.any(space, &mut self.rng),
            };
            let leaf = self.tree.along(&path, |node| node.pending += 1);
            leaf.state = match space.next(&path) {
                Next::Unexplored => State::Waiting,
                _ => State::Finished,
            };
            self.out.push(path.clone());
            return self.unseen.propose(path);
        }
        Proposal::Looking
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        self.unseen.tell(path);
        if let Some(place) = self.out.iter().position(|out| path.starts_with(out)) {
            let proposed = self.out.swap_remove(place);
            self.tree.along(&proposed, |node| node.pending -= 1);
        }
        let trial = self.trials.len();
        self.trials.push(path.to_vec());
        let leaf = self.tree.along(path, |node| {
            node.record(score, trial);
            if node.state == State::Waiting {
                node.state = State::Open;
            }
        });
        leaf.state = State::Finished;
        if score.is_finite() {
            let place = self.scores.partition_point(|other| *other < score);
            self.scores.insert(place, score);
        }
    }
}
