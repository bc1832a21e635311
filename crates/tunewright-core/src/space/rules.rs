//! A grid's constraints, arranged so that a walk through the parameters meets dead ends early.

use super::Parameter;
use crate::constraint::{Bounds, Constraint};

/// Every list here has an entry for each number of decided parameters, from none to all.
#[derive(Clone, Debug)]
pub(super) struct Rules {
    clauses: Vec<Constraint>,
    /// The clauses whose last parameter has just been decided.
    decided: Vec<Vec<usize>>,
    /// The clauses that have just been left with one open parameter, whose values they now sift.
    sifting: Vec<Vec<usize>>,
    /// The clauses that have just learnt a parameter and still have several open.
    bounding: Vec<Vec<usize>>,
    /// The decided parameters that share a clause with an open one. No other matters from here on.
    pub context: Vec<Vec<usize>>,
    bounds: Vec<Option<Bounds>>,
}

fn holds(clause: &Constraint, parameters: &[Parameter], plan_of: impl Fn(usize) -> usize) -> bool {
    let value_of = |position: usize| &parameters[position].values[plan_of(position)];
    clause.holds(value_of).unwrap_or(false)
}

impl Rules {
    pub fn new(parameters: &[Parameter], constraints: &[Constraint]) -> Self {
        let lists = || vec![Vec::new(); parameters.len() + 1];
        let mut rules = Self {
            clauses: constraints.iter().flat_map(Constraint::clauses).collect(),
            decided: lists(),
            sifting: lists(),
            bounding: lists(),
            context: lists(),
            bounds: parameters.iter().map(|p| Bounds::of(&p.values)).collect(),
        };
        for (index, clause) in rules.clauses.iter().enumerate() {
            let Some((&last, earlier)) = clause.reads().split_last() else {
                rules.decided[0].push(index);
                continue;
            };
            rules.decided[last + 1].push(index);
            rules.sifting[earlier.last().map_or(0, |read| read + 1)].push(index);
            for read in earlier.iter().rev().skip(1) {
                rules.bounding[read + 1].push(index);
            }
            for &read in earlier {
                (read + 1..=last).for_each(|depth| rules.context[depth].push(read));
            }
        }
        for context in &mut rules.context {
            context.sort_unstable();
            context.dedup();
        }
        rules
    }

    /// The most work that a walk from the first parameter to the last takes with no dead end.
    pub fn straight_work(&self, parameters: &[Parameter]) -> usize {
        let work = |clause: &Constraint| {
            let sifted = clause.reads().last().map(|&p| parameters[p].values.len());
            clause.reads().len() + sifted.unwrap_or(0)
        };
        parameters.len() + self.clauses.iter().map(work).sum::<usize>()
    }

    /// Whether the clauses that the last plan of `prefix` decides all hold.
    pub fn allows_last_of(&self, parameters: &[Parameter], prefix: &[usize]) -> bool {
        let keeps = |&clause: &usize| holds(&self.clauses[clause], parameters, |p| prefix[p]);
        let clauses = self.decided.get(prefix.len());
        clauses.is_some_and(|clauses| clauses.iter().all(keeps))
    }
}

/// The values that remain possible for each open parameter, as a walk goes down and up.
#[derive(Clone, Debug)]
pub(super) struct Sieve {
    possible: Vec<Vec<bool>>,
    /// Each removed value, as the depth that removed it, its parameter and its position.
    removed: Vec<(usize, usize, usize)>,
    /// The clauses evaluated so far.
    pub work: usize,
}

impl Sieve {
    pub fn new(parameters: &[Parameter]) -> Self {
        Self {
            possible: parameters
                .iter()
                .map(|p| vec![true; p.values.len()])
                .collect(),
            removed: Vec::new(),
            work: 0,
        }
    }

    /// Leaves a parameter only one plan, for good.
    pub fn pin(&mut self, parameter: usize, plan: usize) {
        self.possible[parameter].fill(false);
        self.possible[parameter][plan] = true;
    }

    /// The plans that remain for a parameter.
    pub fn plans(&self, parameter: usize) -> impl DoubleEndedIterator<Item = usize> + '_ {
        let possible = &self.possible[parameter];
        (0..possible.len()).filter(|&plan| possible[plan])
    }

    /// Moves to `prefix`, whose parent the sieve has entered and not left. False at a dead end.
    pub fn enter(&mut self, rules: &Rules, parameters: &[Parameter], prefix: &[usize]) -> bool {
        let depth = prefix.len();
        while let Some((_, parameter, plan)) = self.removed.pop_if(|entry| entry.0 >= depth) {
            self.possible[parameter][plan] = true;
        }
        let bounds_of = |position: usize| match prefix.get(position) {
            Some(&plan) => Bounds::exactly(&parameters[position].values[plan]),
            None => rules.bounds[position],
        };
        self.work += 1 + rules.bounding[depth].len();
        let clause = |&index: &usize| &rules.clauses[index];
        (depth > 0 || rules.allows_last_of(parameters, prefix))
            && (rules.bounding[depth].iter().map(clause)).all(|clause| clause.may_hold(bounds_of))
            && (rules.sifting[depth].iter().map(clause)).all(|c| self.sift(c, parameters, prefix))
    }

    /// Removes the values of the clause's open parameter that break it. False if none is left.
    fn sift(&mut self, clause: &Constraint, parameters: &[Parameter], prefix: &[usize]) -> bool {
        let open = clause.reads()[clause.reads().len() - 1];
        let mut any_left = false;
        let plans = self.possible[open].iter_mut().enumerate();
        for (plan, possible) in plans.filter(|(_, possible)| **possible) {
            self.work += 1;
            *possible = holds(clause, parameters, |p| *prefix.get(p).unwrap_or(&plan));
            any_left |= *possible;
            if !*possible {
                self.removed.push((prefix.len(), open, plan));
            }
        }
        any_left
    }
}
