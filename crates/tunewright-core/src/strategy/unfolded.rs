//! Lets a strategy that decides one point at a time search a list of configs, value by value.

use std::collections::HashMap;

use super::{Proposal, Strategy};
use crate::{Path, Space};

struct Unfolded<S> {
    tree: Space,
    paths: Vec<Path>,
    rows: HashMap<Path, usize>,
    inner: S,
}

pub(super) fn over(space: &Space, inner: impl Strategy + 'static) -> Box<dyn Strategy> {
    match space.unfolded() {
        Some((tree, paths)) => Box::new(Unfolded {
            rows: paths.iter().cloned().zip(0..).collect(),
            tree,
            paths,
            inner,
        }),
        None => Box::new(inner),
    }
}

impl<S: Strategy> Strategy for Unfolded<S> {
    fn ask(&mut self, _: &Space) -> Proposal {
        match self.inner.ask(&self.tree) {
            Proposal::Try(path) => Proposal::Try(vec![self.rows[&path]]),
            other => other,
        }
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        self.inner.tell(&self.tree, &self.paths[path[0]], score);
    }
}
