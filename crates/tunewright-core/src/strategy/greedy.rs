//! Hill climbing: tries some neighbours, moves to the best if it is better, restarts when stuck.

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::unseen::Unseen;
use super::{Proposal, Settings, Strategy};
use crate::{Path, Space};

/// Rounds in a row without a better neighbour, after which the climb is stuck. A round is only a
/// sample, so one is no proof.
const STUCK_ROUNDS: usize = 3;

/// Draws for one new neighbour, after which there is taken to be none.
const DRAWS: usize = 64;

/// After this many draws that gave nothing new, a neighbour may differ in one more parameter.
const DRAWS_PER_DISTANCE: usize = 32;

#[derive(Debug)]
pub(super) struct Greedy {
    settings: Settings,
    unseen: Unseen,
    rng: ChaCha8Rng,
    /// Where the climb stands, with its score. `None` while a start is being looked for.
    centre: Option<(Path, f64)>,
    /// The best design told since the round began.
    challenger: Option<(Path, f64)>,
    /// How many more neighbours this round may have.
    left_in_round: usize,
    idle_rounds: usize,
}

impl Greedy {
    pub fn new(settings: Settings, rng: ChaCha8Rng) -> Self {
        Self {
            settings,
            unseen: Unseen::default(),
            rng,
            centre: None,
            challenger: None,
            left_in_round: 0,
            idle_rounds: 0,
        }
    }

    fn end_round(&mut self) {
        let to_beat = self
            .centre
            .as_ref()
            .map_or(f64::INFINITY, |centre| centre.1);
        match self.challenger.take().filter(|(_, score)| *score < to_beat) {
            Some(better) => (self.centre, self.idle_rounds) = (Some(better), 0),
            None => self.idle_rounds += 1,
        }
        if self.idle_rounds >= STUCK_ROUNDS {
            self.centre = None;
        }
        self.left_in_round = self.settings.neighbours.get();
    }

    fn neighbour(&mut self, space: &Space, centre: &[usize]) -> Option<Path> {
        let (axes, rng) = (space.axes(), &mut self.rng);
        let movable = Vec::from_iter(axes.iter().positions(|axis| axis.values.len() > 1));
        let least = self.settings.least_distance.get().min(movable.len());
        let levels = space.levels(centre);
        (0..DRAWS).find_map(|draw| {
            let changes = least + draw / DRAWS_PER_DISTANCE;
            let changed: Vec<usize> = movable.sample(rng, changes).copied().collect();
            let mut aim = levels.clone();
            for &axis in &changed {
                let count = axes[axis].values.len();
                aim[axis] = (aim[axis] + rng.random_range(1..count)) % count;
            }
            let path = space.toward(&aim, &changed, rng)?;
            (self.unseen.contains(&path) && space.distance(centre, &path) >= least).then_some(path)
        })
    }
}

impl Strategy for Greedy {
    fn ask(&mut self, space: &Space) -> Proposal {
        loop {
            if self.left_in_round == 0 {
                if self.unseen.out() > 0 {
                    return Proposal::Wait;
                }
                self.end_round();
            }
            let Some((centre, _)) = self.centre.clone() else {
                self.left_in_round = 0;
                return self.unseen.any(space, &mut self.rng);
            };
            match self.neighbour(space, &centre) {
                Some(path) => {
                    self.left_in_round -= 1;
                    return self.unseen.propose(path);
                }
                None => self.left_in_round = 0,
            }
        }
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        self.unseen.tell(path);
        if self
            .challenger
            .as_ref()
            .is_none_or(|(_, best)| score < *best)
        {
            self.challenger = Some((path.to_vec(), score));
        }
    }
}
