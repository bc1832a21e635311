//! One pass down the decisions: tries the plans of a point, keeps the best, and goes on.

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::unseen::Unseen;
use super::{Proposal, Strategy};
use crate::space::Next;
use crate::{Path, Space};

#[derive(Debug)]
pub(super) struct Sequential {
    /// The most plans tried at one point, the leader's included.
    cap: usize,
    /// The trials left, if `cap` is to be each point's share of them.
    trials: Option<usize>,
    unseen: Unseen,
    rng: ChaCha8Rng,
    /// The best design so far. Its plans before `depth` are kept, and the rest are the defaults.
    leader: Option<(Path, f64)>,
    /// The first point that has not had its turn.
    depth: usize,
    /// The designs that vary the point whose turn it is, the next one last.
    queue: Vec<Path>,
}

impl Sequential {
    pub fn new(cap: usize, rng: ChaCha8Rng) -> Self {
        Self {
            cap,
            trials: None,
            unseen: Unseen::default(),
            rng,
            leader: None,
            depth: 0,
            queue: Vec::new(),
        }
    }

    /// One that reaches the last point in about this many trials.
    pub fn within(trials: usize, rng: ChaCha8Rng) -> Self {
        Self {
            trials: Some(trials),
            ..Self::new(usize::MAX, rng)
        }
    }

    /// `leader` with each other plan at the next point. `None` once it has no more points.
    fn variants(&mut self, space: &Space, leader: &[usize]) -> Option<Vec<Path>> {
        let (&current, kept) = leader.get(..=self.depth)?.split_last()?;
        let Next::Point(point) = space.next(kept) else {
            return None;
        };
        if let Some(trials) = self.trials {
            self.cap = (trials / (leader.len() - self.depth))
                .max(1)
                .saturating_add(1);
        }
        let mut plans: Vec<usize> = (0..point.plans.len()).filter(|&p| p != current).collect();
        if plans.len() >= self.cap {
            plans.shuffle(&mut self.rng);
        }
        let aim = space.levels(leader);
        let variant = |plan| space.complete(&[kept, &[plan]].concat(), &aim, &mut self.rng);
        let variants = plans.into_iter().filter_map(variant);
        Some(variants.take(self.cap - 1).collect())
    }
}

impl Strategy for Sequential {
    fn ask(&mut self, space: &Space) -> Proposal {
        loop {
            while let Some(path) = self.queue.pop() {
                if self.unseen.contains(&path) {
                    return self.unseen.propose(path);
                }
            }
            if self.unseen.out() > 0 {
                return Proposal::Wait;
            }
            let Some((leader, _)) = self.leader.clone() else {
                return self.unseen.first(space);
            };
            let Some(variants) = self.variants(space, &leader) else {
                return Proposal::Done;
            };
            self.queue.extend(variants.into_iter().rev());
            self.depth += 1;
        }
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        self.unseen.tell(path);
        self.trials = self.trials.map(|trials| trials.saturating_sub(1));
        // A tie goes to the earlier design, whichever result came first.
        let leads = |(leader, best): &(Path, f64)| (score, path) < (*best, leader);
        if self.leader.as_ref().is_none_or(leads) {
            self.leader = Some((path.to_vec(), score));
        }
    }
}
