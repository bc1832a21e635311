//! Plain arithmetic on small numbers, which most constraints are, without building objects.
//!
//! `None` means that the general evaluation must decide. Starting again is safe, because
//! expressions have no effects.

use super::function::Function;
use super::object::{Collection, Object};
use super::syntax::{Binary, Comparison, Expression};
use super::{float, integer};
use crate::Value;

/// The largest set that is counted on the stack.
const MOST_DISTINCT: usize = 16;

#[derive(Clone, Copy)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    #[inline]
    fn as_exact_float(self) -> Option<f64> {
        match self {
            Self::Int(value) => float::exactly(value),
            Self::Float(value) => Some(value),
        }
    }
}

#[inline]
pub fn compare_chain<'v>(
    first: &Expression,
    rest: &[(Comparison, Expression)],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<bool> {
    let mut left = evaluate(first, value_of)?;
    for (operator, operand) in rest {
        let right = evaluate(operand, value_of)?;
        let order = match (left, right) {
            (Number::Int(left), Number::Int(right)) => left.cmp(&right),
            _ => left
                .as_exact_float()?
                .partial_cmp(&right.as_exact_float()?)?,
        };
        let holds = match operator {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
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
pub fn evaluate<'v>(
    expression: &Expression,
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<Number> {
    match expression {
        Expression::Constant(Object::Int(value)) => Some(Number::Int(*value)),
        Expression::Constant(Object::Float(value)) => Some(Number::Float(*value)),
        Expression::Parameter(position) => match value_of(*position) {
            Value::Int(value) => Some(Number::Int(*value)),
            Value::Float(value) => Some(Number::Float(*value)),
            _ => None,
        },
        Expression::Binary(first, rest) => apply_chain(first, rest, value_of),
        Expression::Call(Function::Len, arguments) => distinct(arguments, value_of),
        _ => None,
    }
}

/// The length of a small set of integers, which is how one says that parameters must differ.
fn distinct<'v>(
    arguments: &[Expression],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<Number> {
    let [Expression::Collection(Collection::Set, items)] = arguments else {
        return None;
    };
    let (mut seen, mut count) = ([0; MOST_DISTINCT], 0);
    for item in items.iter().take(MOST_DISTINCT) {
        let Number::Int(value) = evaluate(item, value_of)? else {
            return None;
        };
        if !seen[..count].contains(&value) {
            seen[count] = value;
            count += 1;
        }
    }
    (items.len() <= MOST_DISTINCT).then_some(Number::Int(count as i64))
}

fn apply_chain<'v>(
    first: &Expression,
    rest: &[(Binary, Expression)],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<Number> {
    let mut left = evaluate(first, value_of)?;
    for (operator, operand) in rest {
        left = match (left, evaluate(operand, value_of)?) {
            (Number::Int(a), Number::Int(b)) if *operator != Binary::Divide => {
                Number::Int(integer::small(*operator, a, b)?)
            }
            (a, b) => Number::Float(on_floats(
                *operator,
                a.as_exact_float()?,
                b.as_exact_float()?,
            )?),
        };
    }
    Some(left)
}

#[inline]
fn on_floats(operator: Binary, left: f64, right: f64) -> Option<f64> {
    match operator {
        Binary::Add => Some(left + right),
        Binary::Subtract => Some(left - right),
        Binary::Multiply => Some(left * right),
        Binary::Divide if right != 0.0 => Some(left / right),
        Binary::Power => float::power(left, right).ok(),
        _ => None,
    }
}
