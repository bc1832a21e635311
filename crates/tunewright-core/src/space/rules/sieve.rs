//! The state of a walk through a grid's rules.

use std::ops::Range;
use std::sync::Arc;

use super::{Parameter, Rules, Scan, Stage};
use crate::Value;
use crate::constraint::{Bounds, Constraint};

/// The values that remain possible for each open parameter, as a walk goes down and up.
#[derive(Clone, Debug, Default)]
pub(in crate::space) struct Sieve {
    /// The plans to look at. A long list with few usable values then costs what those few do.
    domains: Vec<Arc<[usize]>>,
    possible: Vec<Vec<bool>>,
    /// Each removed value, as the depth that removed it, its parameter and its position.
    removed: Vec<(usize, usize, usize)>,
    /// The values of the rules' parts, as far as the prefix decides them.
    parts: Vec<Value>,
    /// The depth at which a part could not be kept. From there on the clauses are read whole.
    unfolded_from: Option<usize>,
    /// The clauses evaluated so far.
    pub work: usize,
}

impl Sieve {
    pub fn new(rules: &Rules) -> Self {
        let all = |parameter: &Parameter| vec![true; parameter.values.len()];
        Self {
            domains: rules.domains().to_vec(),
            possible: rules.parameters.iter().map(all).collect(),
            ..Self::default()
        }
    }

    /// Leaves a parameter only one plan, for good.
    pub fn pin(&mut self, parameter: usize, plan: usize) {
        let domain = &mut self.domains[parameter];
        *domain = domain.binary_search(&plan).iter().map(|_| plan).collect();
    }

    /// Whether a plan of its domain remains for a parameter.
    pub fn has(&self, parameter: usize, plan: usize) -> bool {
        self.possible[parameter][plan]
    }

    /// The plans that remain for a parameter.
    pub fn plans(&self, parameter: usize) -> impl DoubleEndedIterator<Item = usize> + '_ {
        let possible = &self.possible[parameter];
        (self.domains[parameter].iter().copied()).filter(|&plan| possible[plan])
    }

    /// Moves to `prefix`, whose parent the sieve has entered and not left. False at a dead end.
    pub fn enter(&mut self, rules: &Rules, prefix: &[usize]) -> bool {
        let depth = prefix.len();
        while let Some((_, parameter, plan)) = self.removed.pop_if(|entry| entry.0 >= depth) {
            self.possible[parameter][plan] = true;
        }
        self.work += 1 + rules.bounding[depth].len() + rules.sifting[depth].len();
        let has_plans = || self.domains.iter().all(|domain| !domain.is_empty());
        (depth > 0 || rules.allows_last_of(prefix) && has_plans())
            && self.fold(rules, prefix)
            && self.bound(rules, prefix)
            && (rules.sifting[depth].iter()).all(|stage| self.sift(stage, rules, prefix))
    }

    /// All that the designs below `prefix`, which was just entered, depend on. `None` if no other
    /// prefix can have the same.
    pub fn summary(&self, rules: &Rules, prefix: &[usize]) -> Option<Vec<u64>> {
        let (depth, is_folded) = (prefix.len(), self.unfolded_from.is_none());
        let context = if is_folded {
            &rules.folded_context[depth]
        } else {
            &rules.context[depth]
        };
        if context.iter().take_while(|&&read| read < depth).count() == depth {
            return None;
        }
        let mut words = Vec::with_capacity(2 + 2 * context.len());
        words.extend([depth as u64, u64::from(is_folded)]);
        for &read in context {
            match read
                .checked_sub(self.possible.len())
                .map(|part| &self.parts[part])
            {
                None => words.push(prefix[read] as u64),
                Some(Value::Bool(value)) => words.extend([0, u64::from(*value)]),
                Some(Value::Int(value)) => words.extend([1, value.cast_unsigned()]),
                Some(Value::Float(value)) => words.extend([2, value.to_bits()]),
                Some(Value::None | Value::Text(_)) => return None,
            }
        }
        Some(words)
    }

    fn clause<'a>(&self, rules: &'a Rules, stage: &'a Stage) -> &'a Constraint {
        let folded = stage
            .folded
            .as_ref()
            .filter(|_| self.unfolded_from.is_none());
        folded.unwrap_or(&rules.clauses[stage.clause])
    }

    /// Works out the parts that the last plan decides. False if that shows a clause to have no value.
    fn fold(&mut self, rules: &Rules, prefix: &[usize]) -> bool {
        self.unfolded_from = self.unfolded_from.filter(|&depth| depth < prefix.len());
        self.parts.resize(rules.parts.len(), Value::None);
        for &index in &rules.ready[prefix.len()] {
            if self.unfolded_from.is_some() {
                break;
            }
            let part = &rules.parts[index];
            match part.value(|read| self.value(rules, read, || prefix[read])) {
                Ok(Some(value)) => self.parts[index] = value,
                Err(_) if part.is_needed => return false,
                Ok(None) | Err(_) => self.unfolded_from = Some(prefix.len()),
            }
        }
        true
    }

    /// Whether a clause may hold below `prefix`, with one open parameter `narrowed` to some plans.
    fn may_hold(
        &self,
        stage: &Stage,
        rules: &Rules,
        prefix: &[usize],
        narrowed: Option<(usize, Range<usize>)>,
    ) -> bool {
        let narrowed =
            narrowed.map(|(open, plans)| (open, Bounds::of(&rules.parameters[open].values[plans])));
        let clause = self.clause(rules, stage);
        clause.may_hold(|read| match (narrowed, rules.bounds.get(read)) {
            (Some((open, bounds)), _) if read == open => bounds,
            (_, Some(&bounds)) if read >= prefix.len() => bounds,
            _ => Bounds::exactly(self.value(rules, read, || prefix[read])),
        })
    }

    /// False if the bounds of the open parameters show that a clause cannot hold.
    fn bound(&self, rules: &Rules, prefix: &[usize]) -> bool {
        let depth = prefix.len();
        let mut stages = rules.bounding[depth].iter().chain(&rules.sifting[depth]);
        stages.all(|stage| self.may_hold(stage, rules, prefix, None))
    }

    /// Whether bounds show that none of `plans` can follow `prefix`.
    pub fn excludes(&self, rules: &Rules, prefix: &[usize], plans: Range<usize>) -> bool {
        let depth = prefix.len();
        let may_hold = |stage| self.may_hold(stage, rules, prefix, Some((depth, plans.clone())));
        !rules.bounding[depth].iter().all(may_hold)
    }

    /// Removes the values of the clause's open parameter that break it. False if none is left.
    fn sift(&mut self, stage: &Stage, rules: &Rules, prefix: &[usize]) -> bool {
        let clause = self.clause(rules, stage);
        let reads = rules.clauses[stage.clause].reads();
        let open = reads[reads.len() - 1];
        let domain = Arc::clone(&self.domains[open]);
        let mut scan = Scan::new(&domain);
        let (mut any_left, mut may_hold) = (false, true);
        while let Some(plan) = scan.next() {
            if !self.possible[open][plan] {
                continue;
            }
            self.work += usize::from(may_hold);
            let value_of = |read| self.value(rules, read, || *prefix.get(read).unwrap_or(&plan));
            let holds = may_hold && clause.holds(value_of).unwrap_or(false);
            if let Some(rest) = scan.note(holds) {
                may_hold = self.may_hold(stage, rules, prefix, Some((open, rest)));
            }
            any_left |= holds;
            if !holds {
                self.possible[open][plan] = false;
                self.removed.push((prefix.len(), open, plan));
            }
        }
        any_left
    }

    /// The value at the position `read`: a parameter's under its `plan`, or else a part's.
    #[inline]
    fn value<'a>(&'a self, rules: &'a Rules, read: usize, plan: impl Fn() -> usize) -> &'a Value {
        match rules.parameters.get(read) {
            Some(parameter) => &parameter.values[plan()],
            None => &self.parts[read - rules.parameters.len()],
        }
    }
}
