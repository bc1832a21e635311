//! Tries simpler designs, and says which are no worse than the best.

use std::collections::HashSet;
use std::time::Duration;

use tunewright_core::Path;
use tunewright_core::measure::screen::is_contender;
use tunewright_core::measure::{Parity, Race};

use crate::finals::MAX_ON_ONE_MACHINE;
use crate::halt::Halt;
use crate::run::Run;
use crate::tasks::{Build, Done, Tasks};
use crate::{Builder, Candidate, Event, Metric};

/// What simpler designs are held to. Each path here is the first with its product.
pub(super) struct Standard {
    pub best: Path,
    /// For one contest.
    patience: Duration,
    /// The last step, whose product needs no more runs.
    latest: Path,
    /// Those that beat `best` when they were compared with it.
    better: HashSet<Path>,
    worse: HashSet<Path>,
}

impl Standard {
    pub fn new(winner: &Path, patience: Duration) -> Self {
        Self {
            best: winner.clone(),
            patience,
            latest: winner.clone(),
            better: HashSet::new(),
            worse: HashSet::new(),
        }
    }

    /// What a step gains is not for later steps to spend.
    pub fn step_to(&mut self, path: Path) {
        if std::mem::take(&mut self.better).contains(&path) {
            self.best.clone_from(&path);
        }
        self.latest = path;
    }
}

impl<B: Builder> Run<'_, '_, B> {
    /// The places in `designs` of those that are no worse than the standard, the best first.
    pub(super) fn no_worse(
        &mut self,
        designs: &[Path],
        standard: &mut Standard,
    ) -> Result<Vec<usize>, Halt> {
        self.try_new(designs)?;
        let originals = Vec::from_iter(designs.iter().map(|path| self.history.original(path)));
        let known = [standard.latest.clone(), standard.best.clone()];
        let mut open = originals.clone();
        open.sort();
        open.dedup();
        open.retain(|path| {
            let is_baseline = Some(path) == self.baseline.as_ref();
            !is_baseline && !known.contains(path) && !standard.worse.contains(path)
        });
        open.iter().try_for_each(|path| self.measure_once(path))?;
        let mut passed = match self.job.metric {
            Metric::Exact => self.compare_exactly(&open, standard)?,
            Metric::Noisy { .. } => self.compare_in_rounds(&open, standard)?,
        };
        (standard.worse).extend(open.into_iter().filter(|path| !passed.contains(path)));
        passed.extend(known);
        passed.sort_by_key(|path| !standard.better.contains(path));

        let rank = |place: usize| passed.iter().position(|path| *path == originals[place]);
        let mut places = Vec::from_iter((0..designs.len()).filter(|it| rank(*it).is_some()));
        places.sort_by_key(|place| rank(*place));
        Ok(places)
    }

    /// Builds and checks those that the search has not, as it would have.
    fn try_new(&mut self, designs: &[Path]) -> Result<(), Halt> {
        let mut new = Vec::from_iter(designs.iter().filter(|it| self.history.get(it).is_none()));
        new.sort();
        new.dedup();
        let context = self.context;
        for batch in new.chunks(self.job.plan.jobs.max(1)) {
            if context.should_stop() {
                return Err(Halt::Stopped);
            }
            for build in self.build_all(batch)? {
                let settled = self.settle(build)?;
                self.conclude(settled, None, &context)?;
            }
        }
        Ok(())
    }

    fn build_all(&self, paths: &[&Path]) -> Result<Vec<Build<B::Built>>, Halt> {
        std::thread::scope(|scope| {
            let threads = self.has_jobs().then_some(scope);
            let mut tasks = Tasks::new(self.builder, self.context, threads);
            for path in paths {
                tasks.build(Candidate::at(&self.space, (*path).clone()), false)?;
            }
            let mut builds = Vec::new();
            while let Some(Done::Build(build)) = tasks.wait(|| {}) {
                builds.push(build);
            }
            builds.sort_by_key(|build| build.order);
            Ok(builds)
        })
    }

    fn compare_exactly(
        &mut self,
        paths: &[Path],
        standard: &mut Standard,
    ) -> Result<Vec<Path>, Halt> {
        let bar = self.history.score(&standard.best);
        let machines_agree = self.pool.is_none_or(|pool| pool.is_uniform());
        let mut passed = Vec::new();
        for path in paths {
            let score = self.history.score(path);
            if score.is_finite() && (score <= bar || !machines_agree) && self.is_remote(path) {
                self.measure_on_primary(path)?;
            }
            let score = self.history.score(path);
            passed.extend((score <= bar).then(|| path.clone()));
            standard.better.extend((score < bar).then(|| path.clone()));
        }
        passed.sort_by(|a, b| self.history.score(a).total_cmp(&self.history.score(b)));
        Ok(passed)
    }

    fn compare_in_rounds(
        &mut self,
        paths: &[Path],
        standard: &mut Standard,
    ) -> Result<Vec<Path>, Halt> {
        let bar = self.history.score(&standard.best);
        let has_chance = |path: &&Path| {
            let trial = self.history.get(path).filter(|it| it.failure.is_none());
            trial.is_some_and(|trial| is_contender(&trial.samples, bar, Race::FINALISTS))
        };
        let paths = Vec::from_iter(paths.iter().filter(has_chance).cloned());
        let mut passed = Vec::new();
        for batch in paths.chunks(MAX_ON_ONE_MACHINE - 1) {
            if !self.history.score(&standard.best).is_finite() {
                break;
            }
            let mut entrants = self.entrants(vec![standard.best.clone()])?;
            if entrants.is_empty() {
                break;
            }
            entrants.extend(self.entrants(batch.to_vec())?);
            let mut parity = Parity::new(entrants.len() - 1, self.job.plan.seed);
            let allowed = standard.patience.min(self.time_left() / 4);
            let announce = |round, entrants| Event::Comparing { round, entrants };
            self.hold(&mut parity, &Vec::from_iter(&entrants), allowed, announce)?;
            for on_par in parity.verdict() {
                let path = &entrants[on_par.entrant].path;
                (standard.better).extend(on_par.is_better.then(|| path.clone()));
                passed.push(path.clone());
            }
            self.put_back(entrants);
        }
        Ok(passed)
    }
}
