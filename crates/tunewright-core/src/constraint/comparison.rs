//! Python's equality, order and membership.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};

use super::limits::MAX_ITEMS;
use super::object::{Collection, Evaluated, Object};
use super::syntax::Comparator;
use super::{EvalError, float};

#[inline]
pub fn compare(operator: Comparator, left: &Object, right: &Object) -> Result<bool, EvalError> {
    let order = || match (left, right) {
        (Object::Int(a), Object::Int(b)) => Ok(Some(a.cmp(b))),
        _ => order(left, right),
    };
    Ok(match operator {
        Comparator::Equal => equal(left, right),
        Comparator::NotEqual => !equal(left, right),
        Comparator::Less => order()?.is_some_and(Ordering::is_lt),
        Comparator::LessOrEqual => order()?.is_some_and(Ordering::is_le),
        Comparator::Greater => order()?.is_some_and(Ordering::is_gt),
        Comparator::GreaterOrEqual => order()?.is_some_and(Ordering::is_ge),
        Comparator::In => contains(right, left)?,
        Comparator::NotIn => !contains(right, left)?,
    })
}

pub fn equal(left: &Object, right: &Object) -> bool {
    match (left, right) {
        (Object::Int(a), Object::Int(b)) => a == b,
        (Object::None, Object::None) => true,
        (Object::Text(a), Object::Text(b)) => **a == **b,
        (Object::Range(a), Object::Range(b)) => a == b,
        (Object::Collection(kind, a), Object::Collection(other_kind, b)) => {
            kind == other_kind
                && a.len() == b.len()
                && match kind {
                    Collection::Set => is_subset(a, b),
                    _ => a.iter().zip(b.iter()).all(|(a, b)| equal(a, b)),
                }
        }
        _ => {
            left.is_number()
                && right.is_number()
                && order_numbers(left, right) == Some(Ordering::Equal)
        }
    }
}

/// `None` where neither comes first and they are not equal: NaN, and sets that only overlap.
fn order(left: &Object, right: &Object) -> Result<Option<Ordering>, EvalError> {
    match (left, right) {
        _ if left.is_number() && right.is_number() => Ok(order_numbers(left, right)),
        (Object::Text(a), Object::Text(b)) => Ok(Some(str::cmp(a, b))),
        (Object::Collection(Collection::Set, a), Object::Collection(Collection::Set, b)) => {
            Ok((is_subset(a, b) || is_subset(b, a)).then(|| a.len().cmp(&b.len())))
        }
        (Object::Collection(kind, a), Object::Collection(other_kind, b)) if kind == other_kind => {
            match a.iter().zip(b.iter()).find(|(a, b)| !equal(a, b)) {
                Some((a, b)) => order(a, b),
                None => Ok(Some(a.len().cmp(&b.len()))),
            }
        }
        _ => Err(EvalError::Type(format!(
            "{} and {} have no order",
            left.type_name(),
            right.type_name()
        ))),
    }
}

fn order_numbers(left: &Object, right: &Object) -> Option<Ordering> {
    match (left, right) {
        (Object::Float(a), Object::Float(b)) => a.partial_cmp(b),
        (Object::Float(a), _) => order_integer_and_float(right, *a).map(Ordering::reverse),
        (_, Object::Float(b)) => order_integer_and_float(left, *b),
        (Object::Big(a), Object::Big(b)) => Some(a.cmp(b)),
        (Object::Big(_), _) | (_, Object::Big(_)) => {
            Some(left.to_big_integer()?.cmp(&right.to_big_integer()?))
        }
        _ => Some(left.as_small_integer()?.cmp(&right.as_small_integer()?)),
    }
}

/// Exact, where converting a large integer to a float would round it.
fn order_integer_and_float(integer: &Object, float: f64) -> Option<Ordering> {
    if let Some(exact) = integer.as_small_integer().and_then(float::exactly) {
        return exact.partial_cmp(&float);
    }
    // A float with a fraction is far smaller than this integer, so truncating it does no harm.
    match BigInt::from_f64(float) {
        Some(whole) => Some(integer.to_big_integer()?.cmp(&whole)),
        None => 0.0.partial_cmp(&float),
    }
}

fn contains(container: &Object, item: &Object) -> Result<bool, EvalError> {
    match (container, item) {
        (Object::Text(text), Object::Text(part)) => Ok(text.contains(&**part)),
        (Object::Text(_), _) => Err(item.is_not("a str to look for in a str")),
        (Object::Range(range), Object::Float(value)) => {
            Ok(value.fract() == 0.0 && value.to_i64().is_some_and(|whole| range.contains(whole)))
        }
        (Object::Range(range), _) => Ok(item
            .as_small_integer()
            .is_some_and(|whole| range.contains(whole))),
        // Python looks for a set in a set as if it were frozen.
        (Object::Collection(Collection::Set, _), Object::Collection(Collection::Set, _)) => {
            Ok(false)
        }
        (Object::Collection(kind, items), _) => {
            if *kind == Collection::Set {
                item.require_hashable()?;
            }
            Ok(items.iter().any(|candidate| equal(candidate, item)))
        }
        _ => Err(container.is_not("a sequence after `in`")),
    }
}

fn is_subset(part: &[Object], whole: &[Object]) -> bool {
    part.iter()
        .all(|item| whole.iter().any(|candidate| equal(candidate, item)))
}

impl<'v> Object<'v> {
    pub fn collection(kind: Collection, mut items: Vec<Self>) -> Evaluated<'v> {
        if items.iter().map(|item| 1 + item.size()).sum::<usize>() > MAX_ITEMS {
            return Err(EvalError::too_many_items());
        }
        if kind == Collection::Set {
            for item in std::mem::take(&mut items) {
                item.require_hashable()?;
                if !items.iter().any(|kept| equal(kept, &item)) {
                    items.push(item);
                }
            }
        }
        Ok(Self::Collection(kind, items.into()))
    }
}
