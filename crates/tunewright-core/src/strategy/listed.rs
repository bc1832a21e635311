//! Lets a strategy that draws many designs for each trial search a sparse grid as a list.

use super::{Demands, Proposal, Setup, Strategy};
use crate::{Path, Space};

struct Listed<S> {
    list: Space,
    /// The grid's path for each row, in ascending order.
    paths: Vec<Path>,
    inner: S,
}

fn row_of(paths: &[Path], path: &[usize]) -> Option<Path> {
    let row = paths.binary_search_by(|other| other[..].cmp(path));
    row.ok().map(|row| vec![row])
}

pub(super) fn over<S: Strategy + 'static>(
    space: &Space,
    setup: &Setup,
    start: impl FnOnce(&Space, &Setup) -> S,
) -> Box<dyn Strategy> {
    let Some((list, paths)) = space.listed() else {
        return Box::new(start(space, setup));
    };
    let setup = Setup {
        prior: setup.prior.moved(|path| row_of(&paths, path)),
        ..*setup
    };
    let inner = start(&list, &setup);
    Box::new(Listed { list, paths, inner })
}

impl<S: Strategy> Strategy for Listed<S> {
    fn ask(&mut self, _: &Space) -> Proposal {
        match self.inner.ask(&self.list) {
            Proposal::Try(row) => Proposal::Try(self.paths[row[0]].clone()),
            other => other,
        }
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        if let Some(row) = row_of(&self.paths, path) {
            self.inner.tell(&self.list, &row, score);
        }
    }

    fn reveal(&mut self, _: &Space, path: &[usize], demands: Demands) {
        if let Some(row) = row_of(&self.paths, path) {
            self.inner.reveal(&self.list, &row, demands);
        }
    }
}
