//! Plain arithmetic on small numbers, which most constraints are, without building objects.
//!
//! `None` means that the general evaluation must decide. Starting again is safe, because
//! expressions have no effects.

use super::object::{Collection, Object};
use super::syntax::{Binary, Builtin, Comparator, Expression};
use super::{float, integer};
use crate::Value;

/// The largest set that is counted on the stack.
const MAX_DISTINCT: usize = 16;

#[derive(Clone, Copy)]
pub enum Numeric {
    Int(i64),
    Float(f64),
}

impl Numeric {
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
    rest: &[(Comparator, Expression)],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<bool> {
    let mut left = evaluate(first, value_of)?;
    for (operator, operand) in rest {
        let right = evaluate(operand, value_of)?;
        let order = match (left, right) {
            (Numeric::Int(left), Numeric::Int(right)) => left.cmp(&right),
            _ => left
                .as_exact_float()?
                .partial_cmp(&right.as_exact_float()?)?,
        };
        let holds = match operator {
            Comparator::Equal => order.is_eq(),
            Comparator::NotEqual => order.is_ne(),
            Comparator::Less => order.is_lt(),
            Comparator::LessOrEqual => order.is_le(),
            Comparator::Greater => order.is_gt(),
            Comparator::GreaterOrEqual => order.is_ge(),
            Comparator::In | Comparator::NotIn => return None,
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
) -> Option<Numeric> {
    match expression {
        Expression::Constant(Object::Int(value)) => Some(Numeric::Int(*value)),
        Expression::Constant(Object::Float(value)) => Some(Numeric::Float(*value)),
        Expression::Parameter(position) => match value_of(*position) {
            Value::Int(value) => Some(Numeric::Int(*value)),
            Value::Float(value) => Some(Numeric::Float(*value)),
            _ => None,
        },
        Expression::Binary(first, rest) => apply_chain(first, rest, value_of),
        Expression::Call(Builtin::Len, arguments) => distinct(arguments, value_of),
        _ => None,
    }
}

/// The length of a small set of integers, which is how one says that parameters must differ.
fn distinct<'v>(
    arguments: &[Expression],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<Numeric> {
    let [Expression::Collection(Collection::Set, items)] = arguments else {
        return None;
    };
    let (mut seen, mut count) = ([0; MAX_DISTINCT], 0);
    for item in items.iter().take(MAX_DISTINCT) {
        let Numeric::Int(value) = evaluate(item, value_of)? else {
            return None;
        };
        if !seen[..count].contains(&value) {
            seen[count] = value;
            count += 1;
        }
    }
    (items.len() <= MAX_DISTINCT).then_some(Numeric::Int(count as i64))
}

fn apply_chain<'v>(
    first: &Expression,
    rest: &[(Binary, Expression)],
    value_of: &impl Fn(usize) -> &'v Value,
) -> Option<Numeric> {
    let mut left = evaluate(first, value_of)?;
    for (operator, operand) in rest {
        left = match (left, evaluate(operand, value_of)?) {
            (Numeric::Int(a), Numeric::Int(b)) if *operator != Binary::Divide => {
                Numeric::Int(integer::small(*operator, a, b)?)
            }
            (a, b) => Numeric::Float(on_floats(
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
