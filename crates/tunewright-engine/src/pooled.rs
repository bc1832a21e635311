//! How a search keeps a pool of workers busy.

use tunewright_core::Path;
use tunewright_core::measure::Race;

use crate::evaluator::sample_one;
use crate::halt::Halt;
use crate::pool::{Primary, WorkerPool};
use crate::run::Run;
use crate::store::Trial;
use crate::{Builder, blame};

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn primary(&self) -> Option<Primary> {
        self.pool.map(WorkerPool::primary)
    }

    /// With an exact metric, measures the best on the primary until the best have all been.
    pub(super) fn measure_finalists_on_primary(&mut self, baseline: &Path) -> Result<(), Halt> {
        while let Some(path) = self.remote_finalist(baseline) {
            let Some(built) = self.take_build(&path)? else {
                continue;
            };
            let value = blame(sample_one(self.bench, &built, &self.context))?;
            let trial = Trial {
                samples: Vec::from_iter(value.clone().ok()),
                failure: value.err(),
                machine: self.primary().map(|primary| primary.name),
                ..self.history.get(&path).cloned().unwrap_or_default()
            };
            self.history.add(&path, trial);
            self.journal(&path);
            self.nominate(path, Some(built));
        }
        Ok(())
    }

    fn remote_finalist(&self, baseline: &Path) -> Option<Path> {
        let (pool, history) = (self.pool?, &self.history);
        let places = if pool.is_uniform() {
            1
        } else {
            Race::FINALISTS
        };
        let primary = Some(pool.primary().name);
        let mut finalists = history.better_than(baseline).into_iter().take(places);
        let is_remote = |path: &&Path| history.get(path).is_some_and(|it| it.machine != primary);
        finalists.find(is_remote).cloned()
    }
}
