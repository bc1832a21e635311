//! Which program, and which of its iterations, writes each element.
//!
//! That is free to change, unless a stored value depends on who computes it, as a sum does that
//! each tile starts at another place.

use std::collections::BTreeSet;

use super::evaluate::{Evaluator, StoreSite};
use super::index::{Factor, Index, IndexKind};
use super::terms::{Loops, Term, TermId, digest};
use super::tiling::fold;

impl Evaluator<'_> {
    /// `stored`, with as much of the store's place as it depends on.
    pub fn placed(&mut self, store: &StoreSite, stored: TermId) -> TermId {
        let mut needed = self.terms[stored].depends;
        let mut operands = vec![stored];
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
            digest((place.meaning(), self.tiles_read_as_one(store))),
        );
        self.terms.add(Term {
            depends: place.uses().depends,
            line: self.terms[store.term].line.clone(),
            ..term
        })
    }

    /// The extents of the store's tiles for which one value is loaded, such as the first element.
    fn tiles_read_as_one(&self, store: &StoreSite) -> BTreeSet<i64> {
        let address = fold(&store.address);
        let extents = address
            .factors()
            .filter_map(|factor| match &factor.atom.kind {
                IndexKind::Tile { origin, extent } => {
                    let mut loads = self.loads.iter();
                    loads.any(|load| stays_at(load, origin)).then_some(*extent)
                }
                _ => None,
            });
        extents.collect()
    }
}

/// Whether `origin` moves `address` in a direction in which no lane and no iteration does.
fn stays_at(address: &Index, origin: &Factor) -> bool {
    let strides = |moves: &dyn Fn(&Factor) -> bool| -> BTreeSet<Vec<Factor>> {
        let moved = address.products().filter(|(all, _)| all.iter().any(moves));
        let stride = |all: &[Factor]| all.iter().filter(|f| !moves(f)).cloned().collect();
        moved.map(|(all, _)| stride(all)).collect()
    };
    let onward = strides(&Factor::varies);
    !strides(&|factor| factor == origin).is_subset(&onward)
}
