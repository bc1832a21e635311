//! Operations that move elements about without computing on them.

use super::evaluate::{Evaluator, Symbolic};
use super::index::{Axes, axis_bit};
use super::lowering::layouts;
use super::terms::{Term, TermRole};
use super::tiling::operation;
use super::value::SymbolicValue;
use crate::Unreadable;
use crate::mlir::{Op, text};

impl<'m> Evaluator<'m> {
    pub fn rearrange(
        &mut self,
        op: &Op<'m>,
        operands: &[SymbolicValue],
    ) -> Result<SymbolicValue, Unreadable> {
        let ([value], [from, to]) = (operands, &op.tensors()[..]) else {
            return Err(self.unknown(op));
        };
        let rank = from.shape.len();
        let map = match op.name {
            "tt.expand_dims" => op.axis().map(|new| {
                (0..rank)
                    .map(|axis| axis_bit(axis + usize::from(axis >= new)))
                    .collect()
            }),
            "tt.trans" => transposition(op, rank),
            _ if op.text.contains("allow_reorder") => {
                let term = self.reordered(op)?.role(TermRole::Reordered);
                let scattered = value.moved(&vec![all(to.shape.len()); rank]);
                return Ok(self.combine(op, term, &[scattered]));
            }
            _ => Some(regrouping(&from.shape, &to.shape)),
        };
        let map = map.ok_or_else(|| self.unknown(op))?;
        let moved = value.moved(&map);
        if moved.is_index() && map.iter().any(|axes| axes.count_ones() > 1) {
            let split = operation(
                &format!("reshape {:?}", to.shape),
                &[moved.to_index(&self.terms)],
            );
            return Ok(SymbolicValue::index(split, moved.footprint));
        }
        Ok(moved)
    }

    fn reordered(&self, op: &Op<'m>) -> Result<Term, Unreadable> {
        let sites = self.lowering.sites(self.module, op)?;
        let term = Term::new(op.name, []).shown("the types", op.types);
        Ok(term.hidden("the order in which it leaves the elements", layouts(sites)))
    }

    /// Operations whose results draw on several operands or positions.
    pub fn mix(&mut self, op: &Op<'m>, operands: &[SymbolicValue]) -> Symbolic {
        let tensors = op.tensors();
        let shape = &tensors.first().ok_or_else(|| self.unknown(op))?.shape;
        let term = match op.name {
            "tt.cat" => self.reordered(op)?,
            "tt.gather" => {
                let extent = op.axis().and_then(|axis| shape.get(axis));
                Term::new(op.name, [])
                    .shown("an extent of", extent.ok_or_else(|| self.unknown(op))?)
            }
            "tt.histogram" => Term::new(op.name, []).shown("the types", op.types),
            _ => Term::new(op.name, []),
        };
        let mut results = self.each_result(op, term, operands);
        if op.name == "tt.split" {
            let kept: Vec<_> = (0..shape.len().saturating_sub(1)).map(axis_bit).collect();
            results
                .iter_mut()
                .for_each(|value| *value = value.moved(&kept));
        }
        Ok(results)
    }
}

fn all(rank: usize) -> Axes {
    (0..rank).fold(0, |axes, axis| axes | axis_bit(axis))
}

fn transposition(op: &Op, rank: usize) -> Option<Vec<Axes>> {
    let order = text::attribute(op.text, "order")?
        .strip_prefix("array<i32: ")?
        .strip_suffix('>')?;
    let order: Vec<usize> = order
        .split(", ")
        .map(|axis| axis.parse().ok())
        .collect::<Option<_>>()?;
    (0..rank)
        .map(|axis| order.iter().position(|&from| from == axis).map(axis_bit))
        .collect()
}

/// For each old axis, the new axes that share bits of the flat position with it.
fn regrouping(from: &[u32], to: &[u32]) -> Vec<Axes> {
    let spans = |shape: &[u32]| {
        let mut end = 0u64;
        let span = |extent: &u32| {
            let start = end;
            end += u64::from(extent.trailing_zeros());
            start..end
        };
        shape.iter().map(span).collect::<Vec<_>>()
    };
    let new = spans(to);
    let overlapping = |old: std::ops::Range<u64>| {
        let shared = new
            .iter()
            .enumerate()
            .filter(|(_, s)| s.start.max(old.start) < s.end.min(old.end));
        shared.fold(0, |axes, (axis, _)| axes | axis_bit(axis))
    };
    spans(from).into_iter().map(overlapping).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reshape_keeps_the_axes_that_it_does_not_split_or_merge() {
        assert_eq!(regrouping(&[4, 64], &[4, 32, 2]), [0b001, 0b110]);
        assert_eq!(regrouping(&[1, 4, 8], &[32]), [0, 1, 1]);
    }
}
