//! The parts of a tune file other than its space.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tunewright_core::Config;

use super::mistake::Mistake;
use super::node::{Node, Table};
use super::{Compared, MetricFile, Stage, Step, Template};

/// Long enough for a heavy compile or benchmark, and short enough that a hang costs one trial
/// rather than the night.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// What the sections with placeholders are checked against.
pub struct Sections<'a> {
    /// The parameters.
    pub names: Vec<&'a str>,
    pub folder: &'a Path,
    /// The inputs and the tune file itself.
    pub read_only: Vec<PathBuf>,
}

impl Sections<'_> {
    pub fn step(&self, node: &Node, stage: Stage) -> Result<Step, Mistake> {
        self.command(&node.section(&["command", "timeout"])?, stage)
    }

    pub fn command(&self, table: &Table, stage: Stage) -> Result<Step, Mistake> {
        let compared = Compared::ALL.iter().filter(|_| stage == Stage::Check);
        let mut names = self.names.clone();
        names.extend(compared.map(|path| path.name()));
        let command = table.require("command", r#"command = ["program", "argument"]"#)?;
        if let Some(line) = command.value.as_str() {
            let words = shlex::split(line).unwrap_or_default();
            return Err(
                command.wrong_type("a list", format!("no shell is used, so write {words:?}"))
            );
        }
        let words = command.list()?;
        if words
            .first()
            .is_none_or(|program| program.value.as_str() == Some(""))
        {
            let cure = "start the list with the program to run";
            return Err(command.mistake("the command names no program", cure));
        }
        Ok(Step {
            stage,
            command: words
                .iter()
                .map(|word| template(word, &names))
                .collect::<Result<_, _>>()?,
            timeout: table
                .read("timeout", Node::duration)?
                .unwrap_or(DEFAULT_TIMEOUT),
        })
    }

    pub fn metric(&self, node: &Node) -> Result<MetricFile, Mistake> {
        let table = node.section(&["file", "key", "exact", "maximize"])?;
        Ok(MetricFile {
            file: self.result_file(&table, "metrics.json")?,
            key: table.read("key", Node::text)?.map(str::to_owned),
            exact: table.read("exact", Node::flag)?.unwrap_or(false),
            maximize: table.read("maximize", Node::flag)?.unwrap_or(false),
        })
    }

    pub fn result_file(&self, table: &Table, example: &str) -> Result<Template, Mistake> {
        let example = format!(r#"file = "{{dir}}/{example}""#);
        let node = table.require("file", &example)?;
        let template = template(&node, &self.names)?;
        let cure = format!("name a file that the command writes, as in {example}");
        if template.text().is_empty() {
            return Err(node.mistake("the file has no name", cure));
        }
        let path = self
            .folder
            .join(template.expand(&Config::new(), Path::new("")));
        if template.is_literal() && self.read_only.contains(&path) {
            return Err(node.mistake(
                "this file is an input, but every run must write it anew",
                cure,
            ));
        }
        Ok(template)
    }
}

fn template(node: &Node, names: &[&str]) -> Result<Template, Mistake> {
    Template::parse(node.text()?, names).map_err(|mistake| node.locate(mistake))
}

pub fn inputs(list: &Node, folder: &Path) -> Result<Vec<String>, Mistake> {
    let input = |node: &Node| {
        let name = node.text()?;
        let cure = if name.contains(['*', '?']) {
            "patterns are not expanded; list the files, or their folder"
        } else {
            "name a file or a folder; a relative path starts at the tune file's folder"
        };
        let why = match folder.join(name).metadata() {
            Ok(found) if !name.is_empty() && (found.is_file() || found.is_dir()) => {
                return Ok(name.to_owned());
            }
            Ok(_) => "it is not a file".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(node.mistake(format!("cannot read the input `{name}`: {why}"), cure))
    };
    list.list()?.iter().map(input).collect()
}
