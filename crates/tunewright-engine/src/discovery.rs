//! Turns a build into a trial. In a tree, that is where the space grows.

use tunewright_core::space::{Next, Step, TraceError};
use tunewright_core::strategy::StrategyKind;
use tunewright_core::{Path, Point};

use super::tasks::Build;
use super::{Builder, Candidate, TuneError, blame};
use crate::halt::Halt;
use crate::run::Run;
use crate::store::{Failure, FailureKind, Trial};

/// A complete design whose build has ended.
pub(super) struct Settled<Built> {
    pub path: Path,
    /// With no samples or failure yet.
    pub trial: Trial,
    pub built: Result<Built, Failure>,
}

/// Says how two builds parted at decision `depth`. `None` is the end of the design.
pub fn instability(depth: usize, first: Option<&Point>, second: Option<&Point>) -> String {
    let [first, second] = [first, second].map(|point| match point {
        Some(Point { name, plans }) => {
            let plans: Vec<String> = plans.iter().map(ToString::to_string).collect();
            format!("`{name}` with the plans {}", plans.join(", "))
        }
        None => "no further point".to_owned(),
    });
    format!(
        "the compiler's decision points change between identical runs: at depth {depth}, after the \
         same plans, one run met {first} and another met {second}; keep addresses, times and hash \
         order out of the names, ids and order of points"
    )
}

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn settle(&mut self, build: Build<B::Built>) -> Result<Settled<B::Built>, Halt> {
        let Build {
            mut candidate,
            result,
            facts,
            time,
            ..
        } = build;
        let mut result = blame(result)?;
        let mut points = Vec::new();
        if self.space.grows() {
            self.recovers |= facts.recovers;
            let known = candidate.path.len();
            let trace = self.reconcile(&candidate.path, facts.trace, &mut result)?;
            let path = match self.space.to_mut().learn(&trace) {
                Ok(path) => path,
                Err(TraceError::Unstable { depth }) => {
                    let met = trace.get(depth).map(|step| &step.point);
                    return Err(Halt::Unstable(instability(depth, None, met)));
                }
                Err(error) => return Err(Halt::Error(TuneError::Broken(error.to_string()))),
            };
            points.extend(trace.into_iter().skip(known).map(|step| step.point));
            candidate = Candidate::at(&self.space, path);
        }
        let trial = Trial {
            choice: candidate.choice,
            build_seconds: time.as_secs_f64(),
            points,
            estimate: facts.estimate,
            demands: facts.demands,
            product: facts.product,
            ..Trial::default()
        };
        Ok(Settled {
            path: candidate.path,
            trial,
            built: result,
        })
    }

    /// The decisions to believe of a build that was told to follow `path`.
    fn reconcile(
        &self,
        path: &[usize],
        trace: Vec<Step>,
        result: &mut Result<B::Built, Failure>,
    ) -> Result<Vec<Step>, Halt> {
        let told = self.space.trace(path);
        for (depth, expected) in told.iter().enumerate() {
            match trace.get(depth) {
                Some(step) if step == expected => {}
                None if result.is_err() => return Ok(told),
                Some(Step { point, chosen }) if *point == expected.point => {
                    let reason = format!(
                        "at depth {depth} (`{}`) it took {chosen}, and the design says {}",
                        point.name, expected.chosen
                    );
                    let failure = Err(Failure::new(FailureKind::BuildError, reason));
                    if let Ok(built) = std::mem::replace(result, failure) {
                        self.builder.discard(built);
                    }
                    return Ok(told);
                }
                other => {
                    let met = other.map(|step| &step.point);
                    return Err(Halt::Unstable(instability(
                        depth,
                        Some(&expected.point),
                        met,
                    )));
                }
            }
        }
        let failed_again = result.is_err() && self.space.next(path) == Next::End;
        Ok(if failed_again { told } else { trace })
    }

    /// Goes on from the end of a new start with the plans of the best design so far. With the
    /// defaults instead, changing an early plan would throw away every gain made after it.
    pub(super) fn guess_the_rest(&self, candidate: &mut Candidate) {
        // The others either must not lean toward the leader, or do better on their own.
        let climbs = matches!(
            self.job.plan.strategy,
            StrategyKind::Auto | StrategyKind::Greedy | StrategyKind::Model
        );
        let leader = self
            .history
            .best_guided()
            .filter(|_| self.recovers && climbs);
        let design = &mut candidate.choice.design;
        if let Some(rest) = leader.and_then(|leader| leader.choice.design.get(design.len()..)) {
            design.extend_from_slice(rest);
        }
    }

    /// Builds a design that has been tried before.
    pub(super) fn rebuild(&mut self, path: &Path) -> Result<Result<B::Built, Failure>, Halt> {
        let candidate = Candidate::at(&self.space, path.clone());
        let settled = self.settle(Build::of(self.builder, candidate, &self.context))?;
        Ok(settled.built)
    }
}
