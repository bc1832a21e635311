//! Comparisons of plain integer arithmetic, which most constraints are, without building objects.
//!
//! `None` means that the general evaluation must decide. Starting again is safe, because
//! expressions have no effects.

use super::integer;
use super::object::Object;
use super::syntax::{Binary, Comparison, Expression};
use crate::Value;

#[inline]
pub fn compare_chain<'v>(
    first: &Expression,
    rest: &[(Comparison, Expression)],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<bool> {
    let mut left = evaluate(first, value_of)?;
    for (operator, operand) in rest {
        let right = evaluate(operand, value_of)?;
        let holds = match operator {
            Comparison::Equal => left == right,
            Comparison::NotEqual => left != right,
            Comparison::Less => left < right,
            Comparison::LessOrEqual => left <= right,
            Comparison::Greater => left > right,
            Comparison::GreaterOrEqual => left >= right,
            Comparison::In | Comparison::NotIn => return None,
        };
        if !holds {
            return Some(false);
        }
        left = right;
    }
    Some(true)
}

/// Most nodes are leaves, so they are read without a call.
#[inline(always)]
fn evaluate<'v>(expression: &Expression, value_of: &impl Fn(usize) -> &'v Value) -> Option<i64> {
    match expression {
        Expression::Constant(Object::Int(value)) => Some(*value),
        Expression::Parameter(position) => match value_of(*position) {
            Value::Int(value) => Some(*value),
            _ => None,
        },
        Expression::Binary(first, rest) => apply_chain(first, rest, value_of),
        _ => None,
    }
}

fn apply_chain<'v>(
    first: &Expression,
    rest: &[(Binary, Expression)],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<i64> {
    let mut left = evaluate(first, value_of)?;
    for (operator, operand) in rest {
        left = integer::small(*operator, left, evaluate(operand, value_of)?)?;
    }
    Some(left)
}
