//! The Python values that an expression can have.

use std::ops::Deref;
use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::EvalError;
use super::limits::{MAX_INTEGER_BITS, MAX_ITEMS};
use super::range::Range;
use crate::Value;

pub type Evaluated<'v> = Result<Object<'v>, EvalError>;

#[derive(Clone, Debug)]
pub enum Object<'v> {
    None,
    Bool(bool),
    Int(i64),
    /// Only for what does not fit `Int`.
    Big(Arc<BigInt>),
    Float(f64),
    Text(Text<'v>),
    Collection(Collection, Arc<[Self]>),
    Range(Range),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collection {
    Tuple,
    List,
    Set,
}

/// Text that is cloned without allocating.
#[derive(Clone, Debug)]
pub enum Text<'v> {
    Borrowed(&'v str),
    Shared(Arc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'v> From<&'v Value> for Object<'v> {
    #[inline]
    fn from(value: &'v Value) -> Self {
        match value {
            Value::None => Self::None,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Float(value) => Self::Float(*value),
            Value::Text(value) => Self::Text(Text::Borrowed(value)),
        }
    }
}

impl<'v> Object<'v> {
    pub fn text(text: String) -> Self {
        Self::Text(Text::Shared(text.into()))
    }

    pub fn integer(value: BigInt) -> Evaluated<'v> {
        match value.to_i64() {
            Some(small) => Ok(Self::Int(small)),
            None if value.bits() > MAX_INTEGER_BITS => Err(EvalError::too_many_bits()),
            None => Ok(Self::Big(Arc::new(value))),
        }
    }

    /// What the contents count towards [`MAX_ITEMS`].
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Big(value) => value.iter_u64_digits().len(),
            Self::Collection(_, items) => items.iter().map(|item| 1 + item.size()).sum(),
            _ => 0,
        }
    }

    pub fn require_hashable(&self) -> Result<(), EvalError> {
        match self {
            Self::Collection(Collection::Tuple, items) => {
                items.iter().try_for_each(Self::require_hashable)
            }
            Self::Collection(..) => Err(EvalError::Type(format!(
                "a set cannot hold a {}",
                self.type_name()
            ))),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(value) => *value,
            Self::Int(value) => *value != 0,
            Self::Big(_) => true,
            Self::Float(value) => *value != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::Collection(_, items) => !items.is_empty(),
            Self::Range(range) => range.length() != 0,
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(
            self,
            Self::Bool(_) | Self::Int(_) | Self::Big(_) | Self::Float(_)
        )
    }

    #[inline]
    pub fn as_small_integer(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            Self::Bool(value) => Some(i64::from(*value)),
            _ => None,
        }
    }

    pub fn to_big_integer(&self) -> Option<BigInt> {
        match self {
            Self::Big(value) => Some(BigInt::clone(value)),
            _ => self.as_small_integer().map(BigInt::from),
        }
    }

    /// What a Python `for` loop would visit.
    pub fn items(&self) -> Result<Arc<[Self]>, EvalError> {
        match self {
            Self::Collection(_, items) => Ok(Arc::clone(items)),
            Self::Text(text) if text.len() <= MAX_ITEMS => Ok(text
                .chars()
                .map(|letter| Self::text(letter.into()))
                .collect()),
            Self::Range(range) if range.length() <= MAX_ITEMS as u64 => {
                Ok(range.numbers().map(Self::Int).collect())
            }
            Self::Text(_) | Self::Range(_) => Err(EvalError::too_many_items()),
            _ => Err(self.is_not("a sequence")),
        }
    }

    #[cold]
    pub fn is_not(&self, expected: &str) -> EvalError {
        EvalError::Type(format!("expected {expected}, found {}", self.type_name()))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::Big(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) => "str",
            Self::Collection(Collection::Tuple, _) => "tuple",
            Self::Collection(Collection::List, _) => "list",
            Self::Collection(Collection::Set, _) => "set",
            Self::Range(_) => "range",
        }
    }
}
