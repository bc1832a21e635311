//! Cheap checks that the Python state which something was worked out from is still as it was.
//! They hold what they saw, so an address that is the same is the same object.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pyo3::{PyTraverseError, PyVisit, ffi};

/// One dict's entry, or its absence.
struct Entry {
    dict: Py<PyDict>,
    name: Py<PyAny>,
    seen: Option<Py<PyAny>>,
}

/// All of a small dict.
struct Whole {
    dict: Py<PyDict>,
    seen: Vec<[Py<PyAny>; 2]>,
}

#[derive(Default)]
pub struct Guards {
    entries: Vec<Entry>,
    wholes: Vec<Whole>,
    lists: Vec<(Py<PyList>, usize)>,
    dicts: Vec<(Py<PyDict>, usize)>,
    /// Objects that can change in place, each with a copy of how it was.
    values: Vec<[Py<PyAny>; 2]>,
}

impl Guards {
    pub fn watch_entry(&mut self, dict: Bound<PyDict>, name: Bound<PyAny>) -> PyResult<()> {
        let seen = dict.get_item(&name)?.map(Bound::unbind);
        self.entries.push(Entry {
            dict: dict.unbind(),
            name: name.unbind(),
            seen,
        });
        Ok(())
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

    /// `container` is a list or a dict.
    pub fn watch_size(&mut self, container: Bound<PyAny>) -> PyResult<()> {
        let size = container.len()?;
        match container.cast::<PyList>() {
            Ok(list) => self.lists.push((list.clone().unbind(), size)),
            Err(_) => self
                .dicts
                .push((container.cast_into::<PyDict>()?.unbind(), size)),
        }
        Ok(())
    }

    pub fn watch_value(&mut self, object: Py<PyAny>, copy: Py<PyAny>) {
        self.values.push([object, copy]);
    }

    #[inline]
    pub fn hold(&self, py: Python) -> bool {
        self.lists
            .iter()
            .all(|(list, size)| list.bind(py).len() == *size)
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
        for Entry { dict, name, seen } in &self.entries {
            visit.call(dict)?;
            visit.call(name)?;
            visit.call(seen)?;
        }
        self.wholes
            .iter()
            .try_for_each(|whole| visit.call(&whole.dict))?;
        self.lists
            .iter()
            .try_for_each(|(list, _)| visit.call(list))?;
        self.dicts
            .iter()
            .try_for_each(|(dict, _)| visit.call(dict))?;
        let pairs = self
            .wholes
            .iter()
            .flat_map(|whole| &whole.seen)
            .chain(&self.values);
        pairs.flatten().try_for_each(|object| visit.call(object))
    }
}

impl Entry {
    #[inline]
    fn holds(&self, _: Python) -> bool {
        // SAFETY: the GIL is held and both objects are alive. The result is only compared.
        let now = unsafe { ffi::PyDict_GetItem(self.dict.as_ptr(), self.name.as_ptr()) };
        now == self.seen.as_ref().map_or(std::ptr::null_mut(), Py::as_ptr)
    }
}

impl Whole {
    #[inline]
    fn holds(&self, py: Python) -> bool {
        let (mut position, mut name, mut value) = (0, std::ptr::null_mut(), std::ptr::null_mut());
        let mut is_next = |seen: &[Py<PyAny>; 2]| {
            // SAFETY: the GIL is held, the dict is alive, and the results are only compared.
            let found = unsafe {
                ffi::PyDict_Next(self.dict.as_ptr(), &mut position, &mut name, &mut value)
            };
            found != 0 && [name, value] == [seen[0].as_ptr(), seen[1].as_ptr()]
        };
        self.dict.bind(py).len() == self.seen.len() && self.seen.iter().all(&mut is_next)
    }
}
