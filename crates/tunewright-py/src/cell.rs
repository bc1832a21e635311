//! Mutable state that the GIL guards, for the paths where a lock would cost too much.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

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

/// A Python object that may be replaced, or be absent.
pub struct Slot<T = PyAny>(GilCell<Option<Py<T>>>);

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self(GilCell::new(None))
    }
}

impl<T> Slot<T> {
    #[inline]
    pub fn get<'py>(&self, py: Python<'py>) -> Option<Bound<'py, T>> {
        self.0
            .with(py, |held| Some(held.as_ref()?.bind(py).clone()))
    }

    /// Gives what it held.
    pub fn set(&self, value: &Bound<T>) -> Option<Py<T>> {
        let new = value.clone().unbind();
        self.0.with(value.py(), |held| held.replace(new))
    }

    pub fn take(&self, py: Python) -> Option<Py<T>> {
        self.0.with(py, Option::take)
    }

    pub fn traverse(&self, visit: &PyVisit) -> Result<(), PyTraverseError> {
        self.0.traverse(|held| visit.call(held))
    }
}

/// Shows each of `objects` to the garbage collector.
pub fn visit_all<'a, T: 'a>(
    visit: &PyVisit,
    objects: impl IntoIterator<Item = &'a Py<T>>,
) -> Result<(), PyTraverseError> {
    objects.into_iter().try_for_each(|it| visit.call(it))
}
