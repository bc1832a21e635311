//! Python's arithmetic on floats, and conversions between floats and integers.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, One, Signed, ToPrimitive};

use super::EvalError;
use super::object::{Evaluated, Object};

/// The bits of a float after its leading one.
const FRACTION_BITS: i64 = f64::MANTISSA_DIGITS as i64 - 1;
/// The largest power of two that is a float, which is also the bias of the exponent field.
const MAX_EXPONENT: i64 = f64::MAX_EXP as i64 - 1;
/// The smallest power of two that is a float.
const MIN_EXPONENT: i64 = 1 - MAX_EXPONENT - FRACTION_BITS;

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
    nearest_to_ratio(value, &BigInt::one())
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
pub fn nearest_to_ratio(numerator: &BigInt, denominator: &BigInt) -> Result<f64, EvalError> {
    let in_units_of = |exponent: i64| {
        (
            numerator.abs() << (-exponent).max(0),
            denominator.abs() << exponent.max(0),
        )
    };
    let estimate = numerator.bits() as i64 - denominator.bits() as i64;
    let (top, bottom) = in_units_of(estimate);
    let leading_place = estimate - i64::from(top < bottom);
    let last_place = (leading_place - FRACTION_BITS).clamp(MIN_EXPONENT, MAX_EXPONENT);

    let (top, bottom) = in_units_of(last_place);
    let (mut units, remainder) = top.div_rem(&bottom);
    let twice_remainder = remainder << 1_u8;
    if twice_remainder > bottom || (twice_remainder == bottom && units.is_odd()) {
        units += 1;
    }
    let magnitude = units.to_f64().unwrap_or(f64::INFINITY) * power_of_two(last_place);
    if magnitude.is_infinite() {
        return Err(overflow());
    }
    Ok(if numerator.is_negative() == denominator.is_negative() {
        magnitude
    } else {
        -magnitude
    })
}

fn power_of_two(exponent: i64) -> f64 {
    let is_normal = exponent > -MAX_EXPONENT;
    f64::from_bits(if is_normal {
        ((exponent + MAX_EXPONENT) as u64) << FRACTION_BITS
    } else {
        1 << (exponent - MIN_EXPONENT)
    })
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
