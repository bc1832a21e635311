//! Loads, stores and atomics.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::{Itertools, chain};

use super::evaluate::{Evaluator, StoreCondition, StoreSite, Symbolic};
use super::index::{Factor, Index, IndexKind, Uses, axis_bit};
use super::terms::{Term, TermId, digest};
use super::tiling::{conditions, fold};
use super::value::{Footprint, SymbolicValue};
use crate::Unreadable;
use crate::mlir::Op;

/// Where an operation reads or writes.
struct Place {
    address: Index,
    conditions: Vec<Index>,
    footprint: Footprint,
}

impl<'m> Evaluator<'m> {
    /// The first of `operands` is a pointer and any other its mask, or else a descriptor followed
    /// by its offsets.
    fn place(&self, op: &Op<'m>, operands: &[&SymbolicValue]) -> Result<Place, Unreadable> {
        let (base, rest) = operands.split_first().ok_or_else(|| self.unknown(op))?;
        let mut address = base.to_index(&self.terms);
        if address.uses().pointers.is_empty() {
            return Err(self.refuse(op, "uses a pointer that cannot be traced to an argument"));
        }
        let rest = rest.iter().map(|value| value.to_index(&self.terms));
        let mut masks = Vec::new();
        if op.name.contains("descriptor") {
            let block = op.last_type().shape;
            let leading = rest
                .len()
                .checked_sub(block.len())
                .ok_or_else(|| self.unknown(op))?;
            for (dimension, mut offset) in rest.enumerate() {
                if let Some(axis) = dimension
                    .checked_sub(leading)
                    .filter(|&axis| block[axis] > 1)
                {
                    offset.add_product(vec![Factor::range(block[axis].into(), axis_bit(axis))], 1);
                }
                let stride =
                    Factor::named(IndexKind::Opaque, ("stride", dimension), Uses::default());
                address = address.plus(&offset.times(&stride.into()), 1);
            }
        } else {
            masks.extend(rest.flat_map(|mask| conditions(&mask)));
        }
        let mut footprint = Footprint::union(operands.iter().map(|operand| &operand.footprint));
        masks
            .iter()
            .chain([&address])
            .for_each(|index| footprint.add(index));
        Ok(Place {
            address,
            conditions: masks,
            footprint,
        })
    }

    pub fn load(
        &mut self,
        op: &Op<'m>,
        operands: &[SymbolicValue],
    ) -> Result<SymbolicValue, Unreadable> {
        let (located, other) = match operands {
            [_, _, other] if op.name == "tt.load" => (&operands[..2], Some(other)),
            _ => (operands, None),
        };
        let place = self.place(op, &Vec::from_iter(located))?;
        let element = op.last_type().element;
        if element.contains("tensor<") {
            return Err(self.unknown(op));
        }
        let mut term = Term::new("load", [])
            .shown("the argument", arguments(&place.address))
            .shown("the type", element);
        let pointee = element.trim_start_matches("!tt.ptr<");
        term.depends.contents = pointee.starts_with('f') || pointee.starts_with("bf");
        self.loads.push(fold(&place.address));
        let loaded = SymbolicValue::data(self.add(op, term), place.footprint);
        let loaded = SymbolicValue {
            anchor: Some(Rc::new(place.address)),
            ..loaded
        };
        Ok(match other {
            Some(other) if !self.is_constant(other) => {
                self.select(op, &operands[1], &loaded, other)
            }
            _ => loaded,
        })
    }

    pub fn atomic(&mut self, op: &'m Op<'m>, operands: &[SymbolicValue]) -> Symbolic {
        let kind = op.text.split(',').next().unwrap_or_default();
        let element = op.last_type();
        let operation = match kind {
            "add" if element.float_bits().is_none() => "arith.addi",
            "max" | "umax" => "arith.maxsi",
            "min" | "umin" => "arith.minsi",
            "and" => "arith.andi",
            "or" => "arith.ori",
            "xor" => "arith.xori",
            "add" | "fadd" => {
                return Err(self.refuse(op, "adds floats in whatever order programs run"));
            }
            _ => return Err(self.refuse(op, "makes results depend on the order of programs")),
        };
        if op.results.iter().any(|&result| self.module.used[result]) {
            return Err(self.refuse(op, "returns a value that depends on the order of programs"));
        }
        self.store(op, operands, Some(operation))?;
        Ok(op.results.iter().map(|_| Index::default().into()).collect())
    }

    pub fn store(
        &mut self,
        op: &Op<'m>,
        operands: &[SymbolicValue],
        atomically: Option<&str>,
    ) -> Symbolic {
        let at = if op.name.contains("descriptor") {
            operands.len().saturating_sub(1)
        } else {
            1
        };
        let value = operands.get(at).ok_or_else(|| self.unknown(op))?;
        let located: Vec<_> = operands[..at].iter().chain(&operands[at + 1..]).collect();
        let place = self.place(op, &located)?;

        let mut stored = self.term(op, value);
        if let Some(operation) = atomically {
            stored = self.terms.continued_by(stored, operation, None);
        }
        let term = Term::new(op.name, [stored])
            .shown("the argument", arguments(&place.address))
            .shown("the operation", atomically.unwrap_or("store"));

        let outer = self.scopes.len();
        for condition in place.conditions {
            self.enter_scope(op, &condition.into(), 0);
        }
        let (term, scopes) = (self.add(op, term), self.scopes.clone());
        self.scopes.truncate(outer);
        self.stores.push(StoreSite {
            term,
            address: place.address,
            footprint: value.reach(),
            scopes,
        });
        Ok(Vec::new())
    }

    pub fn enter_scope(&mut self, op: &Op<'m>, condition: &SymbolicValue, side: usize) {
        let identity = digest((condition.to_index(&self.terms).identity(), side));
        let condition = self.term(op, condition);
        let term = self.add(
            op,
            Term::new("condition", [condition]).shown("the side", side),
        );
        self.scopes.push(StoreCondition {
            identity,
            term,
            of: 0,
        });
    }

    /// Where different stores share an argument, the scopes that tell them apart decide which
    /// formula each element gets, and so they count. So do those that look at the data. Other scopes
    /// only decide who does the work.
    pub fn gather_stores(&mut self) -> TermId {
        let mut by_argument = BTreeMap::<_, Vec<_>>::new();
        for mut store in std::mem::take(&mut self.stores) {
            store.term = self.placed(&store, store.term);
            by_argument
                .entry(arguments(&store.address))
                .or_default()
                .push(store);
        }
        let mut gathered = Vec::new();
        for stores in by_argument.values() {
            let sharers = stores
                .iter()
                .flat_map(|store| store.scopes.iter().map(|s| s.identity).unique())
                .counts();
            let source =
                |store: &StoreSite| (self.terms[store.term].digest, &self.terms[store.term].line);
            let unrolled = stores.iter().map(source).all_equal();
            let mut seen = BTreeSet::new();
            for store in stores {
                let counts = |scope: &&StoreCondition| {
                    let is_own = !unrolled && sharers[&scope.identity] < stores.len();
                    is_own || self.terms[scope.term].depends.contents
                };
                let own: Vec<_> = store.scopes.iter().filter(counts).collect();
                let operands = Vec::from_iter(chain([store.term], own.iter().map(|s| s.term)));
                let line = self.terms[store.term].line.clone();
                let mut term = self.terms.add(Term {
                    line,
                    ..Term::new("store", operands)
                });
                if own.iter().any(|scope| scope.of == 0) {
                    term = self.placed(store, term);
                }
                gathered.extend(seen.insert(self.terms[term].digest).then_some(term));
            }
        }
        self.terms.add(Term::new("kernel", gathered))
    }
}

fn arguments(address: &Index) -> String {
    address.uses().pointers.iter().sorted().join(" or ")
}
