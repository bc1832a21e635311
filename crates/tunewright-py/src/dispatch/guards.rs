//! Cheap checks that the Python state which something was worked out from is still as it was.
//! They hold what they saw, so an address that is the same is the same object.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pyo3::{PyTraverseError, PyVisit, ffi};

use crate::cell::visit_all;

/// One dict's entry, or its absence.
pub struct DictEntry {
    dict: Py<PyDict>,
    name: Py<PyAny>,
    seen: Option<Py<PyAny>>,
    /// Where it stood in the dict. Looking there first saves hashing the name.
    position: isize,
}

/// All of a small dict.
struct Whole {
    dict: Py<PyDict>,
    seen: Vec<[Py<PyAny>; 2]>,
}

#[derive(Default)]
pub struct Guards {
    entries: Vec<DictEntry>,
    wholes: Vec<Whole>,
    lists: Vec<(Py<PyList>, usize)>,
    dicts: Vec<(Py<PyDict>, usize)>,
    /// Objects that can change in place, each with a copy of how it was.
    values: Vec<[Py<PyAny>; 2]>,
}

impl Guards {
    /// `watched` is a `tunewright._triton.routing.Watched`.
    pub fn of(watched: &Bound<PyAny>) -> PyResult<Self> {
        let mut guards = Self {
            values: watched.getattr("values")?.extract()?,
            ..Self::default()
        };
        for entry in watched.getattr("entries")?.try_iter()? {
            let (dict, name) = entry?.extract()?;
            guards.entries.push(DictEntry::new(dict, name)?);
        }
        for dict in watched.getattr("wholes")?.try_iter()? {
            guards.watch_whole(dict?.cast_into()?);
        }
        for container in watched.getattr("sizes")?.try_iter()? {
            let container = container?;
            match (container.len()?, container.cast::<PyList>()) {
                (size, Ok(list)) => guards.lists.push((list.clone().unbind(), size)),
                (size, Err(_)) => guards.dicts.push((container.extract()?, size)),
            }
        }
        Ok(guards)
    }

    pub fn watch_whole(&mut self, dict: Bound<PyDict>) {
        let seen = dict
            .iter()
            .map(|(name, value)| [name.unbind(), value.unbind()])
            .collect();
        self.wholes.push(Whole {
            dict: dict.unbind(),
            seen,
        });
    }

    #[inline]
    pub fn hold(&self, py: Python) -> bool {
        // SAFETY: the GIL is held, and the object is a live list.
        let length = |list: &Py<PyList>| unsafe { ffi::Py_SIZE(list.as_ptr()) } as usize;
        self.lists.iter().all(|(list, size)| length(list) == *size)
            && self
                .dicts
                .iter()
                .all(|(dict, size)| dict.bind(py).len() == *size)
            && self.entries.iter().all(|entry| entry.holds(py))
            && self.wholes.iter().all(|whole| whole.holds(py))
            && self
                .values
                .iter()
                .all(|[object, copy]| object.bind(py).eq(copy).unwrap_or(false))
    }

    pub fn traverse(&self, visit: &PyVisit) -> Result<(), PyTraverseError> {
        (self.entries.iter()).try_for_each(|entry| entry.traverse(visit))?;
        let wholes = self.wholes.iter().map(|whole| &whole.dict);
        let dicts = wholes.chain(self.dicts.iter().map(|(dict, _)| dict));
        visit_all(visit, dicts)?;
        visit_all(visit, self.lists.iter().map(|(list, _)| list))?;
        let seen = self.wholes.iter().flat_map(|whole| &whole.seen);
        visit_all(visit, seen.chain(&self.values).flatten())
    }
}

/// The first entry of `dict` at `position` or after it, which is moved past that. Both pointers are
/// borrowed, and null if there is no entry.
#[inline]
fn next_entry(_: Python, dict: &Py<PyDict>, position: &mut isize) -> [*mut ffi::PyObject; 2] {
    let (mut name, mut value) = (std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: the GIL is held and the dict is alive. A position past the end finds nothing.
    unsafe { ffi::PyDict_Next(dict.as_ptr(), position, &mut name, &mut value) };
    [name, value]
}

impl DictEntry {
    pub fn new(dict: Bound<PyDict>, name: Bound<PyAny>) -> PyResult<Self> {
        let (py, last) = (dict.py(), dict.len() as isize - 1);
        let mut entry = Self {
            seen: dict.get_item(&name)?.map(Bound::unbind),
            dict: dict.unbind(),
            name: name.clone().unbind(),
            position: 0,
        };
        let Some(seen) = entry.seen.as_ref().map(Py::as_ptr) else {
            return Ok(entry);
        };
        // An entry that was just added is the last.
        for mut next in [last, 0] {
            loop {
                let position = next;
                let [found, value] = next_entry(py, &entry.dict, &mut next);
                // SAFETY: it is null or a live object, and no code has run since it was read.
                let Some(found) = (unsafe { Bound::from_borrowed_ptr_or_opt(py, found) }) else {
                    break;
                };
                if value == seen && found.eq(&name)? {
                    (entry.name, entry.position) = (found.unbind(), position);
                    return Ok(entry);
                }
            }
        }
        Ok(entry)
    }

    pub fn is_of(&self, value: Option<&Bound<PyAny>>) -> bool {
        self.seen.as_ref().map(Py::as_ptr) == value.map(Bound::as_ptr)
    }

    #[inline]
    pub fn holds(&self, py: Python) -> bool {
        let seen = self.seen.as_ref().map_or(std::ptr::null_mut(), Py::as_ptr);
        next_entry(py, &self.dict, &mut { self.position }) == [self.name.as_ptr(), seen]
            // SAFETY: the GIL is held and both objects are alive. The result is only compared.
            || seen == unsafe { ffi::PyDict_GetItem(self.dict.as_ptr(), self.name.as_ptr()) }
    }

    pub fn traverse(&self, visit: &PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.dict)?;
        visit.call(&self.name)?;
        visit.call(&self.seen)
    }
}

impl Whole {
    #[inline]
    fn holds(&self, py: Python) -> bool {
        let mut position = 0;
        let is_next = |seen: &[Py<PyAny>; 2]| {
            next_entry(py, &self.dict, &mut position) == seen.each_ref().map(Py::as_ptr)
        };
        self.dict.bind(py).len() == self.seen.len() && self.seen.iter().all(is_next)
    }
}
