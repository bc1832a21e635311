//! What a search knows: every trial, and the builds of those that could still win.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use tunewright_core::measure::screen::is_contender;
use tunewright_core::measure::typical;
use tunewright_core::space::Step;
use tunewright_core::{Path, Space};

use crate::store::{Failure, FailureKind, Trial, rank_by_estimate};

pub(super) struct TrialHistory<Built> {
    trials: Vec<Trial>,
    /// The path of each trial.
    paths: Vec<Path>,
    places: HashMap<Path, usize>,
    /// The first trial with each product.
    originals: HashMap<String, usize>,
    /// Those that may still beat the baseline. A resumed one has no build until it needs it.
    contenders: BTreeMap<Path, Option<Built>>,
    /// A baseline that may not win. It has no score.
    pub barred: Option<Path>,
    leader: f64,
    best_guided: Option<usize>,
}

impl<Built> TrialHistory<Built> {
    pub fn new() -> Self {
        Self {
            trials: Vec::new(),
            paths: Vec::new(),
            places: HashMap::new(),
            originals: HashMap::new(),
            contenders: BTreeMap::new(),
            barred: None,
            leader: f64::INFINITY,
            best_guided: None,
        }
    }

    pub fn count(&self) -> usize {
        self.trials.len()
    }

    /// The best score so far.
    pub fn leader(&self) -> f64 {
        self.leader
    }

    /// The best so far by what the search steers by.
    pub fn best_guided(&self) -> Option<&Trial> {
        self.best_guided.map(|place| &self.trials[place])
    }

    pub fn get(&self, path: &[usize]) -> Option<&Trial> {
        self.places.get(path).map(|&place| &self.trials[place])
    }

    pub fn score(&self, path: &[usize]) -> f64 {
        let trial = self
            .get(path)
            .filter(|_| self.barred.as_deref() != Some(path));
        trial.map_or(f64::INFINITY, own_score)
    }

    pub fn bar(&mut self, path: &Path) {
        self.barred = Some(path.clone());
        self.leader = self.best_score();
    }

    pub fn guide(&self, path: &[usize]) -> f64 {
        self.get(path).map_or(f64::INFINITY, Trial::guide)
    }

    /// Every design tried, in order.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// The designs with an estimate, the best first, and each product once.
    pub fn by_estimate(&self) -> Vec<&Path> {
        let places = rank_by_estimate(&self.trials).into_iter();
        places.map(|place| &self.paths[place]).collect()
    }

    /// The first trial that built what `trial` did.
    pub fn original_of(&self, trial: &Trial) -> Option<&Trial> {
        Some(&self.trials[*self.originals.get(trial.product.as_ref()?)?])
    }

    /// The design whose runs stand for those of `path`: the first with its product.
    pub fn original(&self, path: &Path) -> Path {
        let twin = self.get(path).filter(|trial| trial.same_as.is_some());
        let place = twin.and_then(|twin| self.originals.get(twin.product.as_ref()?));
        place.map_or(path, |&place| &self.paths[place]).clone()
    }

    /// Adds a trial, or overrules the earlier one for the same design.
    pub fn add(&mut self, path: &Path, trial: Trial) {
        if trial.guide() < self.best_guided().map_or(f64::INFINITY, Trial::guide) {
            self.best_guided = Some(self.places.get(path).copied().unwrap_or(self.trials.len()));
        }
        match self.places.get(path) {
            Some(&place) => {
                // What it was first to meet stays, for whoever rebuilds the tree from the record.
                let points = std::mem::take(&mut self.trials[place].points);
                self.trials[place] = Trial { points, ..trial };
                self.leader = self.best_score();
            }
            None => {
                if let Some(product) = trial.product.clone() {
                    self.originals.entry(product).or_insert(self.trials.len());
                }
                self.leader = self.leader.min(own_score(&trial));
                self.places.insert(path.clone(), self.trials.len());
                self.paths.push(path.clone());
                self.trials.push(trial);
            }
        }
    }

    /// Adds a later sample, or a later failure, to a trial.
    pub fn amend(&mut self, path: &[usize], result: Result<f64, Failure>) {
        if let Some(&place) = self.places.get(path) {
            match result {
                Ok(value) => self.trials[place].samples.push(value),
                Err(failure) => {
                    self.trials[place].failure = Some(failure);
                    // The others must not be measured against one that is out.
                    self.leader = self.best_score();
                }
            }
        }
    }

    /// Lets a trial contend, and gives back the builds of those that no longer do.
    pub fn nominate(&mut self, path: Path, built: Option<Built>) -> Vec<Built> {
        self.contenders.insert(path, built);
        let mut losers = self.ranked_contenders();
        let mut kept = 0;
        losers.retain(|path| {
            let alive = self.get(path).filter(|trial| own_score(trial).is_finite());
            let stays = alive.is_some_and(|trial| is_contender(&trial.samples, self.leader, kept));
            kept += usize::from(stays);
            !stays
        });
        let builds = losers.iter().map(|path| self.withdraw(path));
        builds.flatten().collect()
    }

    pub fn contends(&self, path: &[usize]) -> bool {
        self.contenders.contains_key(path)
    }

    /// The contenders, best first; among equals, in the space's order.
    pub fn ranked_contenders(&self) -> Vec<Path> {
        let scored = self.contenders.keys().map(|path| (self.score(path), path));
        let mut scored: Vec<(f64, &Path)> = scored.collect();
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        scored.into_iter().map(|(_, path)| path.clone()).collect()
    }

    /// Takes a contender out, with its build if it has one.
    pub fn withdraw(&mut self, path: &[usize]) -> Option<Built> {
        self.contenders.remove(path).flatten()
    }

    fn best_score(&self) -> f64 {
        let scores = self.paths.iter().map(|path| self.score(path));
        scores.fold(f64::INFINITY, f64::min)
    }

    /// The trials that beat `other`, best first; among equals, in the space's order.
    pub fn better_than(&self, other: &[usize]) -> Vec<&Path> {
        let limit = self.score(other);
        let scored = self.paths.iter().map(|path| (self.score(path), path));
        let mut scored: Vec<_> = scored.filter(|(score, _)| *score < limit).collect();
        scored.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
        scored.into_iter().map(|(_, path)| path).collect()
    }

    /// How much faster than the best that may win was the best that only rounds differently.
    pub fn forgone_percent(&self) -> Option<f64> {
        let kind = |trial: &Trial| Some(trial.failure.as_ref()?.kind);
        let is_refused = |trial: &&Trial| kind(trial) == Some(FailureKind::OtherRounding);
        let refused = self.trials.iter().filter(is_refused);
        let refused = refused.map(|trial| typical(&trial.samples));
        let best = self.best_score();
        let percent = 100.0 * (best - refused.fold(f64::INFINITY, f64::min)) / best.abs();
        percent.is_finite().then(|| percent.max(0.0))
    }

    pub fn into_trials(self) -> Vec<Trial> {
        self.trials
    }
}

/// A design that only repeats another's product leaves the winning to that one.
fn own_score(trial: &Trial) -> f64 {
    match trial.same_as {
        Some(_) => f64::INFINITY,
        None => trial.score(),
    }
}

/// Where a trial of an earlier run lies. A tree learns what that trial learnt.
pub(super) fn locate(space: &mut Cow<Space>, trial: &Trial) -> Option<Path> {
    let design = &trial.choice.design;
    if !space.grows() {
        return space.path_of(design);
    }
    let (old, new) = design.split_at(design.len().checked_sub(trial.points.len())?);
    let mut trace = space.trace(&space.follow(old).filter(|path| path.len() == old.len())?);
    let steps = trial.points.iter().cloned().zip(new.iter().cloned());
    trace.extend(steps.map(|(point, chosen)| Step { point, chosen }));
    space.to_mut().learn(&trace).ok()
}
