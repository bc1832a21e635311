//! The bounds of a loop, in a form that does not depend on block sizes that change nothing.

use super::index::{Factor, Index, IndexKind, Uses, index_term};
use super::terms::{Term, TermId, digest};
use super::tiling::{Diagonal, operation};

/// A select that puts a constant in place of everything on one side of a diagonal.
#[derive(Clone)]
pub struct Masking {
    pub select: TermId,
    pub fill: TermId,
    /// Whether the constant takes over at the end of the sweep, or at its start.
    pub fills_late: bool,
    pub diagonal: Diagonal,
}

pub struct IndexBounds {
    pub lower: Index,
    pub upper: Index,
    pub step: Index,
}

impl IndexBounds {
    pub fn literally(&self) -> Term {
        bounds_term(&[&self.lower, &self.upper, &self.step])
    }

    /// The stretch of elements that the loop covers, `chunk` in each iteration.
    ///
    /// Rounding happens after every `group` elements, so it matters whether the start is a multiple
    /// of that. Beyond the diagonals of `skipped`, iterations change nothing, so a bound that
    /// follows one of those means the same for every size of tile.
    pub fn in_elements(&self, chunk: i64, group: i64, skipped: &[Masking]) -> Term {
        let step = self
            .step
            .as_constant()
            .filter(|&step| chunk.checked_rem(step) == Some(0));
        let Some(scale) = step.map(|step| Index::constant(chunk / step)) else {
            return self.literally();
        };
        let (lower, upper) = (self.lower.times(&scale), self.upper.times(&scale));
        let divides = |value: i64| value.checked_rem(group) == Some(0);
        let aligned = lower.products().all(|(_, by)| divides(by));
        // Unless what comes before it is masked, a rounded start is where another part ends.
        let mut lower = match skipped.iter().any(|masking| !masking.fills_late) {
            true => unrounded(&lower, chunk),
            false => lower,
        };
        let mut upper = unrounded(&upper, chunk);
        for masking in skipped {
            let diagonal = &masking.diagonal;
            if masking.fills_late {
                upper = at_diagonal(&upper, diagonal, diagonal.extent);
            } else if aligned || divides(diagonal.extent) {
                lower = at_diagonal(&lower, diagonal, 0);
            }
        }
        bounds_term(&[&lower, &upper]).shown("an aligned start:", aligned)
    }
}

fn bounds_term(parts: &[&Index]) -> Term {
    let uses = Uses::of(parts.iter().flat_map(|part| part.factors()));
    let meanings: Vec<_> = parts.iter().map(|part| part.meaning()).collect();
    index_term("loop", "its bounds", digest(meanings), uses.for_an_order())
}

fn as_quotient(factor: &Factor) -> Option<(&Index, i64)> {
    let IndexKind::Operation(name, operands) = &factor.atom.kind else {
        return None;
    };
    match (name.as_str(), &operands[..]) {
        ("arith.divsi" | "arith.divui", [dividend, divisor]) => {
            Some((dividend, divisor.as_constant()?))
        }
        _ => None,
    }
}

/// The meanings of the offsets in `address` that are rounded to a multiple of some constant, as the
/// share of one program is to whole blocks.
pub fn rounded_offsets(address: &Index) -> Vec<u64> {
    let mut found = Vec::new();
    for (factors, by) in address.products() {
        for factor in factors.iter().filter(|factor| factor.axes == 0) {
            let uses = &factor.atom.uses;
            if let Some((_, divisor @ 2..)) = as_quotient(factor) {
                // Tiles are put in groups by dividing the program id, which rounds nothing.
                let rounds = by == divisor || (!uses.any_program && by % divisor == 0);
                found.extend((rounds && uses.loops == 0).then_some(factor.atom.meaning));
            } else if let IndexKind::Operation(name, operands) = &factor.atom.kind
                && CLAMPS.contains(&name.as_str())
            {
                found.extend(operands.iter().flat_map(rounded_offsets));
            }
        }
    }
    found
}

/// Turns `x // chunk * chunk` and `cdiv(x, chunk) * chunk` back into `x`.
fn unrounded(bound: &Index, chunk: i64) -> Index {
    let mut result = bound.clone();
    for (factors, by) in bound.products() {
        if let [quotient] = factors
            && let Some((dividend, divisor)) = as_quotient(quotient)
            && by == chunk
            && divisor == chunk
        {
            // Sizes of tiles are even, so an odd constant is the `chunk - 1` that rounds up.
            let constant = dividend.coefficient(&[]);
            let rounding = if constant % 2 == 1 && constant >= chunk - 1 {
                chunk - 1
            } else {
                0
            };
            result.add_product(factors.to_vec(), -by);
            result = result
                .plus(dividend, 1)
                .plus(&Index::constant(rounding), -1);
        }
    }
    result
}

/// Replaces the edge of the tile, `origin * extent + offset`, with a mark, also inside min and max.
fn at_diagonal(bound: &Index, diagonal: &Diagonal, offset: i64) -> Index {
    let mut result = bound.clone();
    for (factors, by) in bound.products() {
        let [factor] = factors else { continue };
        let replacement = match &factor.atom.kind {
            _ if *factor == diagonal.origin && by == diagonal.extent => {
                let mark = Factor::named(IndexKind::Opaque, "diagonal", Uses::default());
                Index::from(mark).plus(&Index::constant(offset), -1)
            }
            IndexKind::Operation(name, operands) if by == 1 && CLAMPS.contains(&name.as_str()) => {
                let inner: Vec<_> = operands
                    .iter()
                    .map(|o| at_diagonal(o, diagonal, offset))
                    .collect();
                operation(name, &inner)
            }
            _ => continue,
        };
        result.add_product(factors.to_vec(), by.wrapping_neg());
        result = result.plus(&replacement, 1);
    }
    result
}

const CLAMPS: [&str; 4] = ["arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui"];
