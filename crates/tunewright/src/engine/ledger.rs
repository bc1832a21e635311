//! What a search knows: every trial, and the builds of those that could still win.

use std::collections::{BTreeMap, HashMap};

use tunewright_core::Path;
use tunewright_core::measure::screen::is_contender;

use tunewright_core::measure::typical;

use crate::store::{Failure, FailureKind, Trial};

pub(super) struct Ledger<Built> {
    trials: Vec<Trial>,
    places: HashMap<Path, usize>,
    /// Those that may still beat the baseline. A resumed one has no build until it needs it.
    contenders: BTreeMap<Path, Option<Built>>,
    leader: f64,
}

impl<Built> Ledger<Built> {
    pub fn new() -> Self {
        Self {
            trials: Vec::new(),
            places: HashMap::new(),
            contenders: BTreeMap::new(),
            leader: f64::INFINITY,
        }
    }

    pub fn count(&self) -> usize {
        self.trials.len()
    }

    /// The best score so far.
    pub fn leader(&self) -> f64 {
        self.leader
    }

    pub fn get(&self, path: &[usize]) -> Option<&Trial> {
        self.places.get(path).map(|&place| &self.trials[place])
    }

    pub fn score(&self, path: &[usize]) -> f64 {
        self.get(path).map_or(f64::INFINITY, Trial::score)
    }

    /// Every design tried, in order.
    pub fn paths(&self) -> Vec<Path> {
        let mut paths: Vec<Path> = self.places.keys().cloned().collect();
        paths.sort_by_key(|path| self.places[path]);
        paths
    }

    /// Adds a trial, or overrules the earlier one for the same design.
    pub fn add(&mut self, path: &Path, trial: Trial) {
        let score = trial.score();
        match self.places.get(path) {
            Some(&place) => {
                self.trials[place] = trial;
                let scores = self.trials.iter().map(Trial::score);
                self.leader = scores.fold(f64::INFINITY, f64::min);
            }
            None => {
                self.places.insert(path.clone(), self.trials.len());
                self.trials.push(trial);
                self.leader = self.leader.min(score);
            }
        }
    }

    /// Adds a later sample, or a later failure, to a trial.
    pub fn amend(&mut self, path: &[usize], result: Result<f64, Failure>) {
        if let Some(&place) = self.places.get(path) {
            match result {
                Ok(value) => self.trials[place].samples.push(value),
                Err(failure) => self.trials[place].failure = Some(failure),
            }
        }
    }

    /// Lets a trial contend, and gives back the builds of those that no longer do.
    pub fn nominate(&mut self, path: Path, built: Option<Built>) -> Vec<Built> {
        self.contenders.insert(path, built);
        let mut losers = self.ranked_contenders();
        let mut kept = 0;
        losers.retain(|path| {
            let alive = self.get(path).filter(|trial| trial.failure.is_none());
            let stays = alive.is_some_and(|trial| is_contender(&trial.samples, self.leader, kept));
            kept += usize::from(stays);
            !stays
        });
        let builds = losers.iter().map(|path| self.withdraw(path));
        builds.flatten().collect()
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

    /// The best trial that has not failed; among equals, the first in the space's order.
    pub fn best(&self) -> Option<&Path> {
        let scored = self.places.keys().map(|path| (self.score(path), path));
        let best = scored.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)))?;
        best.0.is_finite().then_some(best.1)
    }

    /// How much faster than the best that may win was the best that only rounds differently.
    pub fn forgone_percent(&self) -> Option<f64> {
        let rounds_otherwise = |trial: &&Trial| {
            trial
                .failure
                .as_ref()
                .is_some_and(|f| f.kind == FailureKind::OtherRounding)
        };
        let refused = self
            .trials
            .iter()
            .filter(rounds_otherwise)
            .map(|trial| typical(&trial.samples));
        // The leader may have failed since it took the lead.
        let best = self.score(self.best()?);
        let percent = 100.0 * (best - refused.fold(f64::INFINITY, f64::min)) / best.abs();
        percent.is_finite().then(|| percent.max(0.0))
    }

    pub fn into_trials(self) -> Vec<Trial> {
        self.trials
    }
}
