//! What a call came to, kept so that the next one like it needs a single look-up.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::guards::DictEntry;
use super::plan::LaunchPlan;
use super::variant::Variant;

#[pyclass(frozen, module = "tunewright._native")]
pub struct Shortcut {
    pub plan: Py<LaunchPlan>,
    /// `None` if the config has a hook, which may change the classes of the call.
    pub variant: Option<Py<Variant>>,
    /// The entry that chose the config. `None` if there is only one config.
    choice: Option<DictEntry>,
}

impl Shortcut {
    /// `None` unless the plan's config is the only one, or follows from what a plain `table` holds
    /// under a key: this value, or none.
    pub fn new(
        table: &Py<PyAny>,
        entry: Option<(&Bound<PyTuple>, Option<&Bound<PyAny>>)>,
        plan: Bound<LaunchPlan>,
        variant: Option<Bound<Variant>>,
    ) -> Option<Self> {
        let choice = match entry {
            None => None,
            Some((key, value)) => {
                let table = table.bind(key.py()).cast_exact::<PyDict>().ok()?.clone();
                let entry = DictEntry::new(table, key.clone().into_any()).ok()?;
                Some(entry.is_of(value).then_some(entry)?)
            }
        };
        Some(Self {
            plan: plan.unbind(),
            variant: variant.map(Bound::unbind),
            choice,
        })
    }

    /// Whether the long way would still end here. `is_only` says if a config is the kernel's only one.
    #[inline]
    pub fn holds(&self, py: Python, is_only: impl FnOnce(&Py<PyAny>) -> bool) -> bool {
        let plan = self.plan.get();
        let is_chosen = match &self.choice {
            Some(entry) => entry.holds(py),
            None => is_only(&plan.config),
        };
        is_chosen && plan.guards.hold(py)
    }
}

#[pymethods]
impl Shortcut {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.plan)?;
        visit.call(&self.variant)?;
        self.choice
            .iter()
            .try_for_each(|entry| entry.traverse(&visit))
    }
}
