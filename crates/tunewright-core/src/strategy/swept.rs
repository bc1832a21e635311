//! How `auto` searches a discovered tree.
//!
//! A compiler's points are mostly independent, so one pass over them finds most of the gain. The
//! trials after it go in turn to a tree search, for plans that pay only together, and to a climb,
//! for the plans that the pass had no trials for.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::sequential::Sequential;
use super::{Proposal, Setup, Strategy, StrategyKind, ask_besides};
use crate::{Path, Space};

/// The trials that the pass is planned for when no budget counts them.
pub(super) const USUAL_TRIALS: usize = 128;

pub(super) struct Swept {
    /// `None` once it is over.
    pass: Option<Sequential>,
    /// The one whose turn it is comes first.
    followers: [Box<dyn Strategy>; 2],
    out: Vec<Path>,
}

impl Swept {
    pub fn new(space: &Space, setup: &Setup) -> Self {
        let trials = setup
            .budget
            .trials
            .unwrap_or(setup.inherited + USUAL_TRIALS);
        let kinds = [StrategyKind::Mcts, StrategyKind::Greedy];
        Self {
            pass: Some(Sequential::within(
                trials,
                ChaCha8Rng::seed_from_u64(setup.seed),
            )),
            followers: kinds.map(|kind| kind.unhinted(space, setup)),
            out: Vec::new(),
        }
    }
}

impl Strategy for Swept {
    fn ask(&mut self, space: &Space) -> Proposal {
        match self.pass.as_mut().map(|pass| pass.ask(space)) {
            None | Some(Proposal::Done) => self.pass = None,
            Some(proposal) => return proposal,
        }
        let mut proposal = ask_besides(&mut *self.followers[0], space, &self.out);
        self.followers.swap(0, 1);
        if matches!(proposal, Proposal::Wait | Proposal::Done) {
            proposal = ask_besides(&mut *self.followers[0], space, &self.out);
        }
        match proposal {
            Proposal::Try(ref path) => self.out.push(path.clone()),
            Proposal::Done if !self.out.is_empty() => return Proposal::Wait,
            _ => {}
        }
        proposal
    }

    fn tell(&mut self, space: &Space, path: &[usize], score: f64) {
        self.out.retain(|out| !path.starts_with(out));
        if let Some(pass) = &mut self.pass {
            pass.tell(space, path, score);
        }
        for follower in &mut self.followers {
            follower.tell(space, path, score);
        }
    }
}
