//! The designs that the model chooses among: a sample of the space, kept near what looks good.

use std::collections::HashSet;

use itertools::Itertools;
use rand::seq::{SliceRandom, index};
use rand_chacha::ChaCha8Rng;

use super::algebra::{LANES, decay};
use super::features::Features;
use super::limits::Limits;
use super::process::{Block, Process};
use crate::{Path, Space};

/// The most neighbours of one design that join at a time.
const MAX_NEIGHBOURS: usize = 48;

/// The most values of one axis among them, so that a long axis leaves room for the others.
const MAX_PER_AXIS: usize = 32;

/// About this many designs are surrounded for each trial, and share the walks that it can afford.
const SURROUNDS_PER_TRIAL: usize = 4;

/// Searches for a design that find none, after which the space is too sparse to go on.
const MAX_MISSES: usize = 16;

/// Blind draws for each random member, which need not be quite even.
const THROWS: usize = 4;

/// Deviations are widened by this much, since a kernel that was fitted to the trials is too sure.
/// It grows from the first to the second over so many trials, so that a long search looks further.
const CAUTION: (f32, f32) = (1.3, 1.8);
const CAUTION_TRIALS: f32 = 100.0;

#[derive(Debug)]
struct Member {
    path: Path,
    /// The improvement last expected of it.
    promise: f32,
    taken: bool,
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    blocks: Vec<(Block, Vec<Member>)>,
    present: HashSet<Path>,
    /// The designs whose neighbours have joined.
    surrounded: HashSet<Path>,
    /// How many blocks have been scored since the process last changed.
    scored: usize,
}

impl Pool {
    pub fn add(&mut self, space: &Space, features: &Features, mut paths: Vec<Path>) {
        paths.retain(|path| !self.present.contains(path) && self.present.insert(path.clone()));
        let inputs = features.of(space, &paths);
        let mut members = paths.into_iter().map(|path| Member {
            path,
            promise: 0.0,
            taken: false,
        });
        for inputs in inputs.chunks(LANES) {
            self.blocks
                .push((Block::new(inputs), members.by_ref().take(LANES).collect()));
        }
    }

    /// Adds the designs that differ from `centre` on one axis. False if that was done before.
    pub fn surround(
        &mut self,
        space: &Space,
        features: &Features,
        centre: &Path,
        rng: &mut ChaCha8Rng,
    ) -> bool {
        if !self.surrounded.insert(centre.clone()) {
            return false;
        }
        let levels = space.levels(centre);
        let mut changes = Vec::new();
        for (axis, parameter) in space.axes().iter().enumerate() {
            let domain = space.domain(axis);
            let count = domain.map_or(parameter.values.len(), <[usize]>::len);
            let picked = index::sample(rng, count, count.min(MAX_PER_AXIS)).into_iter();
            changes.extend(
                picked
                    .map(|place| domain.map_or(place, |domain| domain[place]))
                    .filter(|&level| level != levels[axis])
                    .map(|level| (axis, level)),
            );
        }
        changes.shuffle(rng);
        let mut walks_left = space.affordable_walks() / SURROUNDS_PER_TRIAL;
        let changed = changes
            .into_iter()
            .take(MAX_NEIGHBOURS)
            .filter_map(|(axis, level)| {
                let mut aim = levels.clone();
                aim[axis] = level;
                if space.domain(axis).is_some() && !space.admits(&aim) {
                    walks_left = walks_left.checked_sub(1)?;
                }
                Some(space.toward(&aim, &[axis], rng))
            });
        self.add(space, features, until_sparse(changed));
        true
    }

    /// Call this whenever the process or its targets have changed.
    pub fn reconsider(&mut self) {
        self.scored = 0;
    }

    /// The member with the highest expected improvement on `least`, among those that are `open`.
    pub fn favourite(
        &mut self,
        (process, limits): (&Process, &Limits),
        least: f32,
        open: impl Fn(&Path) -> bool,
    ) -> Option<Path> {
        let progress = (process.input_count() as f32 / CAUTION_TRIALS).min(1.0);
        let caution = CAUTION.0 + (CAUTION.1 - CAUTION.0) * progress;
        for (block, members) in &mut self.blocks[self.scored..] {
            let predicted = block
                .predict(process)
                .into_iter()
                .zip(limits.chances(&block.designs));
            for (member, ((mean, deviation), chance)) in members.iter_mut().zip(predicted) {
                member.promise = chance * expected_improvement(least - mean, deviation * caution);
            }
        }
        self.scored = self.blocks.len();
        loop {
            let members = self.blocks.iter_mut().flat_map(|(_, members)| members);
            let untaken = members.filter(|member| !member.taken);
            let best = untaken.reduce(|a, b| if b.promise > a.promise { b } else { a })?;
            if open(&best.path) {
                return Some(best.path.clone());
            }
            best.taken = true;
        }
    }

    /// The `count` members that looked best when last scored.
    pub fn into_best(self, count: usize) -> Vec<Path> {
        let members = self.blocks.into_iter().flat_map(|(_, members)| members);
        let untaken = members.filter(|member| !member.taken);
        let ranked = untaken.sorted_by(|a, b| b.promise.total_cmp(&a.promise));
        ranked.take(count).map(|member| member.path).collect()
    }
}

/// Up to `count` designs at random.
pub(super) fn drawn(space: &Space, count: usize, rng: &mut ChaCha8Rng) -> Vec<Path> {
    let count = match space.is_sparse() {
        true => count.min(space.affordable_walks()),
        false => count,
    };
    until_sparse((0..count).map(|_| space.draw(THROWS, rng)))
}

/// The designs that `searches` find, until too many have found none.
fn until_sparse(searches: impl Iterator<Item = Option<Path>>) -> Vec<Path> {
    let mut misses = 0;
    let searches = searches.take_while(|found| {
        misses += usize::from(found.is_none());
        misses < MAX_MISSES
    });
    searches.flatten().collect()
}

/// The mean of the positive part of a normal variable. The normal tail is written as the density
/// times a ratio that is right to 0.3%, so that nothing cancels far out.
fn expected_improvement(mean: f32, deviation: f32) -> f32 {
    let z = (mean / deviation).abs();
    let density = 0.398_942_3 * decay(z * z / 2.0);
    let ratio = 1.0 / (0.661 * z + 0.339 * (z * z + 5.51).sqrt());
    mean.max(0.0) + deviation * density * (1.0 - z * ratio)
}
