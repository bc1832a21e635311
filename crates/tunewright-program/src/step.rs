//! One command of a program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tunewright_core::Config;

use super::{Compared, Edits, Substitutions, Template};
use crate::template::expand_all;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Prepare,
    Build,
    Run,
    Check,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Build => "build",
            Self::Run => "run",
            Self::Check => "check",
        }
    }
}

/// `[prepare]`, `[build]`, `[run]`, or the command of `[check]`.
#[derive(Clone, Debug)]
pub struct CommandStep {
    pub stage: Stage,
    pub command: Vec<Template>,
    pub edits: Edits,
    /// Where it runs, if not in the program's folder. Absolute.
    pub folder: Option<PathBuf>,
    pub timeout: Duration,
    /// The user has set it.
    pub has_own_timeout: bool,
    /// It finds `{dir}` in its environment, and so need not name it.
    pub finds_dir: bool,
}

impl CommandStep {
    /// Long enough for a heavy compile or benchmark, and short enough that a hang costs one trial
    /// rather than the night.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

    pub fn new(stage: Stage, command: Vec<Template>, timeout: Option<Duration>) -> Self {
        Self {
            stage,
            command,
            edits: Edits::default(),
            folder: None,
            timeout: timeout.unwrap_or(Self::DEFAULT_TIMEOUT),
            has_own_timeout: timeout.is_some(),
            finds_dir: false,
        }
    }

    /// The program and its arguments.
    pub fn words(&self, substitutions: Substitutions) -> Vec<OsString> {
        self.edits
            .apply(expand_all(&self.command, substitutions), substitutions)
    }

    /// Every word that may be passed, the program first.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.command.iter().chain(self.edits.templates())
    }

    pub fn uses_dir(&self) -> bool {
        self.finds_dir || self.templates().any(Template::uses_dir)
    }

    pub fn names(&self, compared: Compared) -> bool {
        self.command.iter().any(|word| word.names(compared))
    }

    /// The command for a shell in the program's folder, with the current folder as `{dir}` and as
    /// `{prepare.dir}`.
    pub fn for_shell(&self, config: &Config) -> String {
        let words = self.words(Substitutions {
            prepared: Path::new("."),
            ..Substitutions::shown(config, ".")
        });
        let words: Vec<String> = words
            .iter()
            .map(|word| quoted(&word.to_string_lossy()))
            .collect();
        match &self.folder {
            Some(folder) => format!(
                "cd {} && {}",
                quoted(&folder.to_string_lossy()),
                words.join(" ")
            ),
            None => words.join(" "),
        }
    }
}

/// `word` as a shell must be given it.
pub(super) fn quoted(word: &str) -> String {
    // Quoting every `-DN=1` would be right too, but hard to read.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,+-./:@_".contains(c);
    match shlex::try_quote(word) {
        Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted.into_owned(),
        _ => word.to_owned(),
    }
}
