//! Which program, and which of its iterations, writes each element.
//!
//! That is free to change, unless a stored value depends on who computes it, as a sum does that
//! each tile starts at another place.

use super::evaluate::Evaluator;
use super::memory::Store;
use super::terms::{Loops, Term, TermId};

impl Evaluator<'_> {
    /// The store's term, with as much of its place as its value depends on.
    pub fn placed(&mut self, store: &Store) -> TermId {
        let mut needed = self.terms[store.term].depends;
        let mut operands = vec![store.term];
        let mut loops: Loops = 0;
        let moves_the_store = store.address.uses().loops;
        for scope in store.scopes.iter().rev() {
            let bounds = self.terms[scope.term].depends;
            let shares_out = scope.of & moves_the_store != 0
                && (bounds.programs & needed.programs != 0
                    || bounds.counters & needed.counters != 0);
            if shares_out || scope.of & needed.counters != 0 {
                needed |= bounds;
                loops |= scope.of;
                operands.push(scope.term);
            }
        }
        let place = store.address.part(|factor| {
            let uses = &factor.atom.uses;
            uses.depends.programs & needed.programs != 0 || uses.loops & loops != 0
        });
        let term = Term::new("store", operands).hidden(
            "how its results are divided among programs",
            place.meaning(),
        );
        self.terms.add(Term {
            depends: place.uses().depends,
            line: self.terms[store.term].line.clone(),
            ..term
        })
    }
}
