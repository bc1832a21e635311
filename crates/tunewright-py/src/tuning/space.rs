//! Spaces, as Python builds and reads them.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};
use tunewright_core::constraint::Constraint;
use tunewright_core::space::{Parameter, describe};
use tunewright_core::{Config, Path, PlanId, Value};

use crate::error::value_error;

/// `object` is `None`, a bool, an int, a finite float or a str.
fn value_of(object: &Bound<PyAny>) -> PyResult<Value> {
    if object.is_none() {
        return Ok(Value::None);
    }
    if let Ok(flag) = object.cast::<PyBool>() {
        return Ok(Value::Bool(flag.is_true()));
    }
    let number = object
        .extract()
        .map(Value::Int)
        .or_else(|_| object.extract().map(Value::Float));
    number.or_else(|_| object.extract().map(Value::Text))
}

fn config_of(row: &Bound<PyDict>) -> PyResult<Config> {
    row.iter()
        .map(|(name, value)| Ok((name.extract()?, value_of(&value)?)))
        .collect()
}

#[pyclass(name = "Space", frozen, module = "tunewright._native")]
pub struct PySpace(pub tunewright_core::Space);

#[pymethods]
impl PySpace {
    /// Every combination of the values that keeps the constraints.
    #[staticmethod]
    fn grid(
        parameters: Vec<(String, Vec<Bound<PyAny>>)>,
        constraints: Vec<String>,
    ) -> PyResult<Self> {
        let parameter = |(name, values): (String, Vec<Bound<PyAny>>)| {
            let values = values.iter().map(value_of).collect::<PyResult<_>>()?;
            Ok(Parameter { name, values })
        };
        let parameters = parameters
            .into_iter()
            .map(parameter)
            .collect::<PyResult<_>>()?;
        tunewright_core::Space::grid(parameters, &constraints)
            .map(Self)
            .map_err(value_error)
    }

    /// A choice among `rows`, which must all differ.
    #[staticmethod]
    fn listed(rows: Vec<Bound<PyDict>>) -> PyResult<Self> {
        let plan = |row| config_of(row).map(|config| (PlanId::Name(describe(&config)), config));
        let plans = rows.iter().map(plan).collect::<PyResult<_>>()?;
        tunewright_core::Space::list("configs", plans)
            .map(Self)
            .map_err(value_error)
    }

    /// The position of each value in every design, unless there are more designs than `limit`.
    fn paths(&self, limit: usize) -> Option<Vec<Path>> {
        self.0.count_up_to(limit).map(|_| self.0.paths().collect())
    }
}

/// For each of `rows`, whether it keeps every constraint. A name that a row lacks is `None` there.
#[pyfunction]
pub fn satisfy(rows: Vec<Bound<PyDict>>, constraints: Vec<String>) -> PyResult<Vec<bool>> {
    let rows = rows.iter().map(config_of).collect::<PyResult<Vec<_>>>()?;
    let mut names: Vec<&str> = rows
        .iter()
        .flat_map(Config::keys)
        .map(String::as_str)
        .collect();
    names.sort_unstable();
    names.dedup();
    let mut kept = vec![true; rows.len()];
    for text in &constraints {
        let refused =
            |error: &dyn std::fmt::Display| value_error(format!("constraint `{text}`: {error}"));
        let constraint = Constraint::parse(text, &names).map_err(|error| refused(&error))?;
        let mut last_error = None;
        for (row, kept) in rows.iter().zip(&mut kept) {
            let holds =
                constraint.holds(|position| row.get(names[position]).unwrap_or(&Value::None));
            *kept &= matches!(holds, Ok(true));
            last_error = holds.err().or(last_error);
        }
        if !kept.contains(&true) {
            return Err(
                last_error.map_or_else(|| refused(&"no config keeps it"), |error| refused(&error))
            );
        }
    }
    Ok(kept)
}
