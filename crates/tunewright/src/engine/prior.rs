//! Turns the findings of earlier runs into a search's prior.

use tunewright_core::Space;
use tunewright_core::strategy::Prior;

use super::Job;
use crate::store::{Finding, Recent};

/// Where a search learns from before its first trial.
#[derive(Clone, Copy, Debug)]
pub enum PriorFrom<'a> {
    /// The most alike of the store's records for the same kernel.
    Store,
    /// These runs, the most alike first. With none, the search starts cold.
    Runs(&'a [Finding]),
}

impl PriorFrom<'_> {
    /// The store, or nothing.
    pub fn store_if(learns: bool) -> Self {
        if learns { Self::Store } else { Self::Runs(&[]) }
    }

    pub(super) fn gather(self, job: &Job, recent: &Recent) -> Prior {
        match self {
            Self::Runs(runs) => prior_of(job.space, runs),
            Self::Store => {
                let records = recent.relatives(&job.key);
                prior_of(job.space, records.iter().map(|record| &record.finding))
            }
        }
    }
}

pub(crate) fn prior_of<'a>(space: &Space, runs: impl IntoIterator<Item = &'a Finding>) -> Prior {
    let mut prior = Prior::default();
    for run in runs {
        // The winner was confirmed, so it goes before any that was lucky in its first samples.
        let least = run
            .trials
            .iter()
            .map(|trial| trial.score())
            .fold(f64::MAX, f64::min);
        let trials = run.trials.iter().map(|trial| {
            let won = trial.choice.design == run.winner.design;
            let score = if won {
                least.next_down()
            } else {
                trial.score()
            };
            (&trial.choice.design[..], &trial.choice.config, score)
        });
        prior.add_run(space, trials);
    }
    prior
}
