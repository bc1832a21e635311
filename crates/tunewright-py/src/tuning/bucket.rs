//! Classes of a key's values that share one tuning.

use pyo3::prelude::*;

use crate::dispatch::DIVISIBILITY;
use crate::error::value_error;

/// Ranges of integers, each up to and including its edge.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Buckets {
    /// `None` for the powers of two.
    edges: Option<Vec<i128>>,
}

#[pymethods]
impl Buckets {
    #[new]
    fn new(edges: Option<Vec<i128>>) -> PyResult<Self> {
        match &edges {
            Some(edges) if edges.is_empty() || !edges.is_sorted_by(|a, b| a < b) => {
                Err(value_error("its edges must be one or more rising numbers"))
            }
            _ => Ok(Self { edges }),
        }
    }

    #[getter]
    fn is_pow2(&self) -> bool {
        self.edges.is_none()
    }

    fn name_of(&self, value: i128) -> String {
        let Some(edges) = &self.edges else {
            return match value {
                1.. => format!("up to {}", value.unsigned_abs().next_power_of_two()),
                _ => "up to 0".to_owned(),
            };
        };
        match edges.get(edges.partition_point(|edge| *edge < value)) {
            Some(edge) => format!("up to {edge}"),
            None => format!("above {}", edges[edges.len() - 1]),
        }
    }
}

/// What Triton compiles another kernel for. The numbers are words, so that keys are not taken to be
/// near each other by them.
#[pyfunction]
pub fn alignment_of(value: i128) -> &'static str {
    let is_aligned = value % i128::from(DIVISIBILITY) == 0;
    match (value, i32::try_from(value).is_ok(), is_aligned) {
        (1, ..) => "one",
        (_, true, true) => "aligned",
        (_, true, false) => "unaligned",
        (_, false, true) => "wide and aligned",
        (_, false, false) => "wide and unaligned",
    }
}
