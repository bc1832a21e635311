//! Python's arithmetic on integers.

use num_bigint::BigInt;
use num_integer::{Integer, div_floor, mod_floor};
use num_traits::{Signed, ToPrimitive, Zero};

use super::limits::MAX_INTEGER_BITS;
use super::object::{Evaluated, Object};
use super::syntax::Binary;
use super::{EvalError, float};

/// The result if it is an integer that 64 bits can give. All else, errors too, is left to [`big`].
#[inline]
pub fn small(operator: Binary, left: i64, right: i64) -> Option<i64> {
    match operator {
        Binary::Add => left.checked_add(right),
        Binary::Subtract => left.checked_sub(right),
        Binary::Multiply => left.checked_mul(right),
        Binary::Divide => None,
        Binary::FloorDivide => left.checked_rem(right).map(|_| div_floor(left, right)),
        Binary::Modulo => left.checked_rem(right).map(|_| mod_floor(left, right)),
        Binary::Power => left.checked_pow(right.try_into().ok()?),
        Binary::ShiftLeft => left
            .checked_shl(right.try_into().ok()?)
            .filter(|shifted| shifted >> right == left),
        Binary::ShiftRight => left.checked_shr(right.try_into().ok()?),
        Binary::BitAnd => Some(left & right),
        Binary::BitOr => Some(left | right),
        Binary::BitXor => Some(left ^ right),
    }
}

pub fn big(operator: Binary, left: BigInt, right: BigInt) -> Evaluated<'static> {
    Object::integer(match operator {
        Binary::Divide | Binary::FloorDivide | Binary::Modulo if right.is_zero() => {
            return Err(EvalError::division_by_zero());
        }
        Binary::ShiftLeft | Binary::ShiftRight if right.is_negative() => {
            return Err(EvalError::arithmetic("a shift count must not be negative"));
        }
        Binary::Power if right.is_negative() => {
            return float::power(float::from_big(&left)?, float::from_big(&right)?)
                .map(Object::Float);
        }
        Binary::Divide => return float::nearest_to_ratio(left, right).map(Object::Float),
        Binary::Add => left + right,
        Binary::Subtract => left - right,
        Binary::Multiply => left * right,
        Binary::FloorDivide => left.div_floor(&right),
        Binary::Modulo => left.mod_floor(&right),
        Binary::Power => power(&left, &right)?,
        Binary::ShiftLeft => left << capped(&right),
        Binary::ShiftRight => left >> capped(&right),
        Binary::BitAnd => left & right,
        Binary::BitOr => left | right,
        Binary::BitXor => left ^ right,
    })
}

/// Past the limit on bits, a larger shift or exponent changes neither a result nor its refusal.
fn capped(count: &BigInt) -> u64 {
    count.to_u64().unwrap_or(u64::MAX).min(MAX_INTEGER_BITS)
}

fn power(base: &BigInt, exponent: &BigInt) -> Result<BigInt, EvalError> {
    if base.bits() <= 1 && !exponent.is_zero() {
        // For -1, 0 and 1 only the parity of the exponent matters.
        return Ok(if exponent.is_even() {
            base.abs()
        } else {
            base.clone()
        });
    }
    let exponent = capped(exponent);
    if base.bits().saturating_sub(1) * exponent >= MAX_INTEGER_BITS {
        return Err(EvalError::too_many_bits());
    }
    Ok(base.pow(exponent as u32))
}
