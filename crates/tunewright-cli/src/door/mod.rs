//! What the engine needs of a tune file: building, checking and measuring through its commands.

mod bench;
mod findings;
mod judge;
mod metric;
mod result_file;
mod snapshot;
mod step;
mod workspace;

use std::io;
use std::path::PathBuf;

use tunewright::engine::{Builder, Candidate, Context, Fault};

use crate::child::Children;
use crate::key::OutputWatch;
use crate::tune_file::{Step, Template, TuneFile};
pub use bench::CommandBench;
use snapshot::Output;
use workspace::{Workspace, Workspaces};

/// When each command of a tune file runs.
#[derive(Clone, Copy, Default)]
pub struct Schedule<'a> {
    /// Runs once for each candidate, in parallel with others.
    ahead: Option<&'a Step>,
    /// Leaves its product where the next build overwrites it, so it runs just before `sampled`.
    pub in_place: Option<&'a Step>,
    /// Runs alone, for every sample.
    sampled: Option<&'a Step>,
}

impl<'a> Schedule<'a> {
    pub fn of(file: &'a TuneFile) -> Self {
        let mut schedule = Self::default();
        match (&file.build, &file.run) {
            (Some(build), None) if file.is_exact() && file.results().all(Template::uses_dir) => {
                schedule.ahead = Some(build);
            }
            (Some(build), None) => schedule.sampled = Some(build),
            (Some(build), Some(run)) if !build.command.iter().any(Template::uses_dir) => {
                (schedule.in_place, schedule.sampled) = (Some(build), Some(run));
            }
            (build, run) => (schedule.ahead, schedule.sampled) = (build.as_ref(), run.as_ref()),
        }
        schedule
    }
}

/// Runs a tune file's commands, each candidate in a workspace of its own.
pub struct Commands<'a> {
    file: &'a TuneFile,
    schedule: Schedule<'a>,
    outputs: &'a OutputWatch<'a>,
    children: Children,
    workspaces: Workspaces,
}

impl<'a> Commands<'a> {
    pub fn new(file: &'a TuneFile, outputs: &'a OutputWatch<'a>) -> Self {
        Self {
            file,
            schedule: Schedule::of(file),
            outputs,
            children: Children::default(),
            workspaces: Workspaces::default(),
        }
    }

    fn build_in(&self, workspace: Workspace, context: &Context) -> Result<Workspace, Fault> {
        let Some(build) = self.schedule.ahead else {
            return Ok(workspace);
        };
        let built = self.execute(build, &workspace, context).and_then(|_| {
            let is_built =
                |result: &Template| result.uses_dir() && self.path(result, &workspace).exists();
            if self.file.is_exact() && self.file.results().any(is_built) {
                workspace
                    .mark_built_results()
                    .map_err(broken("mark a build"))?;
            }
            Ok(())
        });
        match built {
            Ok(()) => Ok(workspace),
            Err(fault) => {
                workspace.remove();
                Err(fault)
            }
        }
    }

    fn path(&self, result: &Template, workspace: &Workspace) -> PathBuf {
        let path = result.expand(&workspace.config, &workspace.dir());
        self.file.folder.join(path)
    }

    fn output(&self, workspace: &Workspace) -> Output {
        let file = self.file.checked_file();
        Output {
            file: file.map_or_else(PathBuf::new, |file| self.path(file, workspace)),
            dir: workspace.dir(),
        }
    }
}

impl Builder for Commands<'_> {
    type Built = Workspace;

    fn build(&self, candidate: &Candidate, context: &Context) -> Result<Workspace, Fault> {
        let workspace = self.workspaces.create(&candidate.choice, context.folder);
        let workspace = workspace.map_err(broken("make a folder for a candidate"))?;
        self.build_in(workspace, context)
    }

    fn restore(&self, candidate: &Candidate, context: &Context) -> Option<Workspace> {
        Workspace::find_built(&candidate.choice, context.folder?)
    }

    fn discard(&self, workspace: Workspace) {
        workspace.remove();
    }
}

/// For errors that are no candidate's fault.
fn broken(action: &str) -> impl FnOnce(io::Error) -> Fault {
    move |error| Fault::Broken(format!("cannot {action}: {error}"))
}
