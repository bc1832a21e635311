//! Starts a job's strategy with its prior, and holds it to the budgets and the space.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use tunewright_core::strategy::{CheapTrials, CompileTimes, Demands, Proposal, Setup, Strategy};
use tunewright_core::{Design, Path, Space};

use super::prior::{prior_of, winners_of};
use super::{Builder, Candidate, Context, TuneError, catch_panic};
use crate::halt::Halt;
use crate::history::TrialHistory;
use crate::job::OwnStrategy;
use crate::run::Run;

/// A strategy that repeats itself this often in a row has nothing new to offer.
const MAX_REPEATS: usize = 10_000;

pub(super) struct Proposals {
    strategy: Box<dyn Strategy>,
    most_trials: Option<usize>,
    only_hints: bool,
    hints: VecDeque<Design>,
    /// The strategy has been asked, so no hint is left.
    pub is_asking: bool,
    /// What is being tried. In a tree, each is the start of a design.
    out: Vec<Path>,
    /// Those of them that have not been handed out, since their builds have not ended.
    queued: Vec<Candidate>,
    told: HashSet<Path>,
    /// How many of those were no trials, since their compiles were abandoned.
    abandoned: usize,
    /// The strategy counts on each design that it proposes, as exploring does on each step.
    waits_for_all: bool,
    /// The best designs of earlier runs, which the strategy tries first.
    earlier_best: Vec<Path>,
    compile_times: CompileTimes,
}

fn broken(what: impl fmt::Display) -> Halt {
    Halt::Error(TuneError::Broken(format!("the search strategy {what}")))
}

impl Proposals {
    /// The job's hints come first, and then `leads`.
    pub fn start<B: Builder>(run: &Run<B>, leads: Vec<Design>) -> Result<Self, Halt> {
        let (job, space) = (run.job, &*run.space);
        let earlier = job.plan.prior.runs(&job.query.key, &run.recent);
        let mut hints = VecDeque::from_iter(run.unverified.iter().chain(&job.plan.hints).cloned());
        // A prior holds only what is known to be in the space.
        if space.grows() || job.plan.tries_earlier_winners {
            hints.extend(winners_of(&earlier));
        }
        hints.extend(leads);
        let mut earlier_best = Vec::new();
        let strategy = catch_panic(|| match &job.plan.own_strategy {
            Some(OwnStrategy(start)) => start(space),
            None => {
                let setup = Setup {
                    budget: run.budget(),
                    inherited: run.inherited,
                    seed: job.plan.seed,
                    settings: job.plan.settings,
                    prior: prior_of(space, earlier),
                    cheap_trials: (job.plan.slowest_cheap_trial).map(|slowest| CheapTrials {
                        jobs: job.plan.jobs,
                        slowest,
                    }),
                };
                earlier_best = setup.prior.leads();
                job.plan.strategy.start(space, &setup)
            }
        });
        Ok(Self {
            strategy: strategy.map_err(broken)?,
            most_trials: run.budget().trials,
            only_hints: run.only_hints,
            hints,
            is_asking: false,
            out: Vec::new(),
            queued: Vec::new(),
            told: HashSet::new(),
            abandoned: 0,
            waits_for_all: job.plan.own_strategy.is_some()
                || job.plan.strategy.tries_all(space, run.budget()),
            earlier_best,
            compile_times: CompileTimes::default(),
        })
    }

    /// The next design to try, if the budgets allow and there is a new one for now.
    pub fn next(&mut self, space: &Space, context: &Context) -> Result<Option<Candidate>, Halt> {
        let trials = self.told.len() + self.out.len() - self.abandoned;
        if self.most_trials.is_some_and(|most| trials >= most) || context.should_stop() {
            return Ok(None);
        }
        let mut candidate = self.next_hint(space);
        // Hints grow a tree in places that the strategy would take to be unexplored.
        self.is_asking |= candidate.is_none() && (self.out.is_empty() || !space.grows());
        if candidate.is_none() && self.is_asking && !self.only_hints {
            candidate = self.ask(space, context)?;
        }
        self.out
            .extend(candidate.iter().map(|candidate| candidate.path.clone()));
        Ok(candidate)
    }

    /// The same, but the one of all that `builder` has ready first.
    pub fn next_ready(
        &mut self,
        space: &Space,
        builder: &impl Builder,
        context: &Context,
    ) -> Result<Option<Candidate>, Halt> {
        while let Some(candidate) = self.next(space, context)? {
            self.queued.push(candidate);
        }
        let is_any = !(self.queued.is_empty() || context.should_stop());
        Ok(is_any.then(|| {
            self.queued
                .remove(builder.first_ready(&self.queued, context))
        }))
    }

    fn next_hint(&mut self, space: &Space) -> Option<Candidate> {
        while let Some(design) = self.hints.pop_front() {
            let Some(path) = space.follow(&design).filter(|path| space.admits(path)) else {
                continue;
            };
            if self.is_new(&path) {
                let mut candidate = Candidate::at(space, path);
                candidate.choice.design = design;
                return Some(candidate);
            }
            if space.grows() && self.out.contains(&path) {
                // The build that is out will show whether this is another design.
                self.hints.push_front(design);
                break;
            }
        }
        None
    }

    fn ask(&mut self, space: &Space, context: &Context) -> Result<Option<Candidate>, Halt> {
        let mut repeats = 0;
        while repeats < MAX_REPEATS && !context.should_stop() {
            match catch_panic(|| self.strategy.ask(space)).map_err(broken)? {
                Proposal::Try(path) if !space.admits(&path) => {
                    return Err(broken(format!(
                        "proposed {path:?}, which is no valid design"
                    )));
                }
                Proposal::Try(path) if self.is_new(&path) => {
                    return Ok(Some(Candidate::at(space, path)));
                }
                Proposal::Try(_) => repeats += 1,
                Proposal::Looking => {}
                _ => break,
            }
        }
        Ok(None)
    }

    fn is_new(&self, path: &Path) -> bool {
        !self.told.contains(path) && !self.out.contains(path)
    }

    /// Takes back the proposal that led to `path`, as if it had never been made.
    pub fn withdraw(&mut self, path: &Path) {
        self.out.retain(|out| !path.starts_with(out));
    }

    /// Whether the search could do without `path`, which `next` gave last. A hint is always tried,
    /// and so is what did best before.
    pub fn may_abandon(&self, path: &Path) -> bool {
        self.is_asking && !self.waits_for_all && !self.earlier_best.contains(path)
    }

    /// See [`CompileTimes::limit`].
    pub fn compile_limit(&self, is_idle: bool) -> Option<f64> {
        self.compile_times.limit(is_idle)
    }

    /// The strategy keeps away from a straggler, but nothing is recorded or charged for it.
    pub fn abandon(&mut self, space: &Space, path: &Path, demands: Demands) -> Result<(), Halt> {
        self.abandoned += 1;
        self.pass_on(space, path, f64::INFINITY, demands)
    }

    /// Tells the strategy of the trial at `path`.
    pub fn tell<Built>(
        &mut self,
        space: &Space,
        path: &Path,
        history: &TrialHistory<Built>,
    ) -> Result<(), Halt> {
        let demands = history.get(path).map(|trial| trial.demands);
        self.pass_on(
            space,
            path,
            history.guide(path),
            demands.unwrap_or_default(),
        )
    }

    fn pass_on(
        &mut self,
        space: &Space,
        path: &Path,
        score: f64,
        demands: Demands,
    ) -> Result<(), Halt> {
        self.withdraw(path);
        self.told.insert(path.clone());
        catch_panic(|| self.strategy.tell(space, path, score)).map_err(broken)?;
        if demands.is_empty() {
            return Ok(());
        }
        if let Some(time) = demands.compile_seconds {
            self.compile_times.add(time, score);
        }
        catch_panic(|| self.strategy.reveal(space, path, demands)).map_err(broken)
    }
}
