//! `[check]`: what a candidate's output is held to.

use tunewright_core::numerics::{Element, Numerics, Tolerances};
use tunewright_program::compare::{Format, FormatError};
use tunewright_program::{Check, CommandStep, Compared, Stage, Template};

use super::mistake::{Mistake, suggest};
use super::node::{TomlNode, TomlTable};
use super::schema;
use super::sections::Sections;
use crate::exit::Error;

const VARIABLE: &str = "TUNEWRIGHT_NUMERICS";

const TOLERANCE_KEYS: [&str; 2] = ["rtol", "atol"];
const TYPE_KEYS: [&str; 2] = ["format", "dtype"];

const NAME_THE_TYPE: &str =
    r#"say what the file holds, as in dtype = "float32" for raw numbers, or format = "text""#;

/// The mode of a file that names none.
pub fn default_numerics() -> Result<Numerics, Error> {
    let text = std::env::var_os(VARIABLE).unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(Numerics::default()),
        name => (name.parse()).map_err(|error| Error::usage(format!("{VARIABLE}: {error}"))),
    }
}

pub fn read(node: &TomlNode, sections: &Sections, default: Numerics) -> Result<Check, Mistake> {
    let table = node.section::<schema::CheckKeys>()?;
    let has_command = table.get("command").is_some();
    let file = (table.get("file").is_some() || !has_command)
        .then(|| sections.result_file(&table, "result.bin"))
        .transpose()?;
    let numerics = table.read("numerics", numerics)?;
    let tolerances = Tolerances {
        rtol: table.read("rtol", tolerance)?,
        atol: table.read("atol", tolerance)?,
    };
    let (format, command) = match &file {
        Some(file) if !has_command => (file_format(&table, file, numerics)?, None),
        _ => (Format::Bytes, Some(command(&table, sections)?)),
    };
    Ok(Check {
        numerics: numerics.unwrap_or(default),
        file,
        format,
        tolerances,
        command,
    })
}

fn command(table: &TomlTable, sections: &Sections) -> Result<CommandStep, Mistake> {
    if let Some(idle) = first_of(table, &[TYPE_KEYS, TOLERANCE_KEYS].concat()) {
        return Err(idle.key_mistake(
            format!("`{}` does nothing where `command` compares", idle.name),
            "remove one of the two",
        ));
    }
    let step = sections.command(table, Stage::Check)?;
    let files = [Compared::CandidateFile, Compared::BaselineFile];
    let names_file = files.iter().any(|file| step.names(*file));
    match table.get("file") {
        None if names_file => Err(table.missing("file", r#"file = "{dir}/result.bin""#)),
        _ => Ok(step),
    }
}

/// The format, once the keys around it are seen to have an effect with it.
fn file_format(
    table: &TomlTable,
    file: &Template,
    mode: Option<Numerics>,
) -> Result<Format, Mistake> {
    if let Some(timeout) = table.get("timeout") {
        let problem = "`timeout` is for a command, and [check] has none";
        return Err(timeout.key_mistake(problem, "remove it, or add `command`"));
    }
    let format = format(table, file)?;
    let asks_for_close = table
        .get("numerics")
        .filter(|_| mode == Some(Numerics::Close));
    match (format, first_of(table, &TOLERANCE_KEYS), asks_for_close) {
        (Format::Bytes, Some(node), _) | (Format::Bytes, _, Some(node)) => {
            Err(node.mistake("bytes of no known type can only be equal", NAME_THE_TYPE))
        }
        (Format::Binary(element), Some(node), _) if element.float.is_none() => {
            Err(node.key_mistake("integers must be equal", "remove the tolerance"))
        }
        _ => Ok(format),
    }
}

fn format(table: &TomlTable, file: &Template) -> Result<Format, Mistake> {
    let dtypes = Vec::from_iter(Element::ALL.iter().map(|element| element.name));
    let element = table.read("dtype", |node| named(node, &dtypes, Element::named))?;
    let known = |name| Format::NAMES.into_iter().find(|known| *known == name);
    let name = table.read("format", |node| named(node, &Format::NAMES, known))?;
    let name = name.unwrap_or(Format::implied_by(file.text(), element));
    Format::new(name, element).or_else(|error| {
        let cure = match error {
            FormatError::TypedBytes => r#"remove it, or write format = "binary""#,
            FormatError::TypedNpy => "remove it",
            FormatError::IntegerText => {
                "name a float type, or remove it; integers must always be equal"
            }
            FormatError::UntypedBinary => "",
        };
        let dtype = table.require("dtype", r#"dtype = "float32""#)?;
        Err(dtype.key_mistake(error.to_string(), cure))
    })
}

fn first_of<'a>(table: &TomlTable<'a>, keys: &[&str]) -> Option<TomlNode<'a>> {
    table.nodes().find(|node| keys.contains(&node.name))
}

/// What `parse` makes of a name, which should be one of `known`.
fn named<'a, T>(
    node: &TomlNode<'a>,
    known: &[&str],
    parse: impl Fn(&'a str) -> Option<T>,
) -> Result<T, Mistake> {
    let name = node.text()?;
    let problem = format!("`{}` cannot be `{name}`", node.name);
    parse(name).ok_or_else(|| node.mistake(problem, suggest(name, known)))
}

fn numerics(node: &TomlNode) -> Result<Numerics, Mistake> {
    named(node, &schema::NUMERICS, |name| name.parse().ok())
}

fn tolerance(node: &TomlNode) -> Result<f64, Mistake> {
    let cure = "give a finite number of 0 or more, such as 1e-5, with no quotes";
    let number = match node.value.as_float() {
        Some(float) => float.as_str().parse().unwrap_or(f64::NAN),
        None if node.value.is_integer() => node.integer()? as f64,
        None => return Err(node.wrong_type("a number", cure)),
    };
    if !(number >= 0.0 && number.is_finite()) {
        return Err(node.mistake(
            format!("`{}` cannot be {}", node.name, node.written()),
            cure,
        ));
    }
    Ok(number)
}
