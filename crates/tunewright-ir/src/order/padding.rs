//! What the masked lanes of a tensor hold.
//!
//! A larger tile has more of them. So a maximum or an integer sum is free to change its tile only if
//! they hold a value that it ignores.

use super::arithmetic::options;
use super::evaluate::Evaluator;
use super::tiling::comparisons;
use super::value::{Padding, SymbolicValue, UNKNOWN};
use crate::mlir::Op;

impl<'m> Evaluator<'m> {
    pub fn ignores_padding(&self, op: &Op<'m>, operation: &str) -> bool {
        let mut paddings = op.operands.iter().map(|&id| self.paddings[id]);
        paddings.all(|padding| padding.is_ignored_by(operation))
    }

    /// The padding of what `op` gives.
    pub fn padding(&self, op: &Op<'m>, operands: &[SymbolicValue]) -> Padding {
        let paddings: Vec<_> = op.operands.iter().map(|&id| self.paddings[id]).collect();
        let lane = |at: usize| {
            let constant = || operands.get(at)?.as_constant(&self.terms);
            let padded = paddings.get(at).and_then(|padding| padding.value());
            padded.or_else(constant).unwrap_or(f64::NAN)
        };
        let (a, b) = (lane(0), lane(1));
        let is_bounds_check =
            |mask: &SymbolicValue| comparisons(&mask.to_index(&self.terms)).is_some();
        match (op.name.split_once('.').map_or("", |name| name.1), operands) {
            ("load", [_]) => Padding::Absent,
            ("load", [_, _]) | ("descriptor_load", _) => Padding::Of(0.0),
            ("load", _) => Padding::Of(lane(2)),
            ("select", [mask, _, fill]) if a.is_nan() && is_bounds_check(mask) => {
                match self.is_constant(fill) {
                    true => Padding::Of(lane(2)),
                    false => paddings[2],
                }
            }
            _ if paddings.iter().all(|&padding| padding == Padding::Absent) => Padding::Absent,
            _ if !op.regions.is_empty() => Padding::Absent,
            ("select", _) if !a.is_nan() => Padding::Of(lane(if a == 0.0 { 2 } else { 1 })),
            (
                "extf" | "truncf" | "fp_to_fp" | "extsi" | "extui" | "sitofp" | "uitofp" | "splat"
                | "broadcast" | "expand_dims" | "trans" | "reshape",
                [_],
            ) => paddings[0],
            ("absf" | "absi", _) if a == 0.0 => Padding::Least,
            ("mulf" | "muli" | "andi" | "dot", _) if a == 0.0 || b == 0.0 => Padding::Of(0.0),
            // A scale that is not a constant is taken to be positive.
            ("addf" | "subf" | "mulf", _) if a.is_infinite() && b.is_nan() => Padding::Of(a),
            ("addf" | "addi", _) => Padding::Of(a + b),
            ("subf" | "subi", _) => Padding::Of(a - b),
            ("mulf" | "muli", _) => Padding::Of(a * b),
            ("cmpf" | "cmpi", _) => compared(&options(op), a, b),
            _ => UNKNOWN,
        }
    }
}

fn compared(predicate: &str, a: f64, b: f64) -> Padding {
    let is_plain = a >= 0.0 && b >= 0.0 || !predicate.starts_with('u');
    let holds = match predicate.trim_start_matches(['o', 's', 'u']) {
        _ if a.is_nan() || b.is_nan() || !is_plain => return UNKNOWN,
        "eq" => a == b,
        "ne" => a != b,
        "lt" => a < b,
        "le" => a <= b,
        "gt" => a > b,
        "ge" => a >= b,
        _ => return UNKNOWN,
    };
    Padding::Of(f64::from(u8::from(holds)))
}
