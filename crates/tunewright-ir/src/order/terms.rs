//! Formulas for one element of a tensor, with shapes and layouts left out unless they matter.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Operands always have lower numbers than the terms that use them.
pub type TermId = usize;
/// A set of loops, one bit each.
pub type Loops = u64;

/// One thing that two configs must agree on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Fact {
    /// An aspect and its value in words.
    Shown(&'static str, String),
    /// An aspect and the digest of an index expression.
    Hidden(&'static str, u64),
}

/// What later steps of the analysis need to recognise. It takes no part in comparisons.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum TermRole {
    #[default]
    Plain,
    Constant(f64),
    /// Its operand, with a note of how many values an order-free operation took in, and of the
    /// loops that sweep the reduced axis. The operation is left out if padding can change its result.
    Extent {
        of: Option<&'static str>,
        swept: Loops,
    },
    /// An order-free operation carried through a loop.
    Running(&'static str),
    /// A reduction of its first operand by this one operation.
    Reduction(&'static str),
    /// Its operand, with the elements in an order that the compiler chose.
    Reordered,
    /// The products of a dot, not yet added to anything.
    Products,
    /// Adds products to an accumulator in groups of `group`. In the loops of `seamless`, each
    /// iteration goes on where the last one stopped.
    Dot {
        group: u32,
        seamless: Loops,
    },
}

/// What a term or an index depends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Depends {
    /// The unfinished loops whose carried values it uses.
    pub carried: Loops,
    /// The axes of the program ids that it uses other than to place a tile, one bit each.
    pub programs: u8,
    /// The loops whose counters it uses other than in a sweep.
    pub counters: Loops,
    pub grid: bool,
    /// The floats in memory, or a reduction of a whole tile.
    pub contents: bool,
}

impl std::ops::BitOrAssign for Depends {
    fn bitor_assign(&mut self, other: Self) {
        self.carried |= other.carried;
        self.programs |= other.programs;
        self.counters |= other.counters;
        self.grid |= other.grid;
        self.contents |= other.contents;
    }
}

#[derive(Debug, Clone, Default)]
pub struct Term {
    pub name: String,
    pub facts: Vec<Fact>,
    pub operands: Vec<TermId>,
    pub role: TermRole,
    pub depends: Depends,
    pub line: Option<String>,
    pub digest: u64,
}

impl Term {
    pub fn new(name: &str, operands: impl Into<Vec<TermId>>) -> Self {
        Self {
            name: name.to_owned(),
            operands: operands.into(),
            ..Self::default()
        }
    }

    pub fn shown(mut self, aspect: &'static str, value: impl ToString) -> Self {
        self.facts.push(Fact::Shown(aspect, value.to_string()));
        self
    }

    pub fn hidden(mut self, aspect: &'static str, digest: u64) -> Self {
        self.facts.push(Fact::Hidden(aspect, digest));
        self
    }

    pub fn role(self, role: TermRole) -> Self {
        Self { role, ..self }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Terms(Vec<Term>);

impl std::ops::Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.0[id]
    }
}

impl Terms {
    pub fn add(&mut self, mut term: Term) -> TermId {
        let operands: Vec<_> = term.operands.iter().map(|&id| self[id].digest).collect();
        term.digest = digest((&term.name, &term.facts, operands));
        for &id in &term.operands {
            term.depends |= self.0[id].depends;
        }
        self.0.push(term);
        self.0.len() - 1
    }

    pub fn next_id(&self) -> TermId {
        self.0.len()
    }

    /// Marks a term as covering the whole of a loop, so that it no longer varies within it.
    pub fn finish_loop(&mut self, id: TermId, finished: Loops) {
        self.0[id].depends.carried &= !finished;
    }

    /// The term without its extent, if it is a reduction that `operation` goes on with across
    /// programs, or else across the iterations of the given loop.
    pub fn continued_by(&self, id: TermId, operation: &str, across: Option<Loops>) -> TermId {
        match (self[id].role, self[id].operands.first()) {
            (TermRole::Extent { of, swept }, Some(&inner))
                if of == Some(operation) && across.is_none_or(|across| swept & across != 0) =>
            {
                inner
            }
            _ => id,
        }
    }

    pub fn first_use_of_grid(&self, root: TermId) -> Option<String> {
        let uses_grid = |id: &TermId| self[*id].depends.grid;
        let path = std::iter::successors(Some(root).filter(uses_grid), |&id| {
            self[id].operands.iter().copied().find(uses_grid)
        });
        path.last().map(|id| self.describe(id))
    }

    fn describe(&self, id: TermId) -> String {
        let Term { name, line, .. } = &self[id];
        let name = name
            .split_once('.')
            .map_or(name.as_str(), |(_dialect, name)| name);
        line.as_ref().map_or_else(
            || format!("the {name}"),
            |line| format!("the {name} at {line}"),
        )
    }

    /// Follows the differing operands of two terms down to the first difference of their own.
    pub fn compare(
        &self,
        mut id: TermId,
        baseline: &Self,
        mut other: TermId,
    ) -> Result<(), String> {
        while self[id].digest != baseline[other].digest {
            let (ours, theirs) = (&self[id], &baseline[other]);
            let what = self.describe(id);
            if ours.name != theirs.name {
                return Err(format!(
                    "{what} takes the place of {}",
                    baseline.describe(other)
                ));
            }
            let fact = ours.facts.iter().zip(&theirs.facts).find(|(a, b)| a != b);
            let mut operands = ours.operands.iter().zip(&theirs.operands);
            match (
                fact,
                operands.find(|&(&a, &b)| self[a].digest != baseline[b].digest),
            ) {
                (Some((Fact::Shown(aspect, a), Fact::Shown(same, b))), _) if aspect == same => {
                    return Err(format!("{what} has {aspect} {a}; the baseline has {b}"));
                }
                (_, Some((&a, &b))) => (id, other) = (a, b),
                (Some((Fact::Shown(aspect, _) | Fact::Hidden(aspect, _), _)), None) => {
                    return Err(format!("{what} differs from the baseline's in {aspect}"));
                }
                (None, None) => return Err(format!("{what} has other parts than the baseline's")),
            }
        }
        Ok(())
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
