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
            self.measure_on_primary(&path)?;
        }
        Ok(())
    }

    /// Replaces the exact value that another machine gave.
    pub(super) fn measure_on_primary(&mut self, path: &Path) -> Result<(), Halt> {
        let Some(built) = self.take_build(path)? else {
            return Ok(());
        };
        let value = blame(sample_one(self.bench, &built, &self.context))?;
        let trial = Trial {
            samples: Vec::from_iter(value.clone().ok()),
            failure: value.err(),
            machine: self.primary().map(|primary| primary.name),
            ..self.history.get(path).cloned().unwrap_or_default()
        };
        self.history.add(path, trial);
        self.journal(path);
        self.nominate(path.clone(), Some(built));
        Ok(())
    }

    pub(super) fn is_remote(&self, path: &Path) -> bool {
        let trial = self.primary().zip(self.history.get(path));
        trial.is_some_and(|(primary, trial)| trial.machine != Some(primary.name))
    }

    fn remote_finalist(&self, baseline: &Path) -> Option<Path> {
        let (pool, history) = (self.pool?, &self.history);
        let places = if pool.is_uniform() {
            1
        } else {
            Race::FINALISTS
        };
        let mut finalists = history.better_than(baseline).into_iter().take(places);
        finalists.find(|path| self.is_remote(path)).cloned()
    }
}
