//! `-P NAME=VALUES` as a line of `[parameters]`.

use std::collections::HashSet;

use itertools::Itertools;
use toml::de::DeValue;

use super::draft::{Flag, string};
use crate::exit::Error;

pub fn parameters(arguments: &[String]) -> Result<Vec<(Flag, String)>, Error> {
    let mut names = HashSet::new();
    let line = |argument: &String| {
        let flag = Flag::new("-P", argument);
        let Some((name, values)) = argument.split_once('=') else {
            let cure = "write a name, `=` and its values, as in -P TILE=8,16,32";
            return Err(flag.error("this parameter has no values", cure));
        };
        if !names.insert(name.to_owned()) {
            let cure = "list all its values in one -P, with commas between them";
            return Err(flag.error(format!("`{name}` is given twice"), cure));
        }
        let is_bare =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let key = if is_bare { name.into() } else { string(name) };
        let values = in_toml(values, &flag)?;
        Ok((flag, format!("{key} = {values}")))
    };
    arguments.iter().map(line).collect()
}

fn in_toml(values: &str, flag: &Flag) -> Result<String, Error> {
    if values.starts_with('[') {
        return DeValue::parse(values)
            .map(|_| values.to_owned())
            .map_err(|error| {
                let cure = r#"write a list such as ["a,b", "c"]; text in it needs quotes"#;
                flag.error(
                    format!("this is not a TOML list: {}", error.message()),
                    cure,
                )
            });
    }
    let items = split(values);
    match &items[..] {
        [only] if let Some(range) = range(only) => Ok(range),
        _ if items.iter().any(|item| range(item).is_some()) => Err(flag.error(
            "a range cannot stand beside other values",
            "give the range alone, or list all the values",
        )),
        _ => Ok(format!("[{}]", items.iter().map(|it| typed(it)).join(", "))),
    }
}

/// `\,` is a comma within a value, as in hyperfine.
fn split(values: &str) -> Vec<String> {
    let join_escaped = |before: String, after: String| match before.strip_suffix('\\') {
        Some(start) => Ok(format!("{start},{after}")),
        None => Err((before, after)),
    };
    let pieces = values.split(',').map(str::to_owned);
    pieces.coalesce(join_escaped).collect()
}

/// `8..256*2`, `0..64+8`, or `1..8` for steps of 1.
fn range(text: &str) -> Option<String> {
    let (from, rest) = text.split_once("..")?;
    let (to, key, by) = match (rest.split_once('*'), rest.split_once('+')) {
        (Some((to, factor)), _) => (to, "times", factor),
        (None, Some((to, step))) => (to, "step", step),
        (None, None) => (rest, "step", "1"),
    };
    let are_numbers = [from, to, by].into_iter().all(is_number);
    are_numbers.then(|| format!("{{ from = {from}, to = {to}, {key} = {by} }}"))
}

fn is_number(text: &str) -> bool {
    // `inf` and `nan` are no values of a parameter, except as text.
    let is_plain =
        !text.contains(char::is_whitespace) && text.contains(|c: char| c.is_ascii_digit());
    is_plain
        && DeValue::parse(text).is_ok_and(|it| it.get_ref().is_integer() || it.get_ref().is_float())
}

fn typed(text: &str) -> String {
    match is_number(text) || ["true", "false"].contains(&text) {
        true => text.to_owned(),
        false => string(text),
    }
}
