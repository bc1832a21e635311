//! A parameter's values: listed, or as a range.

use itertools::Itertools;
use toml::de::DeValue;
use tunewright_core::Value;
use tunewright_program::placeholder::join;

use super::mistake::Mistake;
use super::node::{TomlNode, TomlTable};
use super::schema::MAX_VALUES;

/// Enough for any range that a person writes, and few enough to hide the rounding of 0.1.
const RANGE_DIGITS: usize = 12;

/// One value. In a parameter that `has_lists`, each is a list of arguments.
pub fn one(node: &TomlNode, has_lists: bool) -> Result<Value, Mistake> {
    match has_lists {
        true => Ok(Value::Text(join(&arguments(node)?))),
        false => scalar(node),
    }
}

/// A list of arguments, or one alone.
pub fn arguments(node: &TomlNode) -> Result<Vec<String>, Mistake> {
    if node.value.as_str() == Some("") {
        return Ok(Vec::new());
    }
    let words = node.one_or_more();
    words.iter().map(|it| Ok(scalar(it)?.to_string())).collect()
}

pub fn scalar(node: &TomlNode) -> Result<Value, Mistake> {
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
            r#"write one such as 16 or "-O2""#,
        )),
    }
}

/// The values in a list, and whether they are lists of arguments.
pub fn listed(node: &TomlNode) -> Result<(Vec<Value>, bool), Mistake> {
    let items = node.list()?;
    if items.len() > MAX_VALUES {
        return Err(too_many(node));
    }
    let has_lists = items.iter().any(|item| item.value.is_array());
    let values: Vec<Value> = items.iter().map(|it| one(it, has_lists)).try_collect()?;
    let numbered = values.iter().map(ToString::to_string).enumerate();
    if let Some((place, _)) = numbered.duplicates_by(|(_, id)| id.clone()).next() {
        let problem = format!("`{}` lists {} twice", node.name, values[place]);
        return Err(items[place].mistake(problem, "remove one"));
    }
    if values.is_empty() {
        let cure = "give it at least one; the first is the baseline";
        return Err(node.mistake(format!("`{}` has no values", node.name), cure));
    }
    Ok((values, has_lists))
}

fn too_many(node: &TomlNode) -> Mistake {
    let problem = format!("`{}` has more than {MAX_VALUES} values", node.name);
    node.key_mistake(problem, "take larger steps between them")
}

/// The values of the parameter `node`, from `from` up to `to`.
pub fn range(node: &TomlNode, table: &TomlTable) -> Result<Vec<Value>, Mistake> {
    let (from, to) = (
        table.require("from", "from = 8")?,
        table.require("to", "to = 256")?,
    );
    let (step, times) = (table.get("step"), table.get("times"));
    if let (Some(_), Some(times)) = (&step, &times) {
        return Err(times.key_mistake("a range has `step` or `times`", "keep only one of them"));
    }
    let (low, high) = (from.number()?, to.number()?);
    let added = step.as_ref().map_or(Ok(1.0), TomlNode::number)?;
    let factor = times.as_ref().map(TomlNode::number).transpose()?;
    let grows = "the values would never reach `to`";
    match (&step, &times) {
        _ if high < low => {
            return Err(to.mistake(
                "`to` is below `from`",
                "swap them; [baseline] says where to start",
            ));
        }
        (Some(step), _) if added <= 0.0 => return Err(step.mistake(grows, "give a step above 0")),
        (_, Some(times)) if factor <= Some(1.0) => {
            return Err(times.mistake(grows, "give a factor above 1"));
        }
        (_, Some(_)) if low <= 0.0 => {
            return Err(from.mistake(grows, "start above 0, or list the values"));
        }
        _ => {}
    }
    let is_whole = [&from, &to]
        .into_iter()
        .chain(&step)
        .all(|it| it.value.is_integer());
    let values: Vec<Value> = if is_whole && factor.is_none() {
        let step = step.map_or(Ok(1), |step| step.at_least(1))?;
        let all = (from.integer()?..=to.integer()?).step_by(step);
        all.take(MAX_VALUES + 1).map(Value::Int).collect()
    } else {
        let exact = (0..=MAX_VALUES as i32).map(|count| match factor {
            Some(factor) => low * factor.powi(count),
            None => Some(low + added * f64::from(count))
                .filter(|it| it.abs() > added * 1e-9)
                .unwrap_or(0.0),
        });
        let tidy = |value: f64| match is_whole {
            true => value.round(),
            false => format!("{value:.RANGE_DIGITS$e}").parse().unwrap_or(value),
        };
        let within = exact.map(tidy).take_while(|value| *value <= high);
        let typed = |value| {
            if is_whole {
                Value::Int(value as i64)
            } else {
                Value::Float(value)
            }
        };
        within.map(typed).collect()
    };
    match values.len() > MAX_VALUES {
        true => Err(too_many(node)),
        false => Ok(values.into_iter().dedup().collect()),
    }
}
