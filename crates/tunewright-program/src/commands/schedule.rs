//! When each command of a program runs.

use crate::program::Program;
use crate::{CommandStep, Template};

#[derive(Clone, Copy, Default)]
pub struct Schedule<'a> {
    /// Runs once for each candidate, in parallel with others.
    pub(super) ahead: Option<&'a CommandStep>,
    /// Leaves its product where the next build overwrites it, so it runs just before `sampled`.
    pub in_place: Option<&'a CommandStep>,
    /// Runs alone, for every sample.
    pub(super) sampled: Option<&'a CommandStep>,
    /// A candidate's first command must tell its design or its estimate, and shares files with
    /// the other candidates' commands. So each is built and measured before the next begins.
    pub is_serial: bool,
    /// That, or a limit needs timings while the engine takes the metric for exact.
    pub runs_one_job: bool,
}

impl<'a> Schedule<'a> {
    pub fn of(file: &'a Program) -> Self {
        let mut schedule = Self::default();
        match (&file.build, &file.run) {
            (Some(build), None) if !file.is_noisy() && file.results().all(Template::uses_dir) => {
                schedule.ahead = Some(build);
            }
            (Some(build), None) => schedule.sampled = Some(build),
            (Some(build), Some(run)) if file.builds_in_place() => {
                (schedule.in_place, schedule.sampled) = (Some(build), Some(run));
            }
            (build, run) => (schedule.ahead, schedule.sampled) = (build.as_ref(), run.as_ref()),
        }
        let shares = schedule.ahead.is_none() || !file.estimate_files().all(Template::uses_dir);
        schedule.is_serial = shares && (file.space.grows() || file.estimate.is_some());
        schedule.runs_one_job = schedule.is_serial || (file.is_exact() && file.is_noisy());
        schedule
    }

    /// Whether `step` is the one that runs for every sample, with whatever timeout.
    pub(super) fn samples(&self, step: &CommandStep) -> bool {
        self.sampled.is_some_and(|it| it.stage == step.stage)
    }
}
