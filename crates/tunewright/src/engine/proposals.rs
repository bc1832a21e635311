//! Starts a job's strategy with its prior, and holds it to the budgets and the space.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use tunewright_core::strategy::{Proposal, Setup, Strategy};
use tunewright_core::{Budget, Path, Space};

use super::run::Halt;
use super::{Candidate, Context, Job, TuneError, catch_panic};
use crate::store::Recent;

/// A strategy that repeats itself this often in a row has nothing new to offer.
const MOST_REPEATS: usize = 10_000;

type Start = dyn Fn(&Space) -> Box<dyn Strategy> + Send + Sync;

/// Starts a strategy of the user's own for each search.
#[derive(Clone)]
pub struct OwnStrategy(Arc<Start>);

impl OwnStrategy {
    /// `start` is given the space that is about to be searched.
    pub fn new<S: Strategy + 'static>(start: impl Fn(&Space) -> S + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |space| Box::new(start(space))))
    }
}

impl fmt::Debug for OwnStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnStrategy")
    }
}

pub(super) struct Proposals<'a> {
    job: &'a Job<'a>,
    strategy: Box<dyn Strategy>,
    most_trials: Option<usize>,
    /// The next one last.
    hints: Vec<Path>,
    seen: HashSet<Path>,
}

fn broken(what: impl fmt::Display) -> Halt {
    Halt::Error(TuneError::Broken(format!("the search strategy {what}")))
}

impl<'a> Proposals<'a> {
    pub fn start(
        job: &'a Job<'a>,
        budget: Budget,
        inherited: usize,
        recent: &Recent,
    ) -> Result<Self, Halt> {
        let strategy = catch_panic(|| match &job.own_strategy {
            Some(OwnStrategy(start)) => start(job.space),
            None => {
                let setup = Setup {
                    budget,
                    inherited,
                    seed: job.seed,
                    settings: job.settings,
                    prior: job.prior.gather(job, recent),
                };
                job.strategy.start(job.space, &setup)
            }
        });
        let hints = job.hints.iter().rev();
        Ok(Self {
            most_trials: budget.trials,
            hints: hints.filter_map(|hint| job.space.path_of(hint)).collect(),
            job,
            strategy: strategy.map_err(broken)?,
            seen: HashSet::new(),
        })
    }

    /// The next design to try, if the budgets allow and the strategy has a new one.
    pub fn next(&mut self, context: &Context) -> Result<Option<Candidate>, Halt> {
        let space = self.job.space;
        let spent = self
            .most_trials
            .is_some_and(|trials| self.seen.len() >= trials);
        let mut repeats = 0;
        while !spent && repeats < MOST_REPEATS && !context.should_stop() {
            let proposal = match self.hints.pop() {
                Some(hint) => Proposal::Try(hint),
                None => catch_panic(|| self.strategy.ask(space)).map_err(broken)?,
            };
            match proposal {
                Proposal::Try(path) if !space.admits(&path) => {
                    return Err(broken(format!(
                        "proposed {path:?}, which is no valid design"
                    )));
                }
                Proposal::Try(path) if self.seen.insert(path.clone()) => {
                    return Ok(Some(Candidate::at(space, path)));
                }
                Proposal::Try(_) => repeats += 1,
                Proposal::Looking => {}
                _ => break,
            }
        }
        Ok(None)
    }

    pub fn tell(&mut self, path: &Path, score: f64) -> Result<(), Halt> {
        self.seen.insert(path.clone());
        catch_panic(|| self.strategy.tell(self.job.space, path, score)).map_err(broken)
    }
}
