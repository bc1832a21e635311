//! The types in which an argument reaches a kernel.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};

use super::tensor::Tensor;

/// Triton compiles another kernel for addresses and integers that are multiples of this.
pub const DIVISIBILITY: u64 = 16;

#[derive(Clone, Copy)]
pub enum ArgumentKind {
    Tensor(Tensor),
    Int(i64),
    /// At least 2^63.
    Huge(u64),
    Float(f64),
    Bool(bool),
    None,
    /// Anything else. As a leaf it is a constant that is not passed to the kernel.
    Other,
}

impl ArgumentKind {
    #[inline]
    pub fn of(object: &Bound<PyAny>) -> Self {
        if let Ok(int) = object.cast_exact::<PyInt>() {
            let huge = || object.extract().map_or(Self::Other, Self::Huge);
            small(int).map_or_else(huge, Self::Int)
        } else if let Some(tensor) = Tensor::read(object) {
            Self::Tensor(tensor)
        } else if let Ok(float) = object.cast_exact::<PyFloat>() {
            Self::Float(float.value())
        } else if let Ok(flag) = object.cast_exact::<PyBool>() {
            Self::Bool(flag.is_true())
        } else if object.is_none() {
            Self::None
        } else {
            Self::Other
        }
    }
}

/// `None` if it needs more than 64 bits.
#[inline]
pub fn small(int: &Bound<PyInt>) -> Option<i64> {
    let mut overflow = 0;
    // SAFETY: it is an int, so this cannot fail, and the pointer is to a local.
    let value = unsafe { pyo3::ffi::PyLong_AsLongLongAndOverflow(int.as_ptr(), &mut overflow) };
    (overflow == 0).then_some(value)
}
