//! `[parameters]` and `constraints`, and the space that they make.

use itertools::Itertools;
use toml::de::DeValue;
use tunewright_core::constraint::Diagnosis;
use tunewright_core::space::{Parameter, SpaceError, together_with};
use tunewright_core::{Space, Value};
use tunewright_program::{CommandStep, DIR, Program};

use super::mistake::Mistake;
use super::node::{MOVE_TO_TOP, TomlNode, TomlTable};
use super::schema::{MAX_CONSTRAINTS, MAX_PARAMETERS, MAX_VALUES, TOP_KEYS};

pub fn read(declared: &TomlTable) -> Result<Vec<Parameter>, Mistake> {
    if let Some(extra) = declared.nodes().nth(MAX_PARAMETERS) {
        let problem = format!("there are more than {MAX_PARAMETERS} parameters");
        return Err(extra.key_mistake(problem, "tune some of them at a time"));
    }
    if declared.nodes().next().is_none() {
        let cure = "add a line such as TILE = [16, 32]";
        return Err(Mistake::new(
            declared.span.clone(),
            "there is no parameter to tune",
            cure,
        ));
    }
    declared.nodes().map(|node| parameter(&node)).collect()
}

fn parameter(node: &TomlNode) -> Result<Parameter, Mistake> {
    let name = node.name;
    if name == DIR {
        let cure = "choose another name; {dir} is each candidate's own folder";
        return Err(node.key_mistake("a parameter cannot be called `dir`", cure));
    }
    let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_word || name.chars().next().is_none_or(char::is_numeric) {
        let cure = "use letters, digits and `_`, and do not start with a digit";
        return Err(node.key_mistake(format!("`{name}` cannot name a parameter"), cure));
    }
    if TOP_KEYS.contains(&name) && !node.value.is_array() {
        return Err(misplaced(node));
    }
    let values = node.list()?;
    if values.len() > MAX_VALUES {
        let problem = format!("`{name}` has more than {MAX_VALUES} values");
        return Err(node.key_mistake(problem, "take larger steps between them"));
    }
    Ok(Parameter {
        name: name.to_owned(),
        values: values.iter().map(value).try_collect()?,
    })
}

fn value(node: &TomlNode) -> Result<Value, Mistake> {
    match node.value {
        DeValue::String(_) => node.text().map(Value::from),
        DeValue::Integer(_) => node.integer().map(Value::Int),
        DeValue::Boolean(flag) => Ok(Value::Bool(*flag)),
        DeValue::Float(float) => match float.as_str().parse::<f64>() {
            Ok(float) if float.is_finite() => Ok(Value::Float(float)),
            _ => Err(node.mistake(
                "a value must be finite",
                "put it in quotes to pass it as text",
            )),
        },
        _ => Err(node.wrong_type(
            "a number, a truth value or text",
            r#"give a flat list, such as [16, 32] or ["-O2", "-O3"]"#,
        )),
    }
}

pub fn space(
    parameters: &[Parameter],
    declared: &TomlTable,
    constraints: Option<TomlNode>,
) -> Result<Space, Mistake> {
    let constraints = constraints.map_or(Ok(Vec::new()), |node| node.list())?;
    if let Some(extra) = constraints.get(MAX_CONSTRAINTS) {
        let problem = format!("there are more than {MAX_CONSTRAINTS} constraints");
        return Err(extra.mistake(problem, "state the rule that they follow"));
    }
    let texts: Vec<String> = constraints.iter().map(TomlNode::string).try_collect()?;
    Space::grid(parameters.to_vec(), &texts).map_err(|error| {
        locate(&error, declared, &constraints).unwrap_or_else(|| {
            Mistake::new(
                declared.span.clone(),
                error.to_string(),
                "change the parameters",
            )
        })
    })
}

fn locate(error: &SpaceError, declared: &TomlTable, constraints: &[TomlNode]) -> Option<Mistake> {
    Some(match error {
        SpaceError::Empty { name } => declared.get(name)?.mistake(
            format!("`{name}` has no values"),
            "give it at least one; the first is the baseline",
        ),
        SpaceError::Repeated { name, plan } => {
            let repeats =
                |item: &TomlNode| value(item).is_ok_and(|v| v.to_string() == plan.to_string());
            let second = declared
                .get(name)?
                .list()
                .ok()?
                .into_iter()
                .filter(repeats)
                .nth(1)?;
            second.mistake(format!("`{name}` lists {plan} twice"), "remove one")
        }
        SpaceError::Syntax { index, source, .. } => {
            let Diagnosis { problem, cure } = &source.diagnosis;
            let cure = cure
                .as_deref()
                .unwrap_or("write it as a Python expression over the parameters");
            constraints
                .get(*index)?
                .locate(Mistake::new(source.span.clone(), problem, cure))
        }
        SpaceError::Evaluation {
            index,
            config,
            source,
            ..
        } => constraints.get(*index)?.mistake(
            format!("this constraint has no value for the baseline ({config}): {source}"),
            "change the constraint, or put other values first",
        ),
        SpaceError::BaselineExcluded { index, config, .. } => constraints.get(*index)?.mistake(
            format!("the baseline ({config}) breaks this constraint"),
            "the first value of each parameter is the baseline, so put values that keep it first",
        ),
        SpaceError::Unsatisfiable {
            index,
            text,
            others,
        } => constraints.get(*index)?.mistake(
            format!(
                "no config keeps the constraint `{text}`{}",
                together_with(others)
            ),
            "loosen it or add values",
        ),
        _ => return None,
    })
}

/// A warning for each parameter that no command uses.
pub fn unused(file: &Program, declared: &TomlTable) -> Result<Vec<Mistake>, Mistake> {
    let words = || file.steps().flat_map(CommandStep::templates);
    let is_unused = |(node, parameter): &(TomlNode, &Parameter)| {
        // One with a single value may be there as a constant for the constraints.
        let matters = parameter.values.len() > 1 || TOP_KEYS.contains(&node.name);
        matters && !words().any(|word| word.uses(node.name))
    };
    let doubt = |(node, _): (TomlNode, _)| {
        let name = node.name;
        if TOP_KEYS.contains(&name) {
            return Err(misplaced(&node));
        }
        Ok(node.key_mistake(
            format!("no command uses `{name}`, so its values all give the same program"),
            format!("write {{{name}}} in a command, or remove the parameter"),
        ))
    };
    declared
        .nodes()
        .zip(&file.parameters)
        .filter(is_unused)
        .map(doubt)
        .collect()
}

fn misplaced(node: &TomlNode) -> Mistake {
    let problem = format!("below [parameters], `{}` is read as a parameter", node.name);
    node.key_mistake(problem, MOVE_TO_TOP)
}
