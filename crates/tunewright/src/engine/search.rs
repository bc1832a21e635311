//! Ask, build, check, measure, tell, until the strategy or the budget ends.

use std::sync::atomic::{AtomicBool, Ordering};

use tunewright_core::{Design, Path};

use super::builds::{Build, Builds};
use super::discovery::Settled;
use super::proposals::Proposals;
use super::run::{Halt, Run};
use super::{Builder, Candidate, Context, Fault, Metric, TuneError};

/// Where builds pause for measuring, each job builds this many between pauses, so that one slow
/// build does not leave the other cores idle for long.
const BUILDS_PER_PAUSE: usize = 2;

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn search(&mut self, leads: Vec<Design>) -> Result<(), Halt> {
        let job = self.job;
        let proposals = &mut Proposals::start(self, leads)?;
        for path in self.ledger.paths().to_vec() {
            proposals.tell(&self.space, &path, self.ledger.guide(&path))?;
            if Some(&path) != self.baseline.as_ref() {
                self.nominate(path, None);
            }
        }
        let abandoned = AtomicBool::new(false);
        let context = Context {
            abandoned: Some(&abandoned),
            deadline: self.search_deadline(),
            ..self.context
        };
        let builder = self.builder;
        let ended = std::thread::scope(|scope| {
            let threads = (job.jobs > 1 && !job.simulates_jobs).then_some(scope);
            let builds = &mut Builds::new(builder, context, threads);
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
        let pauses = self.job.shortlist.is_none()
            && matches!(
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
            let overlaps = !pauses && jobs > 1 && !self.job.simulates_jobs;
            while builds.running() < jobs
                && (overlaps || builds.running() + ready.len() < batch)
                && let Some(mut candidate) = proposals.next(&self.space, context)?
            {
                if proposals.is_asking {
                    self.guess_the_rest(&mut candidate);
                }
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
                let Candidate { path, choice } = &build.candidate;
                // A hint went past what is known of the tree, so it may be the hint that is wrong.
                if !proposals.is_asking
                    && choice.design.len() > path.len()
                    && matches!(build.result, Err(Fault::Failed(_)))
                {
                    proposals.withdraw(path);
                    continue;
                }
                let path = self.evaluate(build, context)?;
                proposals.tell(&self.space, &path, self.ledger.guide(&path))?;
            }
        }
    }

    /// Gives the path of the complete design.
    fn evaluate(&mut self, build: Build<B::Built>, context: &Context) -> Result<Path, Halt> {
        let Settled {
            path,
            mut trial,
            built,
        } = self.settle(build)?;
        match (built, self.ledger.original_of(&trial), self.job.shortlist) {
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
                self.examine(&mut trial, &built, context)?;
                self.record(&path, trial);
                self.nominate(path.clone(), Some(built));
            }
        }
        Ok(path)
    }
}
