//! The samples of entrants that are measured side by side.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::stats::{Estimate, excess, quantile};

#[derive(Debug)]
pub(super) struct Rounds {
    /// For each entrant, one value for each round that it ran in.
    samples: Vec<Vec<f64>>,
    /// The entrants still in, earliest first.
    pub alive: Vec<usize>,
    pub finished: usize,
    /// The answer is known, so no round is handed out.
    pub settled: bool,
    handed_out: Vec<usize>,
    rng: ChaCha8Rng,
}

impl Rounds {
    /// A field of no more than `places` entrants is settled from the start.
    pub fn new(entrants: usize, places: usize, seed: u64) -> Self {
        Self {
            samples: vec![Vec::new(); entrants],
            alive: (0..entrants).collect(),
            finished: 0,
            settled: entrants <= places,
            handed_out: Vec::new(),
            rng: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    pub fn hand_out(&mut self) -> Vec<usize> {
        if self.settled {
            return Vec::new();
        }
        self.handed_out.clone_from(&self.alive);
        self.handed_out.shuffle(&mut self.rng);
        self.handed_out.clone()
    }

    pub fn record(&mut self, values: &[Option<f64>]) {
        for (place, &entrant) in self.handed_out.iter().enumerate() {
            match values.get(place) {
                Some(Some(value)) => self.samples[entrant].push(*value),
                _ => self.alive.retain(|&other| other != entrant),
            }
        }
        self.finished += 1;
    }

    pub fn samples(&self, entrant: usize) -> &[f64] {
        &self.samples[entrant]
    }

    /// How much slower `entrant` is than `other`, round by round.
    pub fn lag(&self, entrant: usize, other: usize) -> Estimate {
        let pairs = self.samples[entrant].iter().zip(&self.samples[other]);
        Estimate::of(pairs.map(|(value, other)| excess(*value, *other)))
    }

    /// The entrants still in, best first, each compared with the others of the same rounds.
    pub fn ranking(&self) -> Vec<usize> {
        let level_of = |round: usize| {
            let values: Vec<f64> = self.alive.iter().map(|&e| self.samples[e][round]).collect();
            quantile(&values, 0.5)
        };
        let levels: Vec<f64> = (0..self.finished).map(level_of).collect();
        let standing = |entrant: usize| {
            let pairs = self.samples[entrant].iter().zip(&levels);
            Estimate::of(pairs.map(|(value, level)| excess(*value, *level))).mean
        };
        let mut ranked: Vec<(f64, usize)> = self.alive.iter().map(|&e| (standing(e), e)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().map(|(_, entrant)| entrant).collect()
    }
}
