//! A tune file: what to vary, how to build, run and check a candidate, and how long to search.

mod build;
mod check;
pub mod kernels;
mod machines;
mod mistake;
mod node;
mod parameters;
pub mod recorded;
pub mod schema;
mod search;
mod sections;
mod shell_syntax;
pub mod write;

use std::ops::Deref;
use std::path::Path;

use mistake::Mistake;
use node::{TomlNode, TomlTable};
use sections::Sections;
use toml::de::DeTable;
use tunewright_core::numerics::Numerics;
use tunewright_program::{PREPARED, Prepare, Program, SearchOptions, Stage};

use crate::exit;
use crate::exit::Error;
use crate::show::terminal::tell;

const MAX_WARNINGS: usize = 10;

/// A tune file with no mistake in it.
#[derive(Debug)]
pub struct TuneFile {
    pub program: Program,
    pub search: SearchOptions,
}

impl Deref for TuneFile {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl TuneFile {
    /// Reads the file at `path`, and prints its warnings.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| Error::usage(format!("cannot read {}: {error}", path.display()));
        let source = tunewright_engine::text_file::read(path).map_err(unreadable)?;
        let absolute = std::path::absolute(path).map_err(unreadable)?;
        let numerics = check::default_numerics()?;
        let (file, doubts) =
            Self::parse(&source, &absolute, numerics).map_err(|mistake| Error {
                code: exit::USAGE,
                text: mistake.as_error(&source, path),
            })?;
        for doubt in doubts.iter().take(MAX_WARNINGS) {
            tell(&doubt.as_warning(&source, path));
        }
        if let Some(more @ 1..) = doubts.len().checked_sub(MAX_WARNINGS) {
            tell(&format!("warning: {more} more are not shown"));
        }
        Ok(file)
    }

    pub fn parse(
        source: &str,
        path: &Path,
        numerics: Numerics,
    ) -> Result<(Self, Vec<Mistake>), Mistake> {
        let document = DeTable::parse(source).map_err(|error| Mistake::syntax(&error, source))?;
        let top = TomlTable::top(document.get_ref(), source);
        top.allow_only::<schema::FileKeys>()?;

        let folder = path.parent().unwrap_or(path);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = top.read("name", TomlNode::text)?.unwrap_or(&stem);
        let mut program = Program::new(name.to_owned(), folder.to_owned());
        program.tune_file = Some(path.to_owned());
        program.has_default_name = top.get("name").is_none();
        let inputs = top.read("inputs", |list| sections::inputs(list, folder))?;
        program.inputs = inputs.unwrap_or_default();
        let declared = top.read("parameters", TomlNode::table)?;
        match (&declared, top.get("constraints")) {
            (Some(declared), constraints) => {
                program.parameters = parameters::read(declared)?;
                program.space = parameters::space(&program.parameters, declared, constraints)?;
            }
            (None, Some(constraints)) => {
                let cure =
                    "add [parameters], or have the compiler offer only the plans that are valid";
                return Err(constraints.key_mistake("there are no parameters to constrain", cure));
            }
            (None, None) => {}
        }
        read_sections(&top, path, numerics, &mut program)?;
        let mut search = top.read("search", search::read)?.unwrap_or_default();
        if program.steps().next().is_none() {
            return Err(match declared {
                Some(_) => top.missing("run", r#"[run] or [build], with a line such as command = ["./bench", "{TILE}"]"#),
                None => top.missing(
                    "parameters",
                    "[parameters] with a line such as TILE = [16, 32], or a [build] that has decision points",
                ),
            });
        }
        machines::read(&top, &program, &mut search.machines)?;
        let is_local = search.machines.list.is_empty();
        program.retry = (is_local && top.get("retry").is_some()).then_some(search.machines.retry);
        let doubts = declared.map(|declared| parameters::unused(&program, &declared));
        let doubts = doubts.transpose()?.unwrap_or_default();
        Ok((Self { program, search }, doubts))
    }
}

/// The commands, and the files that they write.
fn read_sections(
    top: &TomlTable,
    path: &Path,
    numerics: Numerics,
    program: &mut Program,
) -> Result<(), Mistake> {
    let (folder, parameters) = (program.folder.clone(), program.parameters.clone());
    let inputs = program.inputs.iter().map(|input| folder.join(input));
    let mut sections = Sections {
        names: Vec::from_iter(top.get("prepare").map(|_| PREPARED)),
        folder: &folder,
        read_only: inputs.chain([path.to_owned()]).collect(),
    };
    // It runs once for all candidates, so it knows no parameter.
    let prepare = top.read("prepare", |node| sections.step(node, Stage::Prepare))?;
    program.prepare = prepare.map(Prepare::Command);
    sections
        .names
        .extend(parameters.iter().map(|parameter| parameter.name.as_str()));

    top.read("build", |node| build::read(node, &sections, program))?;
    program.run = top.read("run", |node| sections.step(node, Stage::Run))?;
    program.metric = top.read("metric", |node| sections.metric(node))?;
    program.check = top.read("check", |node| check::read(node, &sections, numerics))?;
    let Some(node) = top.get("estimate") else {
        return Ok(());
    };
    let estimate = sections.estimate(&node)?;
    if program.build.is_none() {
        return Err(node.key_mistake(
            "there is no [build] to write an estimate",
            "add one, or use [metric]",
        ));
    }
    let needs_run = top.get("metric").or(node.table()?.get("shortlist"));
    if let Some(idle) = needs_run.filter(|_| program.run.is_none()) {
        let problem = "with [estimate] and no [run], nothing is measured";
        return Err(idle.key_mistake(problem, "add [run], or remove this"));
    }
    program.set_estimate(estimate);
    Ok(())
}
