//! Where a rejection could be the user's call, the settings that would admit the candidate.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::OutputArray;
use crate::numerics::{Comparison, Tolerances};

/// An error beyond this share of an output's size is no matter of tolerance.
const MAX_RTOL: f64 = 0.2;

/// Settings under which a rejected candidate would pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remedy {
    /// Arguments to leave out of the comparison.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ignore: BTreeSet<String>,
    /// Arguments in which the kernel relies on the caller's zeros.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reset_to_zero: BTreeSet<String>,
    /// The relative tolerance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rtol: Option<f64>,
    /// The absolute tolerance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub atol: Option<f64>,
}

// Its tolerances are never NaN.
impl Eq for Remedy {}

impl Remedy {
    /// Adds what admits an `array` that was rejected, and says whether anything short of a bug
    /// could explain it. `names` are the arguments that it is passed as.
    ///
    /// `is_accumulated`: the candidate adds to zeros of the caller's that the baseline overwrites.
    /// `is_beside_right_outputs`: it may be a workspace, since the kernel has others that agree.
    pub fn add(
        &mut self,
        (names, array, found): (&[String], &OutputArray, &Comparison),
        is_accumulated: bool,
        is_beside_right_outputs: bool,
    ) -> bool {
        let is_padding = array.is_partly_written() && found.beyond <= found.skipped + found.extra;
        let scale = array.baseline.scale();
        // Rounded integers are results, and so is what misses an update in place.
        let is_result = array.usage.quantized && array.element.float.is_none()
            || (array.poison.is_none() && found.extra == 0 && found.beyond <= found.skipped);
        if is_accumulated || (found.over_zeros > 0 && found.beyond == 0) {
            self.reset_to_zero.extend(names.iter().cloned());
        } else if array.element.float.is_some() && found.largest <= MAX_RTOL * scale {
            self.rtol.get_or_insert(0.0);
        } else if is_padding || (is_beside_right_outputs && !is_result) {
            self.ignore.extend(names.iter().cloned());
        } else {
            return false;
        }
        true
    }

    /// Widens the tolerance, if one is needed, to cover `errors`. A tolerance holds for every
    /// output, so those are each one's largest error and its scale.
    pub fn cover(&mut self, errors: &[(f64, f64)], given: Tolerances) {
        if self.rtol.take().is_none() {
            return;
        }
        let errors = errors
            .iter()
            .copied()
            .filter(|(error, scale)| error.is_normal() && *scale > 0.0);
        match given.atol {
            Some(_) => {
                self.atol = errors
                    .map(|(error, _)| error)
                    .reduce(f64::max)
                    .map(round_up)
            }
            None => self.rtol = errors.map(|(e, s)| e / s).reduce(f64::max).map(round_up),
        }
    }
}

/// A number of one digit, with room for another input's errors.
fn round_up(value: f64) -> f64 {
    format!("{:.0e}", 2.0 * value).parse().unwrap_or(value)
}
