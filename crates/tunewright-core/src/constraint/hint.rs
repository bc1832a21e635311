//! Messages that say what to write instead.

use super::function::Builtin;

/// A name counts as a slip for a parameter if at most one letter in this many differs.
const LETTERS_PER_SLIP: usize = 3;

pub fn foreign_symbol(symbol: &str) -> Option<String> {
    let cure = match symbol {
        "&&" => "use `and`",
        "||" => "use `or`",
        "!" => "use `not`",
        "=" | "===" => "use `==` to compare",
        "<>" | "!==" | "≠" => "use `!=`",
        "≤" => "use `<=`",
        "≥" => "use `>=`",
        "?" => "use `x if condition else y`",
        _ => return None,
    };
    Some(format!(
        "`{symbol}` is not an operator in a constraint; {cure}"
    ))
}

/// Explains a token that was found where `expected` should be. The end of the text is empty.
pub fn unexpected(found: &str, expected: &str) -> String {
    match found {
        "" => format!("the constraint ends too early; expected {expected}"),
        "for" => "comprehensions are not supported; write out the items".to_owned(),
        "." => "attributes and methods are not supported; use operators such as `in`".to_owned(),
        "[" => "indexing is not supported; use `x if condition else y`".to_owned(),
        _ => format!("expected {expected}, found `{found}`"),
    }
}

pub fn unknown_function(name: &str) -> String {
    let supported = Builtin::BY_NAME.map(|(name, _)| name).join(", ");
    format!("`{name}` is not a supported function; the functions are {supported}")
}

pub fn unknown_name(name: &str, names: &[&str]) -> String {
    let cure = match name {
        "true" | "TRUE" => "write `True`".to_owned(),
        "false" | "FALSE" => "write `False`".to_owned(),
        "none" | "null" | "nil" => "write `None`".to_owned(),
        _ if Builtin::named(name).is_some() => {
            format!("to call the function, write `{name}(...)`")
        }
        _ if names.is_empty() => "there are no parameters".to_owned(),
        _ => match nearest(name, names) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!(
                "the parameters are {}, and text needs quotes",
                names.join(", ")
            ),
        },
    };
    format!("`{name}` is not a parameter; {cure}")
}

fn nearest<'n>(name: &str, names: &[&'n str]) -> Option<&'n str> {
    let lowercase = name.to_lowercase();
    names
        .iter()
        .map(|candidate| {
            (
                edit_distance(&lowercase, &candidate.to_lowercase()),
                *candidate,
            )
        })
        .filter(|(distance, _)| distance * LETTERS_PER_SLIP <= name.chars().count())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.chars().count()).collect();
    for old in from.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (column, new) in to.chars().enumerate() {
            let replaced = diagonal + usize::from(old != new);
            diagonal = row[column + 1];
            row[column + 1] = replaced.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[row.len() - 1]
}
