//! Values of arguments that several commands take.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tunewright_core::strategy::StrategyKind;

pub fn strategy() -> impl TypedValueParser<Value = StrategyKind> {
    let names = StrategyKind::ALL.iter().map(|(_, name)| *name);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<StrategyKind>())
}

pub fn count(text: &str) -> Result<usize, &'static str> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or("give a whole number, 1 or more")
}

/// Whether `name` can name a variable in C or in a shell.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
