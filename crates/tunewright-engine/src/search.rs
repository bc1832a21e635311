//! Ask, build, check, measure, tell, until the strategy or the budget ends.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use tunewright_core::{Budget, Design, Path};

use super::discovery::Settled;
use super::evaluator::Evaluation;
use super::proposals::Proposals;
use super::tasks::{Build, BuiltTrial, Done, Tasks};
use super::{Builder, Candidate, Context, Event, Fault, Metric, WorkerPool};
use crate::front_end::CompileLimit;
use crate::halt::Halt;
use crate::mutex::lock;
use crate::run::Run;
use crate::store::CutShort;

/// For each product that is being evaluated, the designs that have built it too.
type Twins<Built> = HashMap<String, Vec<Settled<Built>>>;

/// Where builds pause for measuring, each job builds this many between pauses, so that one slow
/// build does not leave the other cores idle for long.
const BUILDS_PER_PAUSE: usize = 2;

/// Bounds the walk through a sparse space that looks for an untried design.
const MAX_PAUSES: usize = 16;

impl<'a, B: Builder> Run<'a, '_, B> {
    pub(super) fn search(&mut self, leads: Vec<Design>) -> Result<(), Halt> {
        let proposals = &mut Proposals::start(self, leads)?;
        for path in self.history.paths().to_vec() {
            proposals.tell(&self.space, &path, &self.history)?;
            if Some(&path) != self.baseline.as_ref() && !self.history.contends(&path) {
                self.nominate(path, None);
            }
        }
        let (abandoned, compile_limit) = (AtomicBool::new(false), CompileLimit::default());
        let context = Context {
            abandoned: Some(&abandoned),
            compile_limit: Some(&compile_limit),
            deadline: self.search_deadline(),
            ..self.context
        };
        let builder = self.builder;
        let ended = std::thread::scope(|scope| {
            let threads = (self.overlaps() || self.has_jobs()).then_some(scope);
            let tasks = &mut Tasks::new(builder, context, threads);
            let ended = self.try_proposals(proposals, tasks, &context);
            abandoned.store(true, Ordering::Relaxed);
            // What the other machines had finished is not lost with the one that failed.
            while tasks.evaluations > 0 {
                if let Some(Done::Evaluation(built_trial, Ok(evaluation))) = tasks.wait(|| {}) {
                    self.pass(*built_trial, evaluation);
                }
            }
            ended
        });
        if !self.only_hints {
            self.cut_short = self.spent_budget(&context);
        }
        self.cut_short = self.cut_short.filter(|_| !self.has_tried_all());
        match ended {
            Ok(()) | Err(Halt::Stopped) if context.is_interrupted() => Err(Halt::Stopped),
            Err(Halt::Stopped) if context.is_late() => Ok(()),
            ended => ended,
        }
    }

    fn spent_budget(&self, context: &Context) -> Option<CutShort> {
        let Budget { trials, time } = self.budget();
        let trials = trials.filter(|trials| self.history.count() >= *trials);
        let time = time.filter(|_| context.is_late());
        (trials.map(CutShort::Trials)).or(time.map(|time| CutShort::Seconds(time.as_secs_f64())))
    }

    /// `false` also where that is not quickly known.
    pub(super) fn has_tried_all(&self) -> bool {
        let mut paths = self.space.paths_with_pauses();
        let is_tried = |path: Path| self.history.get(&path).is_some();
        let first = paths.by_ref().take(self.history.count() + MAX_PAUSES);
        !self.space.grows() && first.flatten().all(is_tried) && paths.next().is_none()
    }

    pub(super) fn has_jobs(&self) -> bool {
        self.job.plan.jobs > 1 && !self.job.plan.simulates_jobs
    }

    /// The pool, if it can measure several candidates at once.
    fn lanes(&self) -> Option<&'a dyn WorkerPool<B::Built>> {
        self.pool.filter(|pool| pool.size() > 1)
    }

    fn pauses(&self) -> bool {
        let Metric::Noisy { shares_cpu, .. } = self.job.metric else {
            return false;
        };
        shares_cpu && self.job.plan.shortlist.is_none()
    }

    /// Whether new builds start while earlier ones are measured. If not, and with one job, a
    /// result is told before the next is asked for.
    fn overlaps(&self) -> bool {
        !self.pauses() && (self.has_jobs() || self.lanes().is_some())
    }

    fn try_proposals<'env>(
        &mut self,
        proposals: &mut Proposals,
        tasks: &mut Tasks<'_, 'env, B>,
        context: &Context,
    ) -> Result<(), Halt>
    where
        'a: 'env,
    {
        let (jobs, pauses) = (self.job.plan.jobs.max(1), self.pauses());
        let (overlaps, lanes) = (self.overlaps(), self.lanes());
        let batch = if pauses && jobs > 1 {
            jobs * BUILDS_PER_PAUSE
        } else {
            jobs
        };
        let mut ready: Vec<Build<B::Built>> = Vec::new();
        let mut twins = Twins::new();
        loop {
            if self.may_be_on_target() {
                return Ok(());
            }
            let has_room = |tasks: &Tasks<B>, ready: usize| match lanes {
                Some(pool) => tasks.builds + ready + tasks.evaluations < jobs + pool.size(),
                None => overlaps || tasks.builds + ready < batch,
            };
            while tasks.builds < jobs
                && has_room(tasks, ready.len())
                && let Some(mut candidate) = match self.job.plan.builds_ahead {
                    true => proposals.next_ready(&self.space, self.builder, context)?,
                    false => proposals.next(&self.space, context)?,
                }
            {
                if proposals.is_asking {
                    self.guess_the_rest(&mut candidate);
                }
                let may_abandon = proposals.may_abandon(&candidate.path);
                tasks.build(candidate, may_abandon)?;
            }
            if let Some(limit) = context.compile_limit {
                *lock(limit) = proposals.compile_limit(tasks.builds < jobs && ready.is_empty());
            }
            let meanwhile = || self.reporter.send(Event::StillWaiting);
            match (pauses || ready.is_empty())
                .then(|| tasks.wait(meanwhile))
                .flatten()
            {
                Some(Done::Build(build)) => {
                    ready.push(build);
                    continue;
                }
                Some(Done::Evaluation(built_trial, evaluation)) => {
                    let product = built_trial.trial.product.as_ref();
                    let waiting = product.and_then(|product| twins.remove(product));
                    let path = self.pass(*built_trial, evaluation?);
                    proposals.tell(&self.space, &path, &self.history)?;
                    for twin in waiting.into_iter().flatten() {
                        self.evaluate(twin, proposals, context)?;
                    }
                    continue;
                }
                None if ready.is_empty() => return Ok(()),
                None => {}
            }
            ready.sort_by_key(|build| build.order);
            for build in ready.drain(..) {
                if self.may_be_on_target() {
                    return Ok(());
                }
                let Candidate { path, choice } = &build.candidate;
                if build.facts.is_abandoned {
                    proposals.abandon(&self.space, path, build.facts.demands)?;
                    self.abandoned_compiles += 1;
                    continue;
                }
                // A hint went past what is known of the tree, so it may be the hint that is wrong.
                if !proposals.is_asking
                    && choice.design.len() > path.len()
                    && matches!(build.result, Err(Fault::Failed(_)))
                {
                    proposals.withdraw(path);
                    continue;
                }
                let settled = self.settle(build)?;
                let is_new = self.history.original_of(&settled.trial).is_none();
                let pool = lanes.filter(|_| is_new && self.job.plan.shortlist.is_none());
                let product = settled.trial.product.clone();
                if let Some(waiting) = product.as_ref().and_then(|it| twins.get_mut(it)) {
                    waiting.push(settled);
                    continue;
                }
                let Settled { path, trial, built } = settled;
                match (pool, built) {
                    (Some(pool), Ok(built)) => {
                        twins.extend(product.map(|product| (product, Vec::new())));
                        tasks.measure(BuiltTrial { path, trial, built }, self.evaluator(), pool)?;
                    }
                    (_, built) => {
                        self.evaluate(Settled { path, trial, built }, proposals, context)?
                    }
                }
            }
        }
    }

    /// Records an evaluation that has ended, and gives its path.
    fn pass(&mut self, mut built_trial: BuiltTrial<B::Built>, evaluation: Evaluation) -> Path {
        self.enter(evaluation, &mut built_trial.trial);
        self.record(&built_trial.path, built_trial.trial);
        self.nominate(built_trial.path.clone(), Some(built_trial.built));
        built_trial.path
    }

    fn evaluate(
        &mut self,
        settled: Settled<B::Built>,
        proposals: &mut Proposals,
        context: &Context,
    ) -> Result<(), Halt> {
        let path = self.conclude(settled, self.job.plan.shortlist, context)?;
        proposals.tell(&self.space, &path, &self.history)
    }

    /// Makes a trial of a build. With a `shortlist` it is not measured yet.
    pub(super) fn conclude(
        &mut self,
        settled: Settled<B::Built>,
        shortlist: Option<usize>,
        context: &Context,
    ) -> Result<Path, Halt> {
        let (path, mut trial) = (settled.path, settled.trial);
        let original = self.history.original_of(&trial);
        match (settled.built, original, shortlist) {
            (Err(failure), ..) => {
                (trial.failure, trial.product) = (Some(failure), None);
                self.record(&path, trial);
            }
            (Ok(built), Some(original), _) => {
                self.builder.discard(built);
                trial.same_as = Some(original.choice.design.clone());
                (trial.samples, trial.failure) =
                    (original.samples.clone(), original.failure.clone());
                self.record(&path, trial);
            }
            (Ok(built), None, Some(places)) => {
                self.record(&path, trial);
                self.screen(path.clone(), built, places);
            }
            (Ok(_), None, None) if context.is_interrupted() => return Err(Halt::Stopped),
            (Ok(built), None, None) => {
                self.measure(&mut trial, &built, context)?;
                self.record(&path, trial);
                self.nominate(path.clone(), Some(built));
            }
        }
        Ok(path)
    }
}
