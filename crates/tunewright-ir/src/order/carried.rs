//! The terms for the values that a loop carries from one iteration to the next.

use super::bounds::IndexBounds;
use super::combiners::order_free;
use super::evaluate::Evaluator;
use super::idle;
use super::idle::Carried;
use super::terms::{Loops, Term, TermId, TermRole};
use super::value::Footprint;
use crate::mlir::Op;

pub struct CarriedLoop<'m> {
    pub op: &'m Op<'m>,
    pub bit: Loops,
    /// Where the terms and the stores of its body begin.
    pub first_term: TermId,
    pub first_store: usize,
}

impl<'m> Evaluator<'m> {
    pub fn final_value(&mut self, op: &Op<'m>, whole: TermId, slot: usize) -> TermId {
        let term = Term::new("loop's result", [whole]).shown("position", slot);
        self.add(op, term)
    }

    pub fn loop_footprint(&self, of: &CarriedLoop, carried: &[Carried]) -> Footprint {
        let stored = self.stores[of.first_store..].iter().map(|s| &s.footprint);
        Footprint::union(carried.iter().map(|one| &one.footprint).chain(stored))
    }

    /// A term for the way in which the loop moves through `footprint`.
    fn walk(&mut self, of: &CarriedLoop<'m>, footprint: &Footprint) -> TermId {
        self.add(of.op, footprint.walk(|f| f.atom.uses.loops & of.bit != 0))
    }

    /// A term for the loop as a whole, which the stores in its body that depend on it also get.
    pub fn recurrence(
        &mut self,
        of: &CarriedLoop<'m>,
        mut parts: Vec<TermId>,
        carried: &[Carried],
        footprint: &Footprint,
    ) -> TermId {
        parts.push(self.walk(of, footprint));
        parts.extend(carried.iter().flat_map(|one| [one.initial, one.after]));
        let whole = self.add(of.op, Term::new("loop", parts));
        self.terms.finish_loop(whole, of.bit);

        for at in of.first_store..self.stores.len() {
            let store = &self.stores[at];
            // A store to the same place in every iteration carries its value through memory.
            let stays = store.address.uses().loops & of.bit == 0;
            if stays || self.terms[store.term].depends.carried & of.bit != 0 {
                let term = self.add(of.op, Term::new("store in the loop", [store.term, whole]));
                self.terms.finish_loop(term, of.bit);
                self.stores[at].term = term;
            }
        }
        whole
    }

    /// The final value of a chain of dots or of an order-free operation. Neither can tell where one
    /// iteration ends and the next begins.
    pub fn regardless_of_chunks(
        &mut self,
        of: &CarriedLoop<'m>,
        bounds: &IndexBounds,
        carried: &Carried,
    ) -> Option<TermId> {
        let update = &self.terms[carried.after];
        let added = match update.operands[..] {
            [added, same] if same == carried.before => added,
            [same, added] if same == carried.before && update.role == TermRole::Plain => added,
            _ => return None,
        };
        if self.terms[added].depends.carried & of.bit != 0 {
            return None;
        }
        let chunk = chunk(&carried.footprint, of.bit);
        let (term, group) = match (update.role, order_free(&update.name)) {
            (TermRole::Dot { group, seamless }, _) if seamless & of.bit != 0 => {
                (Term::new("chain of dots", [added]), i64::from(group))
            }
            (_, Some(operation)) if !self.swayed_by_padding.contains(&carried.after) => {
                let added = self.terms.continued_by(added, operation, Some(of.bit));
                let term = Term::new(operation, [added]);
                (term.role(TermRole::Running(operation)), 1)
            }
            _ => return None,
        };
        let alone = std::slice::from_ref(carried);
        let skipped = idle::maskings(&self.terms, &self.maskings, of.bit, of.first_term, alone);
        let span = self.add(of.op, bounds.in_elements(chunk, group, &skipped));
        let walk = self.walk(of, &carried.footprint);
        let operands = [term.operands.as_slice(), &[carried.initial, span, walk]].concat();
        Some(self.add(of.op, Term { operands, ..term }))
    }
}

/// How many consecutive elements one iteration takes.
pub fn chunk(footprint: &Footprint, of: Loops) -> i64 {
    let moving = footprint
        .factors()
        .map(|f| &f.atom.uses)
        .filter(|uses| uses.loops & of != 0);
    moving.map(|uses| uses.chunk).max().unwrap_or(0).max(1)
}
