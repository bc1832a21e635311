//! Designs at random, without replacement and without listing the space.

use rand_chacha::ChaCha8Rng;

use super::unseen::Unseen;
use super::{Proposal, Strategy};
use crate::Space;

#[derive(Debug)]
pub(super) struct Random {
    unseen: Unseen,
    rng: ChaCha8Rng,
}

impl Random {
    pub fn new(rng: ChaCha8Rng) -> Self {
        let unseen = Unseen::default();
        Self { unseen, rng }
    }
}

impl Strategy for Random {
    fn ask(&mut self, space: &Space) -> Proposal {
        self.unseen.any(space, &mut self.rng)
    }

    fn tell(&mut self, _: &Space, path: &[usize], _: f64) {
        self.unseen.tell(path);
    }
}
