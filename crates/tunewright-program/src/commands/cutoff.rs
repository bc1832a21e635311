//! Stops a run that has taken so much longer than the best that it cannot win.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tunewright_engine::Fault;
use tunewright_engine::store::{Failure, FailureKind};

use super::Workspace;
use super::failed_benchmark::is_named_as_time;
use crate::CommandStep;
use crate::program::Program;
use crate::source::Resource;

/// A run may take this many times as long as the best, and this much more. A stall must not cost
/// a good candidate its place, nor must a set-up that is not timed.
const LENIENT: (u32, Duration) = (10, Duration::from_secs(4));

/// If wall time is the metric, a first run that needs more than this has lost anyway.
const STRICT: (u32, Duration) = (5, Duration::from_secs(1));

/// Where the metric is a size or a count, a slow run can win, and only one that hangs is stopped.
const GENEROUS: (u32, Duration) = (100, Duration::from_secs(10));

/// A time budget is to last for at least this many runs that are stopped.
const STOPS_PER_BUDGET: u32 = 4;

/// A first run may have costs that later ones lack. The baseline's longest run had them too.
const BASELINE_FACTOR: u32 = 2;

/// How long good runs take. It is kept on disk, for a search that resumes.
#[derive(Default, Deserialize, Serialize)]
pub struct RunTimes {
    /// The best value so far, and the wall time of its run.
    best: Option<(f64, Duration)>,
    /// The baseline's longest, which is that of the slowest machine.
    baseline: Duration,
    #[serde(skip)]
    file: PathBuf,
    #[serde(skip)]
    budget: Option<Duration>,
}

/// The measured step, with a timeout that follows from the best run.
pub struct Cutoff {
    pub step: CommandStep,
    best: Duration,
}

impl RunTimes {
    pub fn beside(baseline: &Workspace, budget: Option<Duration>) -> Self {
        let file = baseline.of_workload("run-times");
        let text = fs::read(&file).unwrap_or_default();
        let kept: Self = serde_json::from_slice(&text).unwrap_or_default();
        Self {
            file,
            budget,
            ..kept
        }
    }

    /// Takes in a run that passed its check.
    pub fn add(&mut self, value: f64, time: Duration, is_baseline: bool) {
        let before = (self.best, self.baseline);
        if self.best.is_none_or(|(best, _)| value < best) {
            self.best = Some((value, time));
        }
        if is_baseline {
            self.baseline = self.baseline.max(time);
        }
        if before != (self.best, self.baseline) {
            // Without it, a resumed search learns them from its next run.
            let _ = serde_json::to_vec(self).map(|text| fs::write(&self.file, text));
        }
    }

    /// `None` if the user has set a timeout.
    pub fn cutoff(&self, program: &Program, is_first: bool, is_remote: bool) -> Option<Cutoff> {
        let step = program.steps().last()?;
        let metric = program.metric.as_ref();
        let is_speed = metric.is_none_or(|metric| {
            (!metric.exact && metric.resource() != Some(Resource::PeakMemory))
                || is_named_as_time(metric)
        });
        // A slow run may still win by its other workloads, or by keeping the limits.
        let decides = metric.is_none() && program.workloads.is_empty() && program.limits.is_empty();
        let (_, best) = self.best.filter(|_| !step.has_own_timeout)?;
        let usual = if is_remote {
            best.max(self.baseline)
        } else {
            best
        };
        let limit = |(factor, grace): (u32, Duration)| {
            let longest = self.baseline.saturating_mul(BASELINE_FACTOR);
            usual
                .saturating_mul(factor)
                .max(longest)
                .saturating_add(grace)
        };
        let timeout = match is_speed {
            true if is_first && decides => limit(STRICT),
            true => limit(LENIENT),
            false => limit(GENEROUS),
        };
        let share = self.budget.map_or(timeout, |time| time / STOPS_PER_BUDGET);
        let timeout = timeout.min(share.max(limit((LENIENT.0, STRICT.1))));
        (timeout < step.timeout).then(|| Cutoff {
            step: CommandStep {
                timeout,
                ..step.clone()
            },
            best,
        })
    }
}

impl Cutoff {
    /// Gives a timeout of its step the true reason.
    pub fn explain(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Failed(failure) if failure.kind == FailureKind::Timeout => {
                let (name, limit, best) = (self.step.stage.name(), self.step.timeout, self.best);
                let reason = format!(
                    "[{name}] was stopped after {limit:.1?}, as the best run took {best:.1?}; set \
                     `timeout` to allow more"
                );
                Failure { reason, ..failure }.into()
            }
            fault => fault,
        }
    }
}
