//! Reductions, scans and dots: the operations that combine the elements along an axis.

use itertools::Itertools;

use super::arithmetic::options;
use super::combiners::{order_free, sole_operation};
use super::evaluate::{Evaluator, Symbolic};
use super::index::{Axes, Factor, IndexKind, axis_bit};
use super::lowering::{Site, layouts};
use super::terms::{Fact, Loops, Term, TermId, TermRole};
use super::value::{Footprint, SymbolicValue};
use crate::Unreadable;
use crate::mlir::{Op, text};

fn describe(sites: &[Site]) -> String {
    sites.iter().map(|site| &site.description).join(", then ")
}

impl<'m> Evaluator<'m> {
    pub fn reduce_or_scan(&mut self, op: &'m Op<'m>, operands: &[SymbolicValue]) -> Symbolic {
        let shape = op.tensors().into_iter().next().unwrap_or_default().shape;
        let axis = op
            .axis()
            .filter(|&axis| axis < shape.len())
            .ok_or_else(|| self.unknown(op))?;
        let is_scan = op.name == "tt.scan";

        let sole = sole_operation(op);
        let results = match (sole.and_then(order_free), operands) {
            (Some(operation), [value]) if !is_scan => {
                vec![self.free_reduction(op, operation, value, axis, shape[axis])]
            }
            _ => {
                let footprint = Footprint::union(operands.iter().map(SymbolicValue::reach));
                let walk = self.add(op, footprint.walk(|f| f.axes & axis_bit(axis) != 0));
                let options = op.text.split(['{', '}']).nth(1).unwrap_or_default();
                let mut term = Term::new(if is_scan { "scan" } else { "reduction" }, [walk])
                    .shown("an extent of", shape[axis])
                    .shown("the options", options);
                if sole.and_then(order_free).is_none() {
                    let sites = self.lowering.sites(self.module, op)?;
                    term = term.shown("its values spread as", describe(sites));
                    if sole.is_none() && !is_scan {
                        let aspect = "its layout, which decides whose result is kept";
                        term = term.hidden(aspect, layouts(sites));
                    }
                }
                term.role = sole
                    .filter(|_| !is_scan)
                    .map_or(TermRole::Plain, TermRole::Reduction);
                term.operands.extend(self.combiner(op)?);
                self.each_result(op, term, operands)
            }
        };
        if is_scan {
            return Ok(results);
        }
        let kept = |from: usize| {
            if from == axis {
                0
            } else {
                axis_bit(from - usize::from(from > axis))
            }
        };
        let map: Vec<_> = (0..shape.len()).map(kept).collect();
        Ok(results.iter().map(|value| value.moved(&map)).collect())
    }

    fn combiner(&mut self, op: &'m Op<'m>) -> Result<Vec<TermId>, Unreadable> {
        let parameter = |at| Term::new("parameter", []).shown("position", at);
        let parameters = (0..op.arguments(0).len())
            .map(|at| SymbolicValue::data(self.add(op, parameter(at)), Footprint::default()))
            .collect();
        let combined = self.region(op, 0, parameters)?;
        Ok(combined.iter().map(|value| self.term(op, value)).collect())
    }

    /// The order is free, but which values take part is not: the maximum of a tile may scale what
    /// follows. So the extent counts until a loop or an atomic makes the result whole.
    fn free_reduction(
        &mut self,
        op: &Op<'m>,
        operation: &'static str,
        value: &SymbolicValue,
        axis: usize,
        extent: u32,
    ) -> SymbolicValue {
        let mut inner = self.term(op, value);
        let swept = sweeping(&value.reach(), axis_bit(axis));
        let mut marked = Term::new("reduction", []).shown("an extent of", extent);
        let reordered = &self.terms[inner];
        if reordered.role == TermRole::Reordered {
            let is_shown = |fact: &&Fact| matches!(fact, Fact::Shown(..));
            marked
                .facts
                .extend(reordered.facts.iter().filter(is_shown).cloned());
            inner = reordered.operands.first().copied().unwrap_or(inner);
        }
        let term = Term::new("reduction", [inner]).shown("the operation", operation);
        let mut reduced = self.add(op, term.role(TermRole::Reduction(operation)));
        if swept == 0 || self.terms[inner].role != TermRole::Running(operation) {
            marked.operands.push(reduced);
            let is_tile =
                |f: &Factor| matches!(f.atom.kind, IndexKind::Tile { .. } | IndexKind::Sweep);
            marked.depends.contents = value.reach().factors().any(is_tile);
            let of = Some(operation).filter(|name| self.ignores_padding(op, name));
            reduced = self.add(op, marked.role(TermRole::Extent { of, swept }));
        }
        SymbolicValue::data(reduced, value.reach())
    }

    pub fn dot(
        &mut self,
        op: &Op<'m>,
        operands: &[SymbolicValue],
    ) -> Result<SymbolicValue, Unreadable> {
        let tensors = op.tensors();
        let sites = self.lowering.sites(self.module, op)?;
        let (Some(left), Some(result)) = (tensors.first(), tensors.last()) else {
            return Err(self.unknown(op));
        };
        let ("tt.dot", [a, b, accumulator], [.., _, depth]) = (op.name, operands, &left.shape[..])
        else {
            let term = Term::new(op.name, [])
                .shown("the types", op.types)
                .shown("the options", options(op));
            return Ok(self.combine(op, term.hidden("its layouts", layouts(sites)), operands));
        };

        // Both factors move into a space with the result's axes, followed by the summed one.
        let rank = left.shape.len();
        let summed = axis_bit(rank);
        let map = |own: usize| -> Vec<Axes> {
            (0..rank)
                .map(|axis| if axis == own { summed } else { axis_bit(axis) })
                .collect()
        };
        let factors = [a.moved(&map(rank - 1)), b.moved(&map(rank - 2))];
        let footprint = Footprint::union(factors.iter().map(SymbolicValue::reach));

        let precision =
            text::attribute(op.text, "inputPrecision").filter(|_| left.element == "f32");
        let precision = precision.unwrap_or("ieee");
        let walk = self.add(op, footprint.walk(|factor| factor.axes & summed != 0));
        let products = Term::new("dot", [walk])
            .shown(
                "the types",
                format!("{} to {}", left.element, result.element),
            )
            .shown("the precision", precision)
            .shown("the instruction", describe(sites));
        let products = self.combine(op, products.role(TermRole::Products), &factors);
        let products = products.moved(&Vec::from_iter((0..rank).map(axis_bit)));

        let group = sites.iter().exactly_one().ok().and_then(|site| site.group);
        let (group, seamless) = match group {
            Some(group) if matches!(precision, "ieee" | "tf32") && depth % group == 0 => {
                (group, seamless(&footprint, summed))
            }
            _ => (*depth, 0),
        };
        let role = TermRole::Dot { group, seamless };
        let term = Term::new("dot", []).shown("a depth of", depth).role(role);
        Ok(self.combine(op, term, &[products, accumulator.clone()]))
    }
}

/// The loops that move every address along `axis` by exactly its extent.
fn sweeping(footprint: &Footprint, axis: Axes) -> Loops {
    let along = footprint.factors().filter(|factor| factor.axes & axis != 0);
    let swept = along.map(|Factor { atom, unswept, .. }| match unswept & axis {
        0 => atom.uses.loops & !atom.uses.unswept,
        _ => 0,
    });
    swept.reduce(|a, b| a & b).unwrap_or(0)
}

/// The loops that sweep the summed axis and move the factors in no other way.
fn seamless(footprint: &Footprint, summed: Axes) -> Loops {
    let others = footprint
        .factors()
        .filter(|factor| factor.axes & summed == 0);
    others.fold(sweeping(footprint, summed), |loops, factor| {
        loops & !factor.atom.uses.loops
    })
}
