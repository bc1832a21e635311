//! Designs at random, without replacement and without listing the space.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::frontier::Frontier;
use super::{Proposal, Strategy};
use crate::{Path, Space};

#[derive(Debug)]
pub(super) struct Random {
    frontier: Frontier,
    rng: ChaCha8Rng,
    limit: usize,
    told: usize,
    out: Vec<Path>,
}

impl Random {
    /// A search that ends after `limit` designs, those that it did not propose included.
    pub fn new(seed: u64, limit: usize) -> Self {
        Self {
            frontier: Frontier::default(),
            rng: ChaCha8Rng::seed_from_u64(seed),
            limit,
            told: 0,
            out: Vec::new(),
        }
    }
}

impl Strategy for Random {
    fn ask(&mut self, space: &Space) -> Proposal {
        if self.told + self.out.len() >= self.limit {
            return Proposal::Done;
        }
        let pick = |open: &[usize]| open[self.rng.random_range(0..open.len())];
        let proposal = self.frontier.take(space, pick);
        if let Proposal::Try(path) = &proposal {
            self.out.push(path.clone());
        }
        proposal
    }

    fn tell(&mut self, _: &Space, path: &[usize], _: f64) {
        self.out.retain(|proposed| !path.starts_with(proposed));
        self.told += 1;
        self.frontier.finish(path);
    }
}
