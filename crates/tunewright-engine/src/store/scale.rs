//! What a search's metric is, so that a record can be shown without the program that made it.

use serde::{Deserialize, Serialize};

/// How to read the engine's scores.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scale {
    /// The user's name for the metric, if it has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// `None` unless it is known to be a time or a size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    /// Higher is better, so scores are the user's values negated.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub maximize: bool,
}

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// What commands are timed in.
    Seconds,
    /// What kernels and closures are timed in.
    Milliseconds,
    /// Of a file, or of memory.
    Bytes,
}

impl Scale {
    /// A time in `unit`.
    pub fn time(unit: Unit) -> Self {
        Self {
            unit: Some(unit),
            ..Self::default()
        }
    }

    /// The user's value for `score`.
    pub fn oriented(&self, score: f64) -> f64 {
        // Plain negation would print a zero as -0.
        if self.maximize { 0.0 - score } else { score }
    }

    /// `score` in seconds, if it is a time.
    pub fn seconds(&self, score: f64) -> Option<f64> {
        match self.unit? {
            Unit::Seconds => Some(score),
            Unit::Milliseconds => Some(score / 1e3),
            Unit::Bytes => None,
        }
    }

    pub(super) fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}
