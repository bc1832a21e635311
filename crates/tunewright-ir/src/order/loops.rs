//! Evaluates loops, and separates indices that only advance from values that are carried.

use super::arithmetic::bounded;
use super::bounds::IndexBounds;
use super::carried::{CarriedLoop, chunk};
use super::evaluate::{Evaluator, StoreCondition, Symbolic};
use super::idle;
use super::idle::Carried;
use super::index::{Factor, Index, IndexKind, Uses};
use super::terms::{Depends, Loops, Term, TermId, digest};
use super::value::{Footprint, SymbolicValue};
use crate::Unreadable;
use crate::mlir::Op;

impl<'m> Evaluator<'m> {
    fn begin_loop(&mut self, op: &'m Op<'m>) -> Result<CarriedLoop<'m>, Unreadable> {
        let known = self.loops.iter().position(|&other| std::ptr::eq(other, op));
        let position = known.unwrap_or(self.loops.len());
        if position >= Loops::BITS as usize {
            return Err(Unreadable::new("the kernel has too many loops to analyse"));
        }
        self.loops.extend(known.is_none().then_some(op));
        Ok(CarriedLoop {
            op,
            bit: 1 << position,
            first_term: self.terms.next_id(),
            first_store: self.stores.len(),
        })
    }

    fn placeholder(
        &mut self,
        of: &CarriedLoop<'m>,
        slot: usize,
        initial: &SymbolicValue,
    ) -> SymbolicValue {
        let term = Term::new("carried value", [])
            .shown("position", slot)
            .hidden("its loop", self.loop_depth as u64);
        let depends = Depends {
            carried: of.bit,
            ..Depends::default()
        };
        SymbolicValue::data(self.add(of.op, Term { depends, ..term }), initial.reach())
    }

    fn carried(
        &mut self,
        op: &Op<'m>,
        initial: &SymbolicValue,
        before: &SymbolicValue,
        after: &SymbolicValue,
    ) -> Carried {
        let footprint = Footprint::union([initial.reach(), after.reach()]);
        let [initial, before, after] = [initial, before, after].map(|value| self.term(op, value));
        Carried {
            initial,
            before,
            after,
            footprint,
        }
    }

    /// Evaluates one region of the loop, inside a scope that `extent` describes.
    fn body(
        &mut self,
        of: &CarriedLoop<'m>,
        region: usize,
        extent: TermId,
        arguments: Vec<SymbolicValue>,
    ) -> Symbolic {
        self.scopes.push(StoreCondition {
            identity: digest(("loop", of.bit)),
            term: extent,
            of: of.bit,
        });
        self.loop_depth += 1;
        let yielded = self.region(of.op, region, arguments)?;
        self.loop_depth -= 1;
        self.scopes.pop();
        Ok(yielded)
    }

    /// For each carried value, the fixed amount that an iteration adds to it, if it is an index.
    fn increments(
        &mut self,
        of: &CarriedLoop<'m>,
        extent: TermId,
        variable: &SymbolicValue,
        initial: &[SymbolicValue],
    ) -> Result<Vec<Option<Index>>, Unreadable> {
        if !initial.iter().any(SymbolicValue::is_index) {
            return Ok(vec![None; initial.len()]);
        }
        let mut arguments = vec![variable.clone()];
        for (slot, value) in initial.iter().enumerate() {
            let mut stand_in = self.placeholder(of, slot, value);
            if value.is_index() {
                stand_in = self.with_pointers_of(value, &stand_in);
            }
            arguments.push(stand_in);
        }
        let maskings = self.maskings.len();
        let after = self.body(of, 0, extent, arguments.clone())?;
        self.stores.truncate(of.first_store);
        self.maskings.truncate(maskings);
        let increment = |(before, after): (&SymbolicValue, &SymbolicValue)| {
            let growth = after
                .to_index(&self.terms)
                .plus(&before.to_index(&self.terms), -1);
            let uses = growth.uses();
            (before.is_index() && uses.loops & of.bit == 0 && uses.pointers.is_empty())
                .then_some(growth)
        };
        Ok(arguments[1..].iter().zip(&after).map(increment).collect())
    }

    /// `value` as an index that may point wherever `source` does.
    fn with_pointers_of(&self, source: &SymbolicValue, value: &SymbolicValue) -> SymbolicValue {
        let pointers = source.to_index(&self.terms).uses().pointers;
        let mut index = value.to_index(&self.terms);
        if !pointers.is_empty() {
            let name = ("pointer", pointers.clone());
            let uses = Uses {
                pointers,
                ..Uses::default()
            };
            index.add_product(vec![Factor::named(IndexKind::Opaque, name, uses)], 1);
        }
        SymbolicValue::index(index, value.footprint.clone())
    }

    /// Keeps a carried pointer traceable, and any other carried value as data.
    fn traceable(&self, initial: &SymbolicValue, value: SymbolicValue) -> SymbolicValue {
        let is_pointer =
            initial.is_index() && !initial.to_index(&self.terms).uses().pointers.is_empty();
        if is_pointer {
            self.with_pointers_of(initial, &value)
        } else {
            value
        }
    }

    pub fn for_loop(&mut self, op: &'m Op<'m>, operands: &[SymbolicValue]) -> Symbolic {
        let [lower, upper, step, initial @ ..] = operands else {
            return Err(self.unknown(op));
        };
        let of = self.begin_loop(op)?;
        let [lower, upper, step] = [lower, upper, step].map(|value| value.to_index(&self.terms));
        let variable = SymbolicValue::from(counter(of.bit, "variable", step.as_constant()));
        let bounds = IndexBounds { lower, upper, step };
        let extent = self.add(op, bounds.literally());
        let increments = self.increments(&of, extent, &variable, initial)?;

        let grown = |this: &Self, value: &SymbolicValue, times: &Index, increment: &Index| {
            let index = value.to_index(&this.terms).plus(&increment.times(times), 1);
            SymbolicValue::index(bounded(index), value.footprint.clone())
        };
        let iteration = counter(of.bit, "iteration", Some(1));
        let (mut arguments, mut stand_ins) = (vec![variable], Vec::new());
        for (value, increment) in initial.iter().zip(&increments) {
            arguments.push(match increment {
                Some(increment) => grown(self, value, &iteration, increment),
                None => {
                    let stand_in = self.placeholder(&of, stand_ins.len(), value);
                    stand_ins.push((arguments.len() - 1, stand_in.clone()));
                    self.traceable(value, stand_in)
                }
            });
        }
        let after = self.body(&of, 0, extent, arguments)?;
        if after.len() != initial.len() || increments.len() != initial.len() {
            return Err(self.unknown(op));
        }
        let carried: Vec<_> = stand_ins
            .iter()
            .map(|(at, before)| self.carried(op, &initial[*at], before, &after[*at]))
            .collect();

        let footprint = self.loop_footprint(&of, &carried);
        let chunk = chunk(&footprint, of.bit);
        let skipped = idle::maskings(&self.terms, &self.maskings, of.bit, of.first_term, &carried);
        let span = bounds
            .in_elements(chunk, chunk, &skipped)
            .shown("chunks of", chunk)
            .hidden("its step", bounds.step.meaning());
        let span = self.add(op, span);
        let whole = self.recurrence(&of, vec![span], &carried, &footprint);

        let trips = SymbolicValue::data(extent, Footprint::default()).to_index(&self.terms);
        let mut slots = carried.iter().enumerate();
        let mut results = Vec::new();
        for (value, increment) in initial.iter().zip(&increments) {
            if let Some(increment) = increment {
                results.push(grown(self, value, &trips, increment));
            } else if let Some((slot, one)) = slots.next() {
                let term = self.regardless_of_chunks(&of, &bounds, one);
                let term = term.unwrap_or_else(|| self.final_value(op, whole, slot));
                let result = SymbolicValue::data(term, one.footprint.clone());
                results.push(self.traceable(value, result));
            }
        }
        Ok(results)
    }

    pub fn while_loop(&mut self, op: &'m Op<'m>, initial: &[SymbolicValue]) -> Symbolic {
        let of = self.begin_loop(op)?;
        let extent = self.add(op, Term::new("while loop", []));
        let (mut arguments, mut stand_ins) = (Vec::new(), Vec::new());
        for (slot, value) in initial.iter().enumerate() {
            let stand_in = self.placeholder(&of, slot, value);
            arguments.push(self.traceable(value, stand_in.clone()));
            stand_ins.push(stand_in);
        }
        let tested = self.body(&of, 0, extent, arguments)?;
        let passed = tested.get(1..).ok_or_else(|| self.unknown(op))?;
        let after = self.body(&of, 1, extent, passed.to_vec())?;

        let states = initial.iter().zip(&stand_ins).zip(&after);
        let carried: Vec<_> = states
            .map(|((initial, before), after)| self.carried(op, initial, before, after))
            .collect();
        let footprint = self.loop_footprint(&of, &carried);
        let tested = tested.iter().map(|value| self.term(op, value)).collect();
        let whole = self.recurrence(&of, tested, &carried, &footprint);
        let results = passed.iter().enumerate().map(|(slot, value)| {
            let term = self.final_value(op, whole, slot);
            self.traceable(value, SymbolicValue::data(term, footprint.clone()))
        });
        Ok(results.collect())
    }
}

fn counter(of: Loops, name: &str, step: Option<i64>) -> Index {
    let uses = Uses {
        depends: Depends {
            counters: of,
            ..Depends::default()
        },
        loops: of,
        unswept: of,
        ..Uses::default()
    };
    let (identity, meaning) = (digest((name, of)), digest((name, step)));
    Factor::new(IndexKind::Counter(step), identity, meaning, uses).into()
}
