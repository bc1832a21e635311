//! How far rounding can move a kernel's outputs. It is measured, by running the baseline with its
//! inputs nudged.
//!
//! An input cannot move by less than a unit in its last place, which for bfloat16 is far more than
//! a kernel that works in float32 loses. So each output's moves are scaled down to the precision
//! that it is worked out in.

use super::Usage;
use crate::numerics::{Element, Moves, Nudge};

/// Runs of the baseline for each size of nudge.
pub const PROBES: usize = 4;

/// A nudge breaks a tie the other way one time in four, so this many miss one tie in a million.
pub const TIE_PROBES: usize = 48;

/// An error this many bits below a narrow output's last place is not held against it.
const SPARE_BITS: u32 = 4;

/// Nudges as coarse as an 8-bit float would hide every bug.
const MIN_PRECISION: u32 = 5;

/// Types with at least this precision have bits to spare for long sums.
const WIDE_PRECISION: u32 = 16;

/// The precision that is taken for a computation that shows none.
const USUAL_PRECISION: u32 = 23;

/// The precision that can be counted on after arithmetic in `precision`. A long sum loses some
/// bits to the order of its terms: 7 of float32's, and 12 of float64's.
fn reliable(precision: u32) -> u32 {
    match precision {
        ..WIDE_PRECISION => precision.max(MIN_PRECISION),
        WIDE_PRECISION..=USUAL_PRECISION => precision - 7,
        _ => precision - 12,
    }
}

/// The precision at which each input is nudged, and at which each output is worked out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Steps {
    /// For each input.
    pub inputs: Vec<u32>,
    /// For each output.
    pub outputs: Vec<u32>,
}

impl Steps {
    /// For the inputs that can be nudged, and the outputs.
    pub fn new(inputs: &[(Element, Usage)], outputs: &[(Element, Usage)]) -> Self {
        let of_input = |(element, usage): &(Element, Usage)| {
            let own = element.float.map_or(USUAL_PRECISION, |f| f.mantissa_bits);
            let rounded = usage.read_precision.unwrap_or(own).min(own);
            reliable(rounded).min(own)
        };
        let mut steps = Self {
            inputs: inputs.iter().map(of_input).collect(),
            outputs: outputs.iter().map(Self::of_output).collect(),
        };
        // A rounding that comes after a function such as `exp` must be stood for by some input.
        let rounded = outputs.iter().filter_map(|(_, u)| u.working_precision);
        if let Some(coarsest) = rounded.map(reliable).min()
            && steps.inputs.iter().all(|&step| step > coarsest)
        {
            steps.inputs.fill(coarsest);
        }
        steps
    }

    pub(super) fn of_output((element, usage): &(Element, Usage)) -> u32 {
        let own = element.float.map(|float| float.mantissa_bits);
        let unseen = own.unwrap_or(USUAL_PRECISION).max(USUAL_PRECISION);
        let working = reliable(usage.working_precision.unwrap_or(unseen));
        own.map_or(working, |own| working.min(own + SPARE_BITS))
    }

    /// The distinct precisions of the inputs. Those of one are nudged together.
    pub fn groups(&self) -> Vec<u32> {
        let mut groups = self.inputs.clone();
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    /// What the moves of `output` count for, under nudges at `precision`.
    pub fn scale(&self, output: usize, precision: u32) -> f64 {
        0.5_f64.powi(self.outputs[output].saturating_sub(precision) as i32)
    }

    /// The nudge of `input`, which is an array of `element`.
    pub fn nudge(&self, input: usize, (element, usage): (&Element, &Usage)) -> Nudge {
        let own = element.float.map_or(0, |float| float.mantissa_bits);
        Nudge {
            // On average, one unit at its precision.
            units: (2 << own.saturating_sub(self.inputs[input])) - 1,
            moves_zeros: false,
            keeps_whole: usage.steers,
        }
    }
}

/// What is known of one output's sensitivity to rounding, on one input.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise {
    /// Of all the probes together.
    pub moves: Moves,
    /// The precision that the output is worked out in.
    pub precision: u32,
    /// Some float input could not be nudged, so the moves may not be all.
    pub is_partial: bool,
    /// The mean size of the changes to an array that is updated in place.
    pub change: Option<f64>,
}

impl Noise {
    /// Takes in the summary that one more probe left.
    pub fn update(&mut self, moves: Moves) {
        self.moves = Moves {
            largest_unscaled: (moves.largest_unscaled).max(self.moves.largest_unscaled),
            ..moves
        };
    }

    /// One unit in the last place, at its precision.
    pub(super) fn step(&self) -> f64 {
        0.5_f64.powi(self.precision as i32)
    }
}

/// The least noise of a value that was added up in `precision`, as a share of that value. Nudges
/// cancel in a sum of positive terms, and its roundings need not.
pub(super) fn sum_noise(precision: Option<u32>, element: &Element) -> f64 {
    let own = element.float.map_or(USUAL_PRECISION, |f| f.mantissa_bits);
    let bits = match precision.unwrap_or(own.max(USUAL_PRECISION)) {
        wide @ WIDE_PRECISION.. => reliable(wide) + 2,
        narrow => narrow,
    };
    0.5_f64.powi(bits.min(own + SPARE_BITS + 2) as i32)
}

/// One rounding of arithmetic whose result is stored as `element`.
pub(super) fn unit_noise(element: &Element) -> f64 {
    let own = element.float.map_or(0, |float| float.mantissa_bits);
    0.5_f64.powi(own.max(USUAL_PRECISION) as i32)
}
