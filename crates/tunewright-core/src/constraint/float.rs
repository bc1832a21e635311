//! Python's arithmetic on floats, and conversions between floats and integers.

use num_bigint::BigInt;
use num_rational::Ratio;
use num_traits::{FromPrimitive, ToPrimitive};

use super::EvalError;
use super::object::{Evaluated, Object};

/// The float that equals `value`, for the integers that are small enough to be sure of one.
#[inline]
pub fn exactly(value: i64) -> Option<f64> {
    (value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then_some(value as f64)
}

pub fn from_number(number: &Object) -> Result<f64, EvalError> {
    match number {
        Object::Float(value) => Ok(*value),
        Object::Big(value) => from_big(value),
        _ => number
            .as_small_integer()
            .map(|value| value as f64)
            .ok_or_else(|| number.is_not("a number")),
    }
}

pub fn from_big(value: &BigInt) -> Result<f64, EvalError> {
    in_range(value.to_f64())
}

/// Python's `int(value)`.
pub fn truncate(value: f64) -> Evaluated<'static> {
    if let Some(small) = value.to_i64() {
        return Ok(Object::Int(small));
    }
    let big = BigInt::from_f64(value)
        .ok_or_else(|| EvalError::arithmetic("infinity and NaN have no integer value"))?;
    Object::integer(big)
}

/// Rounds once, ties to even; converting each side first would round three times.
/// The denominator is not zero.
pub fn nearest_to_ratio(numerator: BigInt, denominator: BigInt) -> Result<f64, EvalError> {
    in_range(Ratio::new_raw(numerator, denominator).to_f64())
}

fn in_range(rounded: Option<f64>) -> Result<f64, EvalError> {
    rounded
        .filter(|value| value.is_finite())
        .ok_or_else(overflow)
}

/// The remainder has the sign of the divisor, which is not zero.
pub fn modulo(dividend: f64, divisor: f64) -> f64 {
    let remainder = dividend % divisor;
    if remainder == 0.0 {
        0.0_f64.copysign(divisor)
    } else if (remainder < 0.0) == (divisor < 0.0) {
        remainder
    } else {
        remainder + divisor
    }
}

/// Agrees with [`modulo`], where flooring `dividend / divisor` would not: `1 // 0.1` is 9.
pub fn floor_divide(dividend: f64, divisor: f64) -> f64 {
    let remainder = dividend % divisor;
    let rounded_up = remainder != 0.0 && (remainder < 0.0) != (divisor < 0.0);
    let nearly_whole = (dividend - remainder) / divisor - f64::from(rounded_up);
    if nearly_whole == 0.0 {
        return 0.0_f64.copysign(dividend / divisor);
    }
    let below = nearly_whole.floor();
    below + f64::from(nearly_whole - below > 0.5)
}

pub fn power(base: f64, exponent: f64) -> Result<f64, EvalError> {
    let result = base.powf(exponent);
    if result.is_finite() || !base.is_finite() || !exponent.is_finite() {
        Ok(result)
    } else if base == 0.0 {
        Err(EvalError::division_by_zero())
    } else if result.is_nan() {
        Err(EvalError::unsupported(
            "a fractional power of a negative number",
        ))
    } else {
        Err(overflow())
    }
}

fn overflow() -> EvalError {
    EvalError::arithmetic("a number is too large for a float")
}
