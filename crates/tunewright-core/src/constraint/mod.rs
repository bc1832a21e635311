//! Constraints: expressions over parameters, with Python's syntax and meaning.
//!
//! The text is parsed once into a tree whose names are positions, and is never run as code.

mod arithmetic;
mod bounds;
mod clauses;
mod comparison;
#[cfg(test)]
mod cpython_tests;
mod error;
mod evaluation;
mod float;
mod folding;
mod function;
mod hint;
mod integer;
mod lexer;
mod limits;
mod literal;
mod object;
mod ordering;
mod parser;
mod range;
mod shortcut;
mod syntax;

use std::ops::Range;

pub(crate) use bounds::Bounds;
pub use error::{Diagnosis, EvalError, ParseError};
pub(crate) use folding::Part;

use crate::Value;

/// A condition on the values of parameters, such as `32 <= a * b <= 1024`.
#[derive(Clone, Debug)]
pub struct Constraint {
    text: String,
    expression: syntax::Expression,
    reads: Vec<usize>,
}

impl Constraint {
    /// Parses `text`, which may name the parameters in `names`.
    pub fn parse(text: &str, names: &[&str]) -> Result<Self, ParseError> {
        Ok(Self {
            text: text.to_owned(),
            ..Self::unwritten(parser::parse(text, names)?)
        })
    }

    /// The constraint as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The positions of the parameters that it names, sorted and distinct.
    pub fn reads(&self) -> &[usize] {
        &self.reads
    }

    /// Python's truth value of the expression. `value_of` is only called with positions in
    /// [`reads`](Self::reads).
    pub fn holds<'v>(&self, value_of: impl Fn(usize) -> &'v Value) -> Result<bool, EvalError> {
        evaluation::truth(&self.expression, &value_of)
    }

    /// Parts that all hold exactly when this does: the operands of `and`, and the links of a chain
    /// of comparisons. They have no text.
    pub(crate) fn clauses(&self) -> impl Iterator<Item = Self> {
        let parts = clauses::split(&self.expression).into_iter();
        parts.map(Self::unwritten)
    }

    fn unwritten(expression: syntax::Expression) -> Self {
        Self {
            text: String::new(),
            reads: clauses::reads(&expression),
            expression,
        }
    }

    /// The same condition with its terms in the order of their parameters, as far as that is safe.
    pub(crate) fn sorted(
        &self,
        bounds_of: impl Fn(usize) -> Option<Bounds>,
        is_whole: impl Fn(usize) -> bool,
    ) -> Self {
        let mut expression = self.expression.clone();
        let (known, is_whole) = (&bounds_of, &is_whole);
        ordering::Sorter { known, is_whole }.sort(&mut expression);
        Self::unwritten(expression)
    }

    /// What is left when only the parameters in `open` are undecided. Each part that reads none of
    /// them is added to `parts`, and is read from then on at `open.end` plus its place there.
    pub(crate) fn folded(&self, open: Range<usize>, parts: &mut Vec<Part>) -> Self {
        let mut expression = self.expression.clone();
        folding::Folder { open, parts }.fold(&mut expression, true);
        Self::unwritten(expression)
    }

    /// False only if it holds for no values within the parameters' bounds.
    pub(crate) fn may_hold(&self, bounds_of: impl Fn(usize) -> Option<Bounds>) -> bool {
        bounds::truth(&self.expression, &bounds_of) != Some(false)
    }
}
