//! What an operator means for each pair of types.

use super::limits::MAX_ITEMS;
use super::object::Collection::{List, Set, Tuple};
use super::object::{Evaluated, Object};
use super::syntax::{Binary, Unary};
use super::{EvalError, float, integer};

pub fn unary<'v>(operator: Unary, operand: &Object<'v>) -> Evaluated<'v> {
    match (operator, operand) {
        (Unary::Plus, Object::Float(value)) => Ok(Object::Float(*value)),
        (Unary::Minus, Object::Float(value)) => Ok(Object::Float(-value)),
        (Unary::Invert, Object::Float(_)) => Err(operand.is_not("an int after `~`")),
        _ if !operand.is_number() => {
            Err(operand.is_not(&format!("a number after `{}`", operator.symbol())))
        }
        (Unary::Plus, _) => binary(Binary::Add, &Object::Int(0), operand),
        (Unary::Minus, _) => binary(Binary::Subtract, &Object::Int(0), operand),
        (Unary::Invert, _) => binary(Binary::Subtract, &Object::Int(-1), operand),
    }
}

pub fn binary<'v>(operator: Binary, left: &Object<'v>, right: &Object<'v>) -> Evaluated<'v> {
    if let (Some(a), Some(b)) = (left.as_small_integer(), right.as_small_integer()) {
        if let Some(result) = integer::small(operator, a, b) {
            let stays_bool = matches!(operator, Binary::BitAnd | Binary::BitOr | Binary::BitXor)
                && matches!((left, right), (Object::Bool(_), Object::Bool(_)));
            return Ok(if stays_bool {
                Object::Bool(result != 0)
            } else {
                Object::Int(result)
            });
        }
        if operator == Binary::Divide && float::exactly(a).and(float::exactly(b)).is_some() {
            return on_floats(operator, left, right);
        }
    }
    if !left.is_number() || !right.is_number() {
        return on_sequences(operator, left, right);
    }
    if matches!(left, Object::Float(_)) || matches!(right, Object::Float(_)) {
        return on_floats(operator, left, right);
    }
    let (a, b) = left
        .to_big_integer()
        .zip(right.to_big_integer())
        .ok_or_else(|| mismatch(operator, left, right))?;
    integer::big(operator, a, b)
}

fn on_floats(operator: Binary, left: &Object, right: &Object) -> Evaluated<'static> {
    // Converted only on demand, because a wrong type is reported before an overflow.
    let (a, b) = (|| float::from_number(left), || float::from_number(right));
    Ok(Object::Float(match operator {
        Binary::Divide | Binary::FloorDivide | Binary::Modulo if !right.is_true() => {
            return Err(EvalError::division_by_zero());
        }
        Binary::Add => a()? + b()?,
        Binary::Subtract => a()? - b()?,
        Binary::Multiply => a()? * b()?,
        Binary::Divide => a()? / b()?,
        Binary::FloorDivide => float::floor_divide(a()?, b()?),
        Binary::Modulo => float::modulo(a()?, b()?),
        Binary::Power => float::power(a()?, b()?)?,
        _ => return Err(mismatch(operator, left, right)),
    }))
}

fn on_sequences<'v>(operator: Binary, left: &Object<'v>, right: &Object<'v>) -> Evaluated<'v> {
    match (operator, left, right) {
        (Binary::Add, Object::Text(a), Object::Text(b)) => {
            if a.len() + b.len() > MAX_ITEMS {
                return Err(EvalError::too_many_items());
            }
            Ok(Object::text([&**a, &**b].concat()))
        }
        (_, Object::Collection(Set, _), Object::Collection(Set, _)) => {
            Err(EvalError::unsupported("arithmetic on sets"))
        }
        (Binary::Add, Object::Collection(kind, a), Object::Collection(other_kind, b))
            if kind == other_kind =>
        {
            Object::collection(*kind, [&**a, &**b].concat())
        }
        (Binary::Multiply, Object::Text(text), count)
        | (Binary::Multiply, count, Object::Text(text)) => {
            Ok(Object::text(text.repeat(repetitions(count, text.len())?)))
        }
        (Binary::Multiply, sequence @ Object::Collection(kind @ (Tuple | List), items), count)
        | (Binary::Multiply, count, sequence @ Object::Collection(kind @ (Tuple | List), items)) => {
            let length = items.len() * repetitions(count, sequence.size())?;
            Object::collection(*kind, items.iter().cycle().take(length).cloned().collect())
        }
        (Binary::Modulo, Object::Text(_), _) => {
            Err(EvalError::unsupported("formatting text with `%`"))
        }
        _ => Err(mismatch(operator, left, right)),
    }
}

/// How often to repeat a sequence of `size`, checked before anything is allocated.
fn repetitions(count: &Object, size: usize) -> Result<usize, EvalError> {
    let count = match count.as_small_integer() {
        Some(count) => usize::try_from(count.max(0)).unwrap_or(usize::MAX),
        None if matches!(count, Object::Big(_)) => return Err(EvalError::too_many_items()),
        None => return Err(count.is_not("an int to repeat a sequence by")),
    };
    if size.saturating_mul(count) > MAX_ITEMS {
        return Err(EvalError::too_many_items());
    }
    Ok(count)
}

fn mismatch(operator: Binary, left: &Object, right: &Object) -> EvalError {
    let (symbol, left, right) = (operator.symbol(), left.type_name(), right.type_name());
    EvalError::Type(format!("`{symbol}` does not apply to {left} and {right}"))
}
