//! Shows that a tree is too large long before that many designs have been seen.
//!
//! A probe walks down at random. The product of the numbers of plans on its way is on average the
//! number of designs. So if that number is within the limit, the product over all probes of their
//! ratios to the limit is a supermartingale, and reaches `ODDS` with a chance of `1 / ODDS` at most.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::tree::{NodeKind, Tree};

const ODDS: f64 = 1e6;

/// A tree that this many leave in doubt is near the limit or below it, and is simply counted.
const MAX_PROBES: usize = 64;

pub struct Probes {
    limit: f64,
    /// The logarithm of the product over the finished probes.
    evidence: f64,
    finished: usize,
    at: usize,
    rng: ChaCha8Rng,
}

pub enum ProbeResult {
    TooLarge,
    /// The probe waits at this node.
    Needs(usize),
    Nothing,
}

impl Probes {
    pub fn new(limit: usize) -> Self {
        Self {
            limit: limit as f64,
            evidence: 0.0,
            finished: 0,
            at: Tree::ROOT,
            rng: ChaCha8Rng::seed_from_u64(0),
        }
    }

    /// Walks on as far as the tree is known.
    pub fn advance(&mut self, tree: &Tree) -> ProbeResult {
        while self.finished < MAX_PROBES {
            let evidence = self.evidence + (tree.width(self.at) / self.limit).ln();
            match tree.kind(self.at) {
                _ if evidence >= ODDS.ln() => return ProbeResult::TooLarge,
                NodeKind::Unknown => return ProbeResult::Needs(self.at),
                NodeKind::Point { .. } => self.at = self.rng.random_range(tree.children(self.at)),
                NodeKind::End { .. } => {
                    (self.evidence, self.at) = (evidence, Tree::ROOT);
                    self.finished += 1;
                }
            }
        }
        ProbeResult::Nothing
    }
}
