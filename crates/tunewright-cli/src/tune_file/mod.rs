//! A tune file: what to vary, how to build, run and judge a candidate, and how long to search.

mod check;
mod mistake;
mod node;
mod parameters;
mod search;
mod sections;
mod template;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toml::de::DeTable;
use tunewright_core::numerics::Numerics;
use tunewright_core::space::Parameter;
use tunewright_core::{Config, Space};

use crate::exit::{self, Error};
use crate::show::terminal::tell;
pub use check::Check;
use mistake::Mistake;
use node::{Node, Table};
use search::Search;
use sections::Sections;
use template::Locate;
pub use template::{Compared, Template};

const TOP_KEYS: [&str; 3] = ["name", "inputs", "constraints"];
const SECTIONS: [&str; 6] = ["parameters", "build", "run", "metric", "check", "search"];
const REMOTE_SECTIONS: [&str; 2] = ["machines", "retry"];

/// A tune file with no mistake in it.
#[derive(Debug)]
pub struct TuneFile {
    pub name: String,
    /// Absolute. Commands run here, and relative paths start here.
    pub folder: PathBuf,
    pub inputs: Vec<String>,
    pub parameters: Vec<Parameter>,
    pub space: Space,
    pub build: Option<Step>,
    pub run: Option<Step>,
    /// `None` is the wall time of the last step.
    pub metric: Option<MetricFile>,
    pub check: Option<Check>,
    pub search: Search,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Build,
    Run,
    Check,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Run => "run",
            Self::Check => "check",
        }
    }
}

/// `[build]`, `[run]`, or the command of `[check]`.
#[derive(Debug)]
pub struct Step {
    pub stage: Stage,
    pub command: Vec<Template>,
    pub timeout: Duration,
}

#[derive(Debug)]
pub struct MetricFile {
    pub file: Template,
    /// `None` if the file holds nothing but the number.
    pub key: Option<String>,
    pub exact: bool,
    pub maximize: bool,
}

impl Step {
    /// The program and its arguments. One that is only empty values is left out, which is how a
    /// flag is switched off.
    pub fn words(&self, config: &Config, dir: &Path) -> Vec<OsString> {
        self.words_with(config, dir, None)
    }

    pub fn words_with(&self, config: &Config, dir: &Path, locate: Option<Locate>) -> Vec<OsString> {
        let word = |template: &Template| {
            let word = template.expand_with(config, dir, locate);
            (!word.is_empty() || template.text().is_empty()).then_some(word)
        };
        self.command.iter().filter_map(word).collect()
    }

    pub fn names(&self, compared: Compared) -> bool {
        self.command.iter().any(|word| word.names(compared))
    }

    /// The command for a shell in the tune file's folder, with that folder as `{dir}`.
    pub fn for_shell(&self, config: &Config) -> String {
        // Quoting every `-DN=1` would be right too, but hard to read.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "=,+-./:@_".contains(c);
        let quoted = |word: OsString| {
            let word = word.to_string_lossy();
            match shlex::try_quote(&word) {
                Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted.into_owned(),
                _ => word.to_string(),
            }
        };
        let words = self.words(config, Path::new("."));
        words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
    }
}

impl TuneFile {
    /// Reads the file at `path`, and prints its warnings.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| Error::usage(&format!("cannot read {}: {error}", path.display()));
        let source = crate::text_file::read(path).map_err(unreadable)?;
        let absolute = std::path::absolute(path).map_err(unreadable)?;
        let numerics = check::default_numerics()?;
        let (file, doubts) =
            Self::parse(&source, &absolute, numerics).map_err(|mistake| Error {
                code: exit::USAGE,
                text: mistake.as_error(&source, path),
            })?;
        for doubt in doubts {
            tell(&doubt.as_warning(&source, path));
        }
        Ok(file)
    }

    fn parse(
        source: &str,
        path: &Path,
        numerics: Numerics,
    ) -> Result<(Self, Vec<Mistake>), Mistake> {
        let document = DeTable::parse(source).map_err(|error| Mistake::syntax(&error, source))?;
        let top = Table::top(document.get_ref(), source);
        if let Some(remote) = REMOTE_SECTIONS.iter().find_map(|name| top.get(name)) {
            return Err(remote.key_mistake(
                format!("`{}` is not supported by this version", remote.name),
                "remove it; candidates are measured on this machine",
            ));
        }
        top.allow_only(&[&TOP_KEYS[..], &SECTIONS].concat())?;

        let folder = path.parent().unwrap_or(path);
        let inputs = top.read("inputs", |list| sections::inputs(list, folder))?;
        let inputs = inputs.unwrap_or_default();
        let declared = top.require(
            "parameters",
            "[parameters] with a line such as TILE = [16, 32]",
        )?;
        let declared = declared.table()?;
        let parameters = parameters::read(&declared)?;
        let sections = Sections {
            names: parameters.iter().map(|p| p.name.as_str()).collect(),
            folder,
            read_only: inputs
                .iter()
                .map(|input| folder.join(input))
                .chain([path.to_owned()])
                .collect(),
        };
        let stem = || {
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        let file = Self {
            name: top
                .read("name", Node::text)?
                .map_or_else(stem, str::to_owned),
            folder: folder.to_owned(),
            space: parameters::space(&parameters, &declared, top.get("constraints"))?,
            build: top.read("build", |node| sections.step(node, Stage::Build))?,
            run: top.read("run", |node| sections.step(node, Stage::Run))?,
            metric: top.read("metric", |node| sections.metric(node))?,
            check: top.read("check", |node| check::read(node, &sections, numerics))?,
            search: top.read("search", search::read)?.unwrap_or_default(),
            inputs,
            parameters,
        };
        if file.steps().next().is_none() {
            let example =
                r#"[run] or [build], with a line such as command = ["./bench", "{TILE}"]"#;
            return Err(top.missing("run", example));
        }
        let doubts = parameters::unused(&file, &declared)?;
        Ok((file, doubts))
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.build.iter().chain(&self.run)
    }

    /// `[check]`, unless its mode is to compare nothing.
    pub fn active_check(&self) -> Option<&Check> {
        let check = self.check.as_ref();
        check.filter(|check| check.numerics != Numerics::Unchecked)
    }

    pub fn checked_file(&self) -> Option<&Template> {
        self.active_check()?.file.as_ref()
    }

    /// The steps, and the command of `[check]`.
    pub fn commands(&self) -> impl Iterator<Item = &Step> {
        let check = self.check.as_ref();
        self.steps()
            .chain(check.and_then(|check| check.command.as_ref()))
    }

    /// The metric file and the checked file.
    pub fn results(&self) -> impl Iterator<Item = &Template> {
        self.metric
            .iter()
            .map(|metric| &metric.file)
            .chain(self.checked_file())
    }

    pub fn is_exact(&self) -> bool {
        self.metric.as_ref().is_some_and(|metric| metric.exact)
    }

    /// Turns a user's metric into the engine's, where lower is better, or back again.
    pub fn turned(&self, value: f64) -> f64 {
        match &self.metric {
            // Plain negation would print a zero as -0.
            Some(metric) if metric.maximize => 0.0 - value,
            _ => value,
        }
    }
}
