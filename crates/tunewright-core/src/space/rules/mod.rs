//! A grid's constraints, arranged so that a walk through the parameters meets dead ends early.

mod scan;
mod sieve;

use std::sync::{Arc, OnceLock};

pub(super) use scan::Scan;
pub(super) use sieve::Sieve;

use super::Parameter;
use crate::Value;
use crate::constraint::{Bounds, Constraint, Part};

/// A clause is copied for each parameter that it reads, so a wider one is not folded.
const MAX_FOLDED_READS: usize = 128;

/// A clause at one depth.
#[derive(Clone, Debug)]
struct Stage {
    clause: usize,
    /// What is left of it, with its decided parts taken out.
    folded: Option<Constraint>,
}

/// Every list from `ready` to `folded_context` has an entry for each number of decided parameters, from none
/// to all. The parts that are folded out of clauses have the positions after the parameters'.
#[derive(Clone, Debug)]
pub(super) struct Rules {
    parameters: Arc<[Parameter]>,
    clauses: Vec<Constraint>,
    parts: Vec<Part>,
    /// The parts whose last parameter has just been decided.
    ready: Vec<Vec<usize>>,
    /// The clauses whose last parameter has just been decided.
    decided: Vec<Vec<usize>>,
    /// The clauses that have just been left with one open parameter, whose values they now sift.
    sifting: Vec<Vec<Stage>>,
    /// The clauses that have just learnt a parameter and still have several open.
    bounding: Vec<Vec<Stage>>,
    /// The decided parameters that share a clause with an open one. No other matters from here on.
    pub context: Vec<Vec<usize>>,
    /// The same for the folded clauses: the decided parameters and the parts that they read.
    folded_context: Vec<Vec<usize>>,
    bounds: Vec<Option<Bounds>>,
    /// Made by the first walk, so that looking up a winner does not pay for it.
    domains: OnceLock<Vec<Arc<[usize]>>>,
}

impl Rules {
    pub fn new(parameters: &Arc<[Parameter]>, constraints: &[Constraint]) -> Self {
        fn lists<T: Clone>(parameters: &[Parameter]) -> Vec<Vec<T>> {
            vec![Vec::new(); parameters.len() + 1]
        }
        let mut rules = Self {
            parameters: Arc::clone(parameters),
            clauses: Vec::new(),
            parts: Vec::new(),
            ready: lists(parameters),
            decided: lists(parameters),
            sifting: lists(parameters),
            bounding: lists(parameters),
            context: lists(parameters),
            folded_context: lists(parameters),
            bounds: parameters.iter().map(|p| Bounds::of(&p.values)).collect(),
            domains: OnceLock::new(),
        };
        for clause in constraints.iter().flat_map(Constraint::clauses) {
            rules.add(clause);
        }
        for context in rules.context.iter_mut().chain(&mut rules.folded_context) {
            context.sort_unstable();
            context.dedup();
        }
        rules
    }

    fn add(&mut self, whole: Constraint) {
        let parameters = &self.parameters;
        let (clause, reads) = (self.clauses.len(), whole.reads());
        self.decided[reads.last().map_or(0, |last| last + 1)].push(clause);
        let is_whole =
            |p: usize| !(parameters[p].values.iter()).any(|v| matches!(v, Value::Float(_)));
        let mut folded =
            (reads.len() <= MAX_FOLDED_READS).then(|| whole.sorted(|p| self.bounds[p], is_whole));
        for known in 1..reads.len() {
            let (depth, next) = (reads[known - 1] + 1, reads[known]);
            let (open, first_part) = (depth..parameters.len(), self.parts.len());
            folded = folded.map(|folded| folded.folded(open.clone(), &mut self.parts));
            self.ready[depth].extend(first_part..self.parts.len());
            let left = folded.as_ref().map_or(reads, Constraint::reads);
            for later in depth..=next {
                self.context[later].extend(&reads[..known]);
                self.folded_context[later].extend(left.iter().filter(|read| !open.contains(read)));
            }
            let stages = if known + 1 == reads.len() {
                &mut self.sifting
            } else {
                &mut self.bounding
            };
            stages[depth].push(Stage {
                clause,
                folded: folded.clone(),
            });
        }
        self.clauses.push(whole);
    }

    /// For each parameter, the plans that keep the clauses which read no other.
    pub fn domains(&self) -> &[Arc<[usize]>] {
        let domain = |(position, parameter): (usize, &Parameter)| {
            let decided = self.decided[position + 1].iter();
            let clauses = decided.map(|&clause| &self.clauses[clause]);
            let own = Vec::from_iter(clauses.filter(|clause| clause.reads().len() == 1));
            let keeps = |&plan: &usize| {
                (own.iter())
                    .all(|clause| clause.holds(|_| &parameter.values[plan]).unwrap_or(false))
            };
            (0..parameter.values.len()).filter(keeps).collect()
        };
        (self.domains).get_or_init(|| self.parameters.iter().enumerate().map(domain).collect())
    }

    /// The most work that a walk from the first parameter to the last takes with no dead end.
    pub fn straight_work(&self) -> usize {
        let domains = self.domains();
        let work = |clause: &Constraint| {
            let sifted = clause.reads().last().map(|&p| domains[p].len());
            1 + clause.reads().len() + sifted.unwrap_or(0)
        };
        domains.len() + self.clauses.iter().map(work).sum::<usize>()
    }

    /// Whether the clauses that the last plan of `prefix` decides all hold.
    pub fn allows_last_of(&self, prefix: &[usize]) -> bool {
        let value_of = |position: usize| &self.parameters[position].values[prefix[position]];
        let keeps = |&clause: &usize| self.clauses[clause].holds(value_of).unwrap_or(false);
        let clauses = self.decided.get(prefix.len());
        clauses.is_some_and(|clauses| clauses.iter().all(keeps))
    }
}
