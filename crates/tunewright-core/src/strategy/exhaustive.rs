//! Every design, in the space's order.

use super::frontier::Frontier;
use super::{Proposal, Strategy};
use crate::Space;

#[derive(Debug, Default)]
pub(super) struct Exhaustive {
    frontier: Frontier,
}

impl Strategy for Exhaustive {
    fn ask(&mut self, space: &Space) -> Proposal {
        self.frontier.take(space, |open| open[0])
    }

    fn tell(&mut self, _: &Space, path: &[usize], _: f64) {
        self.frontier.finish(path);
    }
}
