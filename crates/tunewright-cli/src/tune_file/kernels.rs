//! The file of `tunewright run --kernels`: a table of the decorator's arguments for each pattern.

use std::path::Path;

use itertools::Itertools;
use toml::de::{DeTable, DeValue};
use tunewright_core::spelling::nearest;

use super::mistake::{Mistake, suggest};
use super::node::{TomlNode, TomlTable};

/// These take a length of time as the command line does, or seconds.
const DURATIONS: [&str; 2] = ["time", "compile_timeout"];

/// The file at `path` as the JSON that `tunewright.patch` takes for `kernels`, or else an error
/// that is ready for the terminal. `known` are the names of the arguments.
pub fn read(path: &Path, known: &[&str]) -> Result<String, String> {
    let source = tunewright_engine::text_file::read(path)
        .map_err(|error| format!("error: cannot read {}: {error}", path.display()))?;
    parse(&source, known).map_err(|mistake| mistake.as_error(&source, path))
}

fn parse(source: &str, known: &[&str]) -> Result<String, Mistake> {
    let document = DeTable::parse(source).map_err(|error| Mistake::syntax(&error, source))?;
    let mut patterns = Vec::new();
    for pattern in TomlTable::top(document.get_ref(), source).nodes() {
        add_pattern(&pattern, known, &mut patterns)?;
    }
    Ok(object(&patterns))
}

fn add_pattern<'a>(
    pattern: &TomlNode<'a>,
    known: &[&str],
    patterns: &mut Vec<(&'a str, String)>,
) -> Result<(), Mistake> {
    if !pattern.value.is_table() {
        let cure = r#"put arguments below a pattern, such as ["*_bwd"], or ["*"] for all kernels"#;
        return Err(pattern.wrong_type("a table of arguments", cure));
    }
    if patterns.iter().any(|(name, _)| *name == pattern.name) {
        let problem = format!("`{}` is given twice", pattern.name);
        return Err(pattern.key_mistake(problem, "keep only one of them"));
    }
    // To TOML, a warning's line that is pasted at the end of the file belongs to the last table.
    let is_pasted = |node: &TomlNode| node.value.is_table() && node.name.contains(['.', '*']);
    let (pasted, given): (Vec<_>, Vec<_>) = pattern.table()?.nodes().partition(is_pasted);
    let arguments = given.iter().map(|argument| {
        let value = match argument.name {
            name if !known.contains(&name) => return Err(unknown(pattern, argument, known)),
            name if DURATIONS.contains(&name) && argument.value.is_str() => {
                argument.duration()?.as_secs_f64().to_string()
            }
            _ => json(argument)?,
        };
        Ok((argument.name, value))
    });
    patterns.push((
        pattern.name,
        object(&arguments.collect::<Result<Vec<_>, _>>()?),
    ));
    pasted
        .iter()
        .try_for_each(|pattern| add_pattern(pattern, known, patterns))
}

fn unknown(pattern: &TomlNode, argument: &TomlNode, known: &[&str]) -> Mistake {
    let (mut whole, mut inner) = (pattern.name.to_owned(), Some(argument.clone()));
    while let Some(part) = inner.filter(|part| part.value.is_table() && !known.contains(&part.name))
    {
        whole = format!("{whole}.{}", part.name);
        inner = part.table().ok().and_then(|table| table.nodes().next());
    }
    let cure = match whole != pattern.name && nearest(argument.name, known).is_none() {
        true => format!(r#"a name with dots needs quotes, as in ["{whole}"]"#),
        false => suggest(argument.name, known),
    };
    let (name, pattern) = (argument.name, pattern.name);
    let problem = format!("`{name}`, given for `{pattern}`, is not an argument of the decorator");
    argument.key_mistake(problem, cure)
}

/// Written by hand, since the order of keys counts and `serde_json` would sort them.
fn json(node: &TomlNode) -> Result<String, Mistake> {
    Ok(match node.value {
        DeValue::String(_) => quoted(node.text()?),
        DeValue::Integer(_) => node.integer()?.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Float(number) => match number.as_str().parse::<f64>() {
            Ok(number) if number.is_finite() => format!("{number:?}"),
            _ => return Err(node.wrong_type("a finite number", "write it in digits")),
        },
        DeValue::Datetime(_) => return Err(node.wrong_type("text", "put it in quotes")),
        DeValue::Array(_) => format!("[{}]", node.each(json)?.join(",")),
        DeValue::Table(_) => {
            let table = node.table()?;
            let entries = table.nodes().map(|entry| Ok((entry.name, json(&entry)?)));
            object(&entries.collect::<Result<Vec<_>, Mistake>>()?)
        }
    })
}

fn object(entries: &[(&str, String)]) -> String {
    let entry = |(name, value): &(&str, String)| format!("{}:{value}", quoted(name));
    format!("{{{}}}", entries.iter().map(entry).join(","))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
