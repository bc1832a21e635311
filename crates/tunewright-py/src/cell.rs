//! Mutable state that the GIL guards, for the paths where a lock would cost too much.

use std::cell::RefCell;

use pyo3::{PyTraverseError, Python};

#[derive(Debug, Default)]
pub struct GilCell<T>(RefCell<T>);

// SAFETY: every access needs the GIL, which this module declares that it uses.
unsafe impl<T: Send> Sync for GilCell<T> {}

impl<T> GilCell<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `access` must not run Python code, which dropping a Python object can do too: return what
    /// is to be dropped.
    #[inline]
    pub fn with<R>(&self, _: Python, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.0.borrow_mut())
    }

    /// For the garbage collector, which holds the GIL but gives no token.
    pub fn traverse(
        &self,
        visit: impl FnOnce(&T) -> Result<(), PyTraverseError>,
    ) -> Result<(), PyTraverseError> {
        self.0.try_borrow().map_or(Ok(()), |value| visit(&value))
    }
}
