//! A parameter's value, as a build is given it.

use serde::{Serialize, Serializer};
use tunewright_core::Value;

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
    /// `arguments` are those that `value` stands for, if it is a list.
    pub fn new(value: &Value, arguments: Option<Vec<String>>) -> Self {
        match arguments {
            None => Self::Single(value.clone()),
            Some(arguments) => Self::List {
                arguments,
                line: value.to_string(),
            },
        }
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
