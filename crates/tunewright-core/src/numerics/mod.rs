//! Arrays of numbers: their types, and the passes that compare and generate them. Devices do the
//! same on their own memory.

mod arrays;
mod comparison;
mod element;
mod moves;
mod pattern;

use std::fmt;
use std::str::FromStr;

pub use arrays::Arrays;
pub use comparison::{Comparison, Limits, Pair, Tolerance, Tolerances, mix};
pub use element::{Element, Float};
pub use moves::Moves;
pub use pattern::{Nudge, Pattern};

/// How a candidate's output is held to the baseline's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Numerics {
    /// The same bytes.
    Exact,
    /// Equal integers, floats within a tolerance, and NaN and infinity in the same places.
    #[default]
    Close,
    /// Nothing is compared.
    Unchecked,
}

/// A name that no [`Numerics`] has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no numerics mode `{0}`; use exact, close or unchecked")]
pub struct UnknownNumerics(String);

impl FromStr for Numerics {
    type Err = UnknownNumerics;

    fn from_str(text: &str) -> Result<Self, UnknownNumerics> {
        [Self::Exact, Self::Close, Self::Unchecked]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| UnknownNumerics(text.to_owned()))
    }
}

impl fmt::Display for Numerics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exact => "exact",
            Self::Close => "close",
            Self::Unchecked => "unchecked",
        })
    }
}
