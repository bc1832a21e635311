//! Ask, build, check, measure, tell, until the strategy or the budget ends.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tunewright_core::Path;
use tunewright_core::strategy::{Proposal, Strategy};

use super::builds::{Build, Builds};
use super::run::{Halt, Run, blame};
use super::{Builder, Candidate, Context, Metric, TuneError};

/// Where builds pause for measuring, each job builds this many between pauses, so that one slow
/// build does not leave the other cores idle for long.
const BUILDS_PER_PAUSE: usize = 2;

/// The strategy, and what it has proposed.
struct Proposals {
    strategy: Box<dyn Strategy>,
    seen: HashSet<Path>,
}

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn search(&mut self) -> Result<(), Halt> {
        let job = self.job;
        let mut strategy = job.strategy.start(job.space, job.budget, job.seed);
        let known = self.ledger.paths();
        for path in &known {
            strategy.tell(job.space, path, self.ledger.score(path));
            if Some(path) != self.baseline.as_ref() {
                self.nominate(path.clone(), None);
            }
        }
        let proposals = &mut Proposals {
            strategy,
            seen: known.into_iter().collect(),
        };
        let abandoned = AtomicBool::new(false);
        let context = Context {
            abandoned: Some(&abandoned),
            deadline: self.search_deadline(),
            ..self.context
        };
        let builder = self.builder;
        let ended = std::thread::scope(|scope| {
            let builds = &mut Builds::new(builder, context, (job.jobs > 1).then_some(scope));
            let ended = self.try_proposals(proposals, builds, &context);
            abandoned.store(true, Ordering::Relaxed);
            ended
        });
        match ended {
            Ok(()) | Err(Halt::Stopped) if context.is_interrupted() => Err(Halt::Stopped),
            Err(Halt::Stopped) if context.is_late() => Ok(()),
            ended => ended,
        }
    }

    fn try_proposals(
        &mut self,
        proposals: &mut Proposals,
        builds: &mut Builds<B>,
        context: &Context,
    ) -> Result<(), Halt> {
        let jobs = self.job.jobs.max(1);
        let pauses = matches!(
            self.job.metric,
            Metric::Noisy {
                shares_cpu: true,
                ..
            }
        );
        let batch = if pauses && jobs > 1 {
            jobs * BUILDS_PER_PAUSE
        } else {
            jobs
        };
        let mut ready: Vec<Build<B::Built>> = Vec::new();
        loop {
            // With one job, a result is told before the next is asked for.
            let overlaps = !pauses && jobs > 1;
            while builds.running() < jobs
                && (overlaps || builds.running() + ready.len() < batch)
                && !context.should_stop()
                && let Some(candidate) = self.propose(proposals)
            {
                builds.start(candidate).map_err(|error| {
                    Halt::Error(TuneError::Broken(format!("cannot start a build: {error}")))
                })?;
            }
            if (pauses || ready.is_empty())
                && let Some(build) = builds.wait()
            {
                ready.push(build);
                continue;
            }
            if ready.is_empty() {
                return Ok(());
            }
            ready.sort_by_key(|build| build.order);
            for build in ready.drain(..) {
                let path = build.candidate.path.clone();
                self.evaluate(build, context)?;
                let score = self.ledger.score(&path);
                proposals.strategy.tell(self.job.space, &path, score);
            }
        }
    }

    /// The next design to try, if the budget allows and the strategy has a new one.
    fn propose(&self, proposals: &mut Proposals) -> Option<Candidate> {
        let spent = |trials| proposals.seen.len() >= trials;
        if self.job.budget.trials.is_some_and(spent) {
            return None;
        }
        match proposals.strategy.ask(self.job.space) {
            Proposal::Try(path) if proposals.seen.insert(path.clone()) => {
                Some(Candidate::at(self.job.space, path))
            }
            Proposal::Try(_) | Proposal::Wait | Proposal::Done => None,
        }
    }

    fn evaluate(&mut self, build: Build<B::Built>, context: &Context) -> Result<(), Halt> {
        let candidate = build.candidate;
        let built = match blame(build.result)? {
            Ok(built) => built,
            Err(failure) => {
                self.record(
                    &candidate,
                    (Vec::new(), Some(failure)),
                    [build.time, Duration::ZERO],
                );
                return Ok(());
            }
        };
        if context.is_interrupted() {
            return Err(Halt::Stopped);
        }
        let began = Instant::now();
        let result = self.examine(&candidate, &built, context)?;
        self.record(&candidate, result, [build.time, began.elapsed()]);
        self.nominate(candidate.path, Some(built));
        Ok(())
    }
}
