//! Operations that work on each element alone.

use itertools::Itertools;

use super::bounds::Masking;
use super::evaluate::{Evaluator, Symbolic};
use super::index::{Factor, Index};
use super::terms::{Term, TermRole, digest};
use super::tiling::{comparisons, conditions, diagonal, negative, operation};
use super::value::{Footprint, SymbolicValue};
use crate::Unreadable;
use crate::mlir::{Op, TensorType, text};

/// Addresses have a handful. Beyond this a polynomial is hashing, and is kept as one atom.
const MAX_FACTORS: usize = 48;

/// In assembly, the signs of something that depends on the thread that runs it.
const THREAD_DEPENDENT: [&str; 7] = ["%", "shfl", "vote", "redux", "match", "mma", "movmatrix"];

impl<'m> Evaluator<'m> {
    pub fn constant(&mut self, op: &Op<'m>) -> Result<SymbolicValue, Unreadable> {
        let literal = op.text.split(" : ").next().unwrap_or_default();
        let literal = literal.trim_start_matches("dense<").trim_end_matches('>');
        let tensor = op.last_type();
        if tensor.float_bits().is_none() {
            let value = literal.parse().or(literal.parse::<bool>().map(i64::from));
            return value
                .map(|value| Index::constant(value).into())
                .map_err(|_| self.unknown(op));
        }
        let value = float_value(literal, &tensor).ok_or_else(|| self.unknown(op))?;
        let term = Term::new("constant", [])
            .shown("the value", literal)
            .shown("the type", tensor.element);
        Ok(SymbolicValue::data(
            self.add(op, term.role(TermRole::Constant(value))),
            Footprint::default(),
        ))
    }

    pub fn arithmetic(&mut self, op: &'m Op<'m>, operands: &[SymbolicValue]) -> Symbolic {
        if op.name == "tt.int_to_ptr" || !op.is_pure() || !op.regions.is_empty() {
            return Err(self.unknown(op));
        }
        if op.name == "tt.elementwise_inline_asm" {
            let code = op.text.split("\" {").next().unwrap_or_default();
            if THREAD_DEPENDENT.iter().any(|sign| code.contains(sign)) {
                return Err(self.refuse(op, "may depend on the thread that runs it"));
            }
        }
        match (op.name, operands) {
            ("arith.select", [condition, a, b]) => {
                return Ok(vec![self.select(op, condition, a, b)]);
            }
            ("arith.extsi" | "arith.extui" | "arith.index_cast", [same]) => {
                return Ok(vec![same.clone()]);
            }
            ("arith.trunci", [same]) if same.is_index() => return Ok(vec![same.clone()]),
            _ => {}
        }
        let tensors = op.tensors();
        let integral = tensors.iter().all(|tensor| tensor.float_bits().is_none());
        if integral && op.results.len() == 1 && operands.iter().any(SymbolicValue::is_index) {
            return Ok(vec![self.integer(op, &tensors, operands)]);
        }
        let types = tensors.iter().map(|tensor| tensor.element).join(", ");
        let term = Term::new(op.name, [])
            .shown("the types", types)
            .shown("the options", options(op));
        Ok(self.each_result(op, term, operands))
    }

    /// Applies `term` to the operands, once for each result of `op`.
    pub fn each_result(
        &mut self,
        op: &Op<'m>,
        term: Term,
        operands: &[SymbolicValue],
    ) -> Vec<SymbolicValue> {
        let whole = self.combine(op, term, operands);
        if op.results.len() == 1 {
            return vec![whole];
        }
        let part = |at| Term::new("result", []).shown("position", at);
        (0..op.results.len())
            .map(|at| self.combine(op, part(at), std::slice::from_ref(&whole)))
            .collect()
    }

    /// Puts the operands before those that `term` already has.
    pub fn combine(
        &mut self,
        op: &Op<'m>,
        mut term: Term,
        operands: &[SymbolicValue],
    ) -> SymbolicValue {
        let footprint = Footprint::union(operands.iter().map(SymbolicValue::reach));
        let ids = operands.iter().map(|operand| self.term(op, operand));
        term.operands.splice(0..0, ids);

        let mut anchors = operands
            .iter()
            .filter_map(|operand| operand.anchor.as_ref());
        let anchor = anchors.next().cloned();
        if let Some(first) = &anchor {
            let distances: Vec<_> = anchors.filter_map(|other| distance(first, other)).collect();
            term = term.hidden(
                "the distance between the elements that it combines",
                digest(distances),
            );
        }
        SymbolicValue {
            anchor,
            ..SymbolicValue::data(self.add(op, term), footprint)
        }
    }

    fn integer(
        &mut self,
        op: &Op<'m>,
        tensors: &[TensorType],
        operands: &[SymbolicValue],
    ) -> SymbolicValue {
        let indices: Vec<_> = operands
            .iter()
            .map(|value| value.to_index(&self.terms))
            .collect();
        let options = options(op);
        let index = match (op.name, options.as_str(), &indices[..]) {
            ("arith.addi" | "tt.addptr", _, [a, b]) => a.plus(b, 1),
            ("arith.subi", _, [a, b]) => a.plus(b, -1),
            ("arith.muli", _, [a, b]) => a.times(b),
            ("arith.andi", _, [a, b]) if comparisons(a).and(comparisons(b)).is_some() => a.times(b),
            ("arith.cmpi", "slt" | "ult", [a, b]) | ("arith.cmpi", "sgt" | "ugt", [b, a]) => {
                negative(a.plus(b, -1))
            }
            ("arith.cmpi", "sle" | "ule", [a, b]) | ("arith.cmpi", "sge" | "uge", [b, a]) => {
                negative(a.plus(b, -1).plus(&Index::constant(1), -1))
            }
            ("tt.bitcast", _, [pointer]) if tensors.iter().all(|t| t.element.starts_with('!')) => {
                pointer.clone()
            }
            _ => operation(&format!("{}{options}", op.name), &indices),
        };
        let footprint = Footprint::union(operands.iter().map(|operand| &operand.footprint));
        SymbolicValue::index(bounded(index), footprint)
    }

    pub fn is_constant(&self, value: &SymbolicValue) -> bool {
        value.as_constant(&self.terms).is_some()
    }

    pub fn select(
        &mut self,
        op: &Op<'m>,
        condition: &SymbolicValue,
        a: &SymbolicValue,
        b: &SymbolicValue,
    ) -> SymbolicValue {
        let all = [condition, a, b];
        if a.is_index() && b.is_index() {
            let footprint = Footprint::union(all.map(|value| &value.footprint));
            let indices = all.map(|value| value.to_index(&self.terms));
            return SymbolicValue::index(operation("select", &indices), footprint);
        }
        let mask = condition.to_index(&self.terms);
        let (fills_false, fills_true) = (self.is_constant(b), self.is_constant(a));
        let mut kept = condition.clone();
        if fills_false && comparisons(&mask).is_some() {
            let Some(rest) = conditions(&mask).into_iter().reduce(|a, b| a.times(&b)) else {
                return a.clone();
            };
            kept = SymbolicValue::index(rest, condition.footprint.clone());
        }
        let chosen = self.combine(op, Term::new("select", []), &[kept, a.clone(), b.clone()]);

        let select = self.term(op, &chosen);
        let compared = comparisons(&mask).unwrap_or_default();
        let operands = &self.terms[select].operands;
        for diagonal in compared.iter().filter_map(diagonal) {
            let masking = |fill, fills_late| Masking {
                select,
                fill,
                fills_late,
                diagonal: diagonal.clone(),
            };
            if fills_false {
                self.maskings
                    .push(masking(operands[2], diagonal.holds_early));
            }
            if fills_true && compared.len() == 1 {
                self.maskings
                    .push(masking(operands[1], !diagonal.holds_early));
            }
        }
        chosen
    }
}

pub fn bounded(index: Index) -> Index {
    if index.factors().count() > MAX_FACTORS {
        operation("polynomial", &[index])
    } else {
        index
    }
}

/// How far apart two loads from the same argument are, leaving out the position in the tensor.
fn distance(first: &Index, second: &Index) -> Option<u64> {
    let difference = first.plus(second, -1);
    let fixed = difference.plus(&difference.part(Factor::varies), -1);
    let uses = fixed.uses();
    (uses.pointers.is_empty() && !uses.any_program).then(|| fixed.meaning())
}

/// The operation's predicate and attributes, without its operands and its hints of alignment.
pub fn options(op: &Op) -> String {
    let head = op
        .text
        .strip_suffix(op.types)
        .unwrap_or(op.text)
        .trim_end_matches([' ', ':']);
    let words = text::split(head, " ")
        .into_iter()
        .map(|word| word.trim_end_matches(','));
    let mut kept = words
        .filter(|word| !word.is_empty() && !word.starts_with('%') && !word.starts_with("{tt."));
    kept.join(" ")
}

/// MLIR prints infinities, NaNs and numbers with no short decimal form as their bits.
fn float_value(literal: &str, tensor: &TensorType) -> Option<f64> {
    let Some(digits) = literal.strip_prefix("0x") else {
        return literal.parse().ok();
    };
    let bits = u64::from_str_radix(digits, 16).ok()?;
    Some(match (tensor.element, bits) {
        ("f64", _) => f64::from_bits(bits),
        ("f32", _) => f32::from_bits(u32::try_from(bits).ok()?).into(),
        ("bf16", 0xFF80) | ("f16", 0xFC00) => f64::NEG_INFINITY,
        _ => f64::NAN,
    })
}
