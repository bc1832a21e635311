//! What earlier runs of the same kernel found, on another shape, device or library version.

use itertools::Itertools;

use super::or_failure;
use crate::{Config, Path, PlanId, Space};

/// How many of the earlier runs' best designs a search begins with. If they mislead, they cost no
/// more than the random designs that it would have begun with.
const LEADS: usize = 3;

/// Further runs are less alike, and would only blur the prior.
const MAX_RUNS: usize = 3;

/// Trials of earlier runs. Only their order within each run is believed, and only until the
/// search's own trials say otherwise.
#[derive(Clone, Debug, Default)]
pub struct Prior {
    /// Each run's trials, best first.
    runs: Vec<Vec<(Path, f64)>>,
}

impl Prior {
    /// Adds a run's designs with their values and scores, less those that `space` lacks. Add the
    /// run that is most like the new one first, since only the first few count.
    pub fn add_run<'a>(
        &mut self,
        space: &Space,
        trials: impl IntoIterator<Item = (&'a [PlanId], &'a Config, f64)>,
    ) {
        if self.runs.len() == MAX_RUNS {
            return;
        }
        let locate =
            |(design, config, score)| Some((space.locate(design, config)?, or_failure(score)));
        let mut run: Vec<(Path, f64)> = trials.into_iter().filter_map(locate).collect();
        run.sort_by(|a, b| a.1.total_cmp(&b.1));
        if !run.is_empty() {
            self.runs.push(run);
        }
    }

    /// Whether no run had a design of the space.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The same runs in another space, where `place` finds their designs.
    pub(super) fn moved(&self, place: impl Fn(&[usize]) -> Option<Path>) -> Self {
        let trial = |(path, score): &(Path, f64)| Some((place(path)?, *score));
        let runs = self.runs.iter().map(|run| run.iter().filter_map(trial));
        Self {
            runs: runs.map(Iterator::collect).collect(),
        }
    }

    pub(super) fn runs(&self) -> &[Vec<(Path, f64)>] {
        &self.runs
    }

    /// The designs to try first: each run's best, then each run's second best, and so on.
    pub fn leads(&self) -> Vec<Path> {
        let places =
            (0..LEADS).flat_map(|place| self.runs.iter().filter_map(move |run| run.get(place)));
        let succeeded = places.filter(|(_, score)| score.is_finite());
        let paths = succeeded.map(|(path, _)| path);
        paths.unique().take(LEADS).cloned().collect()
    }
}
