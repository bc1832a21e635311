//! `start` in `[search]`: known designs, which are tried first.

use itertools::Itertools;
use toml::de::DeValue;
use tunewright_core::space::Parameter;
use tunewright_core::{Design, Value};
use tunewright_program::Program;

use super::mistake::{Mistake, suggest};
use super::node::TomlNode;

/// A cure that lists more is not read.
const MAX_LISTED_VALUES: usize = 12;

pub fn read(node: &TomlNode, program: &Program) -> Result<Vec<Design>, Mistake> {
    if program.parameters.is_empty() {
        let problem = "there are no parameters for `start` to set";
        return Err(node.key_mistake(problem, "add [parameters], or remove this"));
    }
    node.each(|item| design(item, program))
}

fn design(node: &TomlNode, program: &Program) -> Result<Design, Mistake> {
    let parameters = &program.parameters;
    let names = Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str()));
    let settings = node.table().map_err(|_| {
        let cure = format!("write start = [{{ {} = ... }}]", names[0]);
        node.wrong_type("parameters with their values", cure)
    })?;
    let mut path = vec![0; parameters.len()];
    for setting in settings.nodes() {
        let Some(place) = names.iter().position(|name| *name == setting.name) else {
            let problem = format!("`{}` is not a parameter", setting.name);
            return Err(setting.key_mistake(problem, suggest(setting.name, &names)));
        };
        path[place] = position(&parameters[place], &setting)?;
    }
    if !program.space.admits(&path) {
        let cure = "change a value, or set more parameters: those left out are the baseline's";
        return Err(node.mistake("this design breaks a constraint", cure));
    }
    Ok(program.space.design(&path))
}

/// Which of the values of `parameter` is written at `node`.
pub fn position(parameter: &Parameter, node: &TomlNode) -> Result<usize, Mistake> {
    let written = match node.value {
        DeValue::String(text) => Some(Value::from(&**text)),
        DeValue::Integer(_) => Some(Value::Int(node.integer()?)),
        DeValue::Boolean(flag) => Some(Value::Bool(*flag)),
        DeValue::Float(float) => float.as_str().parse().ok().map(Value::Float),
        _ => None,
    };
    let mut values = parameter.values.iter();
    let found = values.position(|value| Some(value) == written.as_ref());
    found.ok_or_else(|| {
        let listed = parameter.values.iter().take(MAX_LISTED_VALUES);
        let listed = listed.map(|value| serde_json::json!(value)).join(", ");
        node.mistake(
            format!("`{}` has no value {}", parameter.name, node.written()),
            format!("add it to [parameters], or use one that is there, such as {listed}"),
        )
    })
}
