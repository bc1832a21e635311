//! Ask, build, check, measure, tell, until the strategy or the budget ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::builds::{Build, Builds};
use super::proposals::Proposals;
use super::run::{Halt, Run, blame};
use super::{Builder, Context, Metric, TuneError};

/// Where builds pause for measuring, each job builds this many between pauses, so that one slow
/// build does not leave the other cores idle for long.
const BUILDS_PER_PAUSE: usize = 2;

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn search(&mut self) -> Result<(), Halt> {
        let job = self.job;
        let proposals = &mut Proposals::start(job, self.budget(), self.inherited, &self.recent)?;
        for path in self.ledger.paths() {
            proposals.tell(&path, self.ledger.score(&path))?;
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
            let overlaps = !pauses && jobs > 1 && !self.job.simulates_jobs;
            while builds.running() < jobs
                && (overlaps || builds.running() + ready.len() < batch)
                && let Some(candidate) = proposals.next(context)?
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
                proposals.tell(&path, self.ledger.score(&path))?;
            }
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
