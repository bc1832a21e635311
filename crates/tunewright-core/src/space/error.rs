//! Why a space cannot be searched.

use crate::PlanId;
use crate::constraint::{EvalError, ParseError};

/// Why a space cannot be searched.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpaceError {
    /// A parameter or a list offers nothing to choose.
    #[error("`{name}` has no values; give it at least one")]
    Empty {
        /// The parameter or list.
        name: String,
    },
    /// Two plans at one point have the same id.
    #[error("`{name}` lists {plan} twice; remove one")]
    Repeated {
        /// The parameter or list.
        name: String,
        /// The id that repeats.
        plan: PlanId,
    },
    /// A constraint is not a valid expression.
    #[error("constraint `{text}`: {source}")]
    Syntax {
        /// The constraint's position in its list.
        index: usize,
        /// The constraint.
        text: String,
        /// What is wrong with it, and where.
        source: ParseError,
    },
    /// A constraint has no value for the baseline.
    #[error("constraint `{text}` cannot be evaluated for {config}: {source}")]
    Evaluation {
        /// The constraint's position in its list.
        index: usize,
        /// The constraint.
        text: String,
        /// The values that it was given.
        config: String,
        /// What Python would raise.
        source: EvalError,
    },
    /// The first values of the parameters break a constraint.
    #[error(
        "the baseline ({config}) breaks the constraint `{text}`; the first value of each \
         parameter is the baseline, so put values that keep it first"
    )]
    BaselineExcluded {
        /// The constraint's position in its list.
        index: usize,
        /// The constraint.
        text: String,
        /// The baseline's values.
        config: String,
    },
    /// No combination of the parameters' values keeps the constraints.
    #[error(
        "no config keeps the constraint `{text}`{}; loosen it or add values",
        together_with(others)
    )]
    Unsatisfiable {
        /// The position of the first constraint that leaves nothing.
        index: usize,
        /// That constraint.
        text: String,
        /// The earlier constraints that it clashes with.
        others: Vec<String>,
    },
}

/// The end of a sentence on a constraint that clashes with `others`.
pub fn together_with(others: &[String]) -> String {
    match others {
        [] => String::new(),
        _ => format!(" together with `{}`", others.join("` and `")),
    }
}
