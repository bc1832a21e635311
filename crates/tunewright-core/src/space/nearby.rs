//! Finding valid designs at random, and close to given ones, without listing the space.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::axes::differences;
use super::shape::{Shape, Space};
use super::tree::Placed;
use super::{Found, Walk};
use crate::Path;

/// Work for one short walk. Starting again beats staying in a barren corner.
const SHORT_WALK: usize = 5_000;

/// Enough to find a design in nearly every grid that is not sparse.
const MAX_MORE_THROWS: usize = 1_000;

/// Where a list lacks the config that is aimed at, the closest of this many takes its place.
const STAND_INS: usize = 32;

impl Space {
    /// A design at random. In a grid, up to `throws` blind draws come first, since those are even
    /// over the valid designs; the walk after them also finds designs that are rare.
    pub(crate) fn draw(&self, throws: usize, rng: &mut ChaCha8Rng) -> Option<Path> {
        match &self.0 {
            Shape::List(list) => return Some(vec![rng.random_range(0..list.len())]),
            Shape::Grid(grid) => {
                // Over long lists, one walk costs as much as very many throws.
                let long_walk = self.breadth().saturating_sub(SHORT_WALK);
                let more = long_walk / grid.parameters.len().max(1);
                if let Some(path) = grid.throw(throws + more.min(MAX_MORE_THROWS), rng) {
                    return Some(path);
                }
            }
            Shape::Tree(_) => {}
        }
        self.complete(&[], &[], rng)
    }

    /// A design that starts with `prefix` and has the levels of `aim` where it can. On other axes
    /// and past the end of `aim` it chooses at random.
    pub(crate) fn complete(
        &self,
        prefix: &[usize],
        aim: &[usize],
        rng: &mut ChaCha8Rng,
    ) -> Option<Path> {
        let arrange = |prefix: &[usize], plans: &mut [usize]| {
            plans.shuffle(rng);
            let wanted = self.plan_toward(prefix, aim);
            if let Some(place) = plans.iter().position(|&plan| Some(plan) == wanted) {
                plans.swap(0, place);
            }
        };
        match Walk::below(self, prefix).advance(self, SHORT_WALK + self.breadth(), arrange) {
            Found::Leaf(path) => Some(path),
            Found::NotYet | Found::Nothing => None,
        }
    }

    /// A design that has the levels of `aim` on the `changed` axes, and as many of its other
    /// levels as the space allows.
    pub(crate) fn toward(
        &self,
        aim: &[usize],
        changed: &[usize],
        rng: &mut ChaCha8Rng,
    ) -> Option<Path> {
        let table = match &self.0 {
            Shape::List(list) => list.table(),
            Shape::Tree(_) => return self.complete(&[], aim, rng),
            Shape::Grid(_) if self.admits(aim) => return Some(aim.to_vec()),
            Shape::Grid(_) => return self.repair(aim, changed, rng),
        };
        let misses = |&row: &usize| differences(&table.rows[row], aim);
        let rows = (0..STAND_INS).map(|_| rng.random_range(0..table.rows.len()));
        let exact = table.row_at.get(aim).copied();
        Some(vec![exact.or_else(|| rows.min_by_key(misses))?])
    }

    /// Keeps the changes, and lets the parameters that clash with them give way.
    fn repair(&self, aim: &[usize], changed: &[usize], rng: &mut ChaCha8Rng) -> Option<Path> {
        let mut walk = Walk::below(self, &[]);
        changed.iter().for_each(|&axis| walk.pin(axis, aim[axis]));
        let arrange = |prefix: &[usize], plans: &mut [usize]| {
            plans.shuffle(rng);
            plans.sort_by_key(|&plan| plan != aim[prefix.len()]);
        };
        match walk.advance(self, SHORT_WALK / 10 + self.breadth(), arrange) {
            Found::Leaf(path) => Some(path),
            Found::NotYet | Found::Nothing => None,
        }
    }

    /// The work of a walk that meets no dead end, generously.
    pub(super) fn breadth(&self) -> usize {
        match &self.0 {
            Shape::Grid(grid) => grid.rules.straight_work(),
            Shape::List(_) | Shape::Tree(_) => 0,
        }
    }

    fn plan_toward(&self, prefix: &[usize], aim: &[usize]) -> Option<usize> {
        match &self.0 {
            Shape::Grid(_) => aim.get(prefix.len()).copied(),
            Shape::List(list) => list.table().row_at.get(aim).copied(),
            Shape::Tree(tree) => {
                let Placed { axis, levels, .. } = tree.placing(prefix)?;
                levels
                    .iter()
                    .position(|level| Some(level) == aim.get(*axis))
            }
        }
    }

    /// The same designs as a tree that decides one named value at a time, and the path in it of
    /// each config. `None` unless this is a list.
    pub(crate) fn unfolded(&self) -> Option<(Space, Vec<Path>)> {
        match &self.0 {
            Shape::List(list) => {
                let (tree, paths) = super::unfold::unfold(list.table());
                Some((Space(Shape::Tree(tree)), paths))
            }
            Shape::Grid(_) | Shape::Tree(_) => None,
        }
    }
}
