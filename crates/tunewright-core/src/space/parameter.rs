//! A named list of values.

use crate::Value;

/// A name and the values that it can take, the baseline's first.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The name that constraints and commands use.
    pub name: String,
    /// The values to choose from.
    pub values: Vec<Value>,
}
