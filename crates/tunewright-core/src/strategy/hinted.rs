//! Tries the best designs of earlier runs before another strategy takes over.

use super::{Demands, Proposal, Strategy, ask_besides, or_failure};
use crate::{Path, Space};

pub(super) struct Hinted {
    /// The next one last.
    waiting: Vec<Path>,
    out: Vec<Path>,
    inner: Box<dyn Strategy>,
}

impl Hinted {
    pub fn new(mut leads: Vec<Path>, inner: Box<dyn Strategy>) -> Self {
        leads.reverse();
        Self {
            waiting: leads,
            out: Vec::new(),
            inner,
        }
    }
}

impl Strategy for Hinted {
    fn ask(&mut self, space: &Space) -> Proposal {
        if let Some(lead) = self.waiting.pop() {
            self.out.push(lead.clone());
            return Proposal::Try(lead);
        }
        ask_besides(&mut *self.inner, space, &self.out)
    }

    fn tell(&mut self, space: &Space, path: &[usize], score: f64) {
        self.waiting.retain(|lead| lead != path);
        self.out.retain(|lead| lead != path);
        self.inner.tell(space, path, or_failure(score));
    }

    fn reveal(&mut self, space: &Space, path: &[usize], demands: Demands) {
        self.inner.reveal(space, path, demands);
    }
}
