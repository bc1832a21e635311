//! The parts of a tune file other than its space.

use std::path::{Path, PathBuf};

use tunewright_core::Config;
use tunewright_core::spelling::nearest;
use tunewright_program::{
    CommandStep, Compared, DIR, Estimate, MetricFile, Stage, Substitutions, Template, TemplateError,
};

use super::mistake::Mistake;
use super::node::{TomlNode, TomlTable};
use super::{schema, shell_syntax};

const LITERAL_BRACES: &str = "for literal braces, write {{ and }}";

/// What the sections with placeholders are checked against.
pub struct Sections<'a> {
    /// The parameters, and the prepared folder if there is one.
    pub names: Vec<&'a str>,
    pub folder: &'a Path,
    /// The inputs and the tune file itself.
    pub read_only: Vec<PathBuf>,
}

impl Sections<'_> {
    pub fn step(&self, node: &TomlNode, stage: Stage) -> Result<CommandStep, Mistake> {
        self.command(&node.section::<schema::StepKeys>()?, stage)
    }

    pub fn command(&self, table: &TomlTable, stage: Stage) -> Result<CommandStep, Mistake> {
        let compared = Compared::ALL.iter().filter(|_| stage == Stage::Check);
        let mut names = self.names.clone();
        names.extend(compared.map(|path| path.name()));
        let command = table.require("command", r#"command = ["program", "argument"]"#)?;
        let words = words(&command, &names)?;
        if words
            .first()
            .is_none_or(|program| program.text().is_empty())
        {
            let cure = "start the list with the program to run";
            return Err(command.mistake("the command names no program", cure));
        }
        shell_syntax::refuse(&command, self.folder)?;
        Ok(CommandStep::new(
            stage,
            words,
            table.read("timeout", TomlNode::duration)?,
        ))
    }

    pub fn metric(&self, node: &TomlNode) -> Result<MetricFile, Mistake> {
        let table = node.section::<schema::MetricKeys>()?;
        let exact = table.read("exact", TomlNode::flag)?.unwrap_or(false);
        self.source(&table, "metrics.json", exact)
    }

    pub fn estimate(&self, node: &TomlNode) -> Result<Estimate, Mistake> {
        let table = node.section::<schema::EstimateKeys>()?;
        let shortlist = table.read("shortlist", |count| count.at_least(1))?;
        Ok(Estimate {
            source: self.source(&table, "estimate.json", true)?,
            shortlist: shortlist.unwrap_or(Estimate::DEFAULT_SHORTLIST),
        })
    }

    fn source(&self, table: &TomlTable, example: &str, exact: bool) -> Result<MetricFile, Mistake> {
        let example = example_line(example);
        Ok(MetricFile {
            files: self.written_files(&table.require("file", &example)?, &example)?,
            key: table.read("key", TomlNode::string)?,
            exact,
            maximize: table.read("maximize", TomlNode::flag)?.unwrap_or(false),
        })
    }

    pub fn result_file(&self, table: &TomlTable, example: &str) -> Result<Template, Mistake> {
        let example = example_line(example);
        self.written_file(&table.require("file", &example)?, &example)
    }

    /// One file, or a list of them.
    pub fn written_files(&self, node: &TomlNode, example: &str) -> Result<Vec<Template>, Mistake> {
        let nodes = node.one_or_more();
        if nodes.is_empty() {
            return Err(node.mistake("the list names no file", format!("write {example}")));
        }
        nodes
            .iter()
            .map(|node| self.written_file(node, example))
            .collect()
    }

    fn written_file(&self, node: &TomlNode, example: &str) -> Result<Template, Mistake> {
        let template = template(node, &self.names)?;
        let cure = format!("name a file that the command writes, as in {example}");
        if template.text().is_empty() {
            return Err(node.mistake("the file has no name", cure));
        }
        let path = self
            .folder
            .join(template.expand(Substitutions::shown(&Config::new(), "")));
        if template.is_literal() && self.read_only.contains(&path) {
            return Err(node.mistake(
                "this file is an input, but every run must write it anew",
                cure,
            ));
        }
        if template.uses_prepared() {
            return Err(node.mistake("every candidate shares the prepared folder", cure));
        }
        Ok(template)
    }
}

fn example_line(name: &str) -> String {
    format!(r#"file = "{{dir}}/{name}""#)
}

/// A list of arguments.
pub fn words(list: &TomlNode, names: &[&str]) -> Result<Vec<Template>, Mistake> {
    let words = list.arguments()?;
    words.iter().map(|word| template(word, names)).collect()
}

pub fn template(node: &TomlNode, names: &[&str]) -> Result<Template, Mistake> {
    Template::parse(node.text()?, names).map_err(|error| {
        let known = [names, &[DIR]].concat();
        let (span, cure) = match &error {
            TemplateError::Unpaired { span } => (span, LITERAL_BRACES.to_owned()),
            TemplateError::Unknown { span, name } => match nearest(name, &known) {
                Some(meant) => (span, format!("did you mean `{{{meant}}}`?")),
                None => (
                    span,
                    format!("use one of {{{}}}; {LITERAL_BRACES}", known.join("}, {")),
                ),
            },
        };
        node.locate(Mistake::new(span.clone(), error.to_string(), cure))
    })
}

pub fn inputs(list: &TomlNode, folder: &Path) -> Result<Vec<String>, Mistake> {
    let input = |node: &TomlNode| {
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
    list.each(input)
}
