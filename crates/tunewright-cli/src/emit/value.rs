//! A parameter's value, as a build is given it.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use tunewright_core::{Config, Value};
use tunewright_program::Program;

#[derive(Debug)]
pub enum Emitted {
    Single(Value),
    /// Several arguments. `line` has them as a shell would be given them.
    List {
        arguments: Vec<String>,
        line: String,
    },
}

impl Emitted {
    /// What the placeholders of `program` stand for. A set of flags is one list, and an option whose
    /// condition does not hold is left out.
    pub fn all<'a>(program: &'a Program, config: &'a Config) -> IndexMap<&'a str, Self> {
        let named = |(name, value): (&'a String, &Value)| {
            let Some(placeholder) = program.placeholders.iter().find(|it| it.uses(name)) else {
                return Some((name.as_str(), Self::Single(value.clone())));
            };
            let emitted = match placeholder.arguments(config) {
                None => Self::Single(value.clone()),
                Some(arguments) => Self::List {
                    arguments,
                    line: placeholder.text(config),
                },
            };
            (placeholder.is_passed(config)).then_some((placeholder.name.as_str(), emitted))
        };
        config.iter().filter_map(named).collect()
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::Single(value) => value.to_string(),
            Self::List { line, .. } => line.clone(),
        }
    }
}

impl Serialize for Emitted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Single(value) => value.serialize(serializer),
            Self::List { arguments, .. } => arguments.serialize(serializer),
        }
    }
}
