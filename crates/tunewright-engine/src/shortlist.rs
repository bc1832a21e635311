//! Where estimates steer the search, measures the designs that they favour.

use tunewright_core::Path;

use super::{Builder, Event};
use crate::halt::Halt;
use crate::run::Run;

/// For each place on the shortlist, this many may fail their check before it stays empty.
const TRIES_PER_PLACE: usize = 4;

impl<B: Builder> Run<'_, '_, B> {
    /// Keeps a build for as long as its estimate may get it measured.
    pub(super) fn screen(&mut self, path: Path, built: B::Built, places: usize) {
        self.screened.insert(path, built);
        let kept = self.shortlist(places);
        for (_, loser) in self.screened.extract_if(|path, _| !kept.contains(path)) {
            self.builder.discard(loser);
        }
    }

    /// The candidates with the best estimates, and their stand-ins.
    fn shortlist(&self, places: usize) -> Vec<Path> {
        let ranked = self.history.by_estimate().into_iter();
        let candidates = ranked.filter(|path| Some(*path) != self.baseline.as_ref());
        candidates
            .take(places.saturating_mul(TRIES_PER_PLACE))
            .cloned()
            .collect()
    }

    pub(super) fn measure_shortlist(&mut self, places: usize) -> Result<(), Halt> {
        // Whoever names a design wants to know how it does, whatever its estimate.
        for design in &self.job.plan.hints {
            if let Some(path) = self.space.path_of(design) {
                self.measure_once(&self.history.original(&path))?;
            }
        }
        let mut filled = 0;
        for (tried, path) in self.shortlist(places).iter().enumerate() {
            if filled == places || (tried > 0 && self.time_left().is_zero()) {
                break;
            }
            self.measure_once(path)?;
            filled += usize::from(self.history.score(path).is_finite());
        }
        Ok(())
    }

    /// Measures a design that has only an estimate so far.
    pub(super) fn measure_once(&mut self, path: &Path) -> Result<(), Halt> {
        let trial = self.history.get(path);
        let waiting = trial.filter(|trial| trial.samples.is_empty() && trial.failure.is_none());
        let Some(mut trial) = waiting.cloned() else {
            return Ok(());
        };
        let built = match self.screened.remove(path) {
            Some(built) => Ok(built),
            None => self.rebuild(path)?,
        };
        let context = self.context;
        match &built {
            Ok(built) => self.measure(&mut trial, built, &context)?,
            Err(failure) => trial.failure = Some(failure.clone()),
        }
        self.reporter.send(Event::Measured(&trial));
        self.history.add(path, trial);
        self.journal(path);
        self.nominate(path.clone(), built.ok());
        Ok(())
    }
}
