//! Every design, in the space's order. A tree is tried in waves, each as far as it is known.

use super::unseen::Unseen;
use super::{Proposal, Strategy};
use crate::Space;

#[derive(Debug, Default)]
pub(super) struct Exhaustive {
    unseen: Unseen,
}

impl Strategy for Exhaustive {
    fn ask(&mut self, space: &Space) -> Proposal {
        self.unseen.first(space)
    }

    fn tell(&mut self, _: &Space, path: &[usize], _: f64) {
        self.unseen.tell(path);
    }
}
