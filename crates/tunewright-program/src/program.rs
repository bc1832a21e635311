//! What a program consists of.

use std::path::{Path, PathBuf};

use tunewright_core::Space;
use tunewright_core::numerics::{Numerics, Tolerances};
use tunewright_core::space::Parameter;

use crate::compare::Format;
use crate::step::CommandStep;
use crate::template::Template;

/// What to vary, and how to build, run and check a candidate.
#[derive(Debug)]
pub struct Program {
    pub name: String,
    /// Absolute. Commands run here, and relative paths start here.
    pub folder: PathBuf,
    /// Where it is described. It is not among the files that a winner depends on.
    pub tune_file: Option<PathBuf>,
    /// The name is only that of the tune file, and so may be other projects' too.
    pub has_default_name: bool,
    pub inputs: Vec<String>,
    /// Files that a command names, and that the winner does not depend on.
    pub outputs: Vec<String>,
    /// None if the first step has decision points.
    pub parameters: Vec<Parameter>,
    pub space: Space,
    pub prepare: Option<Prepare>,
    pub build: Option<CommandStep>,
    /// The files by which two builds are the same. With none, all of `{dir}`.
    pub product: Vec<Template>,
    pub run: Option<CommandStep>,
    /// Screens the candidates for `run`.
    pub estimate: Option<Estimate>,
    /// `None` is the wall time of the last step.
    pub metric: Option<MetricFile>,
    pub check: Option<Check>,
    /// For builds and runs that fail on this machine.
    pub retry: Option<crate::machines::Retry>,
}

/// The stage that no choice affects.
#[derive(Debug)]
pub enum Prepare {
    Command(CommandStep),
    /// It has run, and left this folder.
    Done(PathBuf),
}

#[derive(Debug)]
pub struct MetricFile {
    /// The first of these that is written counts.
    pub files: Vec<Template>,
    /// `None` if the file holds nothing but the number.
    pub key: Option<String>,
    pub exact: bool,
    pub maximize: bool,
}

#[derive(Debug)]
pub struct Estimate {
    pub source: MetricFile,
    /// How many of the best are measured.
    pub shortlist: usize,
}

/// It has a file, a command, or both.
#[derive(Debug)]
pub struct Check {
    pub numerics: Numerics,
    pub file: Option<Template>,
    pub format: Format,
    pub tolerances: Tolerances,
    /// Checks in place of `format` and `tolerances`.
    pub command: Option<CommandStep>,
}

/// Why nothing came of a program. The text may have several lines.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    /// Something that the user gave cannot be used.
    #[error("{0}")]
    Input(String),
    #[error("{0}")]
    Failed(String),
}

impl ProgramError {
    pub fn input(message: &str) -> Self {
        Self::Input(message.to_owned())
    }

    pub fn failed(message: &str) -> Self {
        Self::Failed(message.to_owned())
    }
}

impl Estimate {
    /// Estimates seldom put the fastest first, and often near the top.
    pub const DEFAULT_SHORTLIST: usize = 5;
}

impl MetricFile {
    /// Turns a user's value into the engine's, where lower is better, or back again.
    pub fn oriented(&self, value: f64) -> f64 {
        // Plain negation would print a zero as -0.
        if self.maximize { 0.0 - value } else { value }
    }
}

impl Program {
    /// One with decision points, and no command yet.
    pub fn new(name: String, folder: PathBuf) -> Self {
        Self {
            name,
            folder,
            tune_file: None,
            has_default_name: false,
            inputs: Vec::new(),
            outputs: Vec::new(),
            parameters: Vec::new(),
            space: Space::undiscovered(),
            prepare: None,
            build: None,
            product: Vec::new(),
            run: None,
            estimate: None,
            metric: None,
            check: None,
            retry: None,
        }
    }

    /// Lets an estimate screen for `run`, or be the metric if there is nothing to run.
    pub fn set_estimate(&mut self, estimate: Estimate) {
        match self.run {
            Some(_) => self.estimate = Some(estimate),
            None => self.metric = Some(estimate.source),
        }
    }

    /// What runs for each candidate.
    pub fn steps(&self) -> impl Iterator<Item = &CommandStep> {
        self.build.iter().chain(&self.run)
    }

    /// The step that meets decision points, if the program has those.
    pub fn deciding_step(&self) -> Option<&CommandStep> {
        self.steps().next().filter(|_| self.space.grows())
    }

    pub fn prepare_step(&self) -> Option<&CommandStep> {
        match &self.prepare {
            Some(Prepare::Command(step)) => Some(step),
            _ => None,
        }
    }

    /// `[check]`, unless its mode is to compare nothing.
    pub fn active_check(&self) -> Option<&Check> {
        let check = self.check.as_ref();
        check.filter(|check| check.numerics != Numerics::Unchecked)
    }

    pub fn checked_file(&self) -> Option<&Template> {
        self.active_check()?.file.as_ref()
    }

    pub(crate) fn check_command(&self) -> Option<&CommandStep> {
        self.active_check()?.command.as_ref()
    }

    /// The steps, and the commands of `[prepare]` and `[check]`.
    pub fn commands(&self) -> impl Iterator<Item = &CommandStep> {
        let check = self.check.as_ref().and_then(|check| check.command.as_ref());
        self.prepare_step()
            .into_iter()
            .chain(self.steps())
            .chain(check)
    }

    /// The metric's files and the checked file.
    pub fn results(&self) -> impl Iterator<Item = &Template> {
        let metrics = self.metric.iter().flat_map(|metric| &metric.files);
        metrics.chain(self.checked_file())
    }

    pub fn estimate_files(&self) -> impl Iterator<Item = &Template> {
        self.estimate
            .iter()
            .flat_map(|estimate| &estimate.source.files)
    }

    /// All that its commands write for tunewright to read.
    pub(crate) fn written_files(&self) -> impl Iterator<Item = &Template> {
        self.results().chain(self.estimate_files())
    }

    pub(crate) fn input_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.inputs.iter().map(|name| self.folder.join(name))
    }

    pub fn is_exact(&self) -> bool {
        self.metric.as_ref().is_some_and(|metric| metric.exact)
    }

    /// Turns a user's metric into the engine's, where lower is better, or back again.
    pub fn oriented(&self, value: f64) -> f64 {
        self.metric
            .as_ref()
            .map_or(value, |metric| metric.oriented(value))
    }

    /// What tells it from other programs of its name: its folder, if the name is only that of its
    /// tune file, and else nothing.
    pub fn project(&self) -> String {
        if !self.has_default_name {
            return String::new();
        }
        let folder = self.folder.canonicalize();
        (folder.as_ref().unwrap_or(&self.folder).display()).to_string()
    }

    pub(crate) fn folder_of<'a>(&'a self, step: &'a CommandStep) -> &'a Path {
        step.folder.as_ref().unwrap_or(&self.folder)
    }
}
