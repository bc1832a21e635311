//! Integers and pointers as polynomials over arguments, program ids, ranges and loop counters.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::terms::{Depends, Loops, Term, TermId, digest};

/// A set of a tensor's axes, one bit each.
pub type Axes = u32;

pub fn axis_bit(axis: usize) -> Axes {
    u32::try_from(axis)
        .ok()
        .and_then(|axis| 1u32.checked_shl(axis))
        .unwrap_or(0)
}

#[derive(Clone)]
pub enum IndexKind {
    Argument,
    Program,
    /// `arange(0, extent)`.
    Range(i64),
    /// A loop's variable or its count of iterations, with its step if that is a constant.
    Counter(Option<i64>),
    /// `counter * extent + arange(0, extent)`: consecutive positions, whatever the extent.
    Sweep,
    /// `origin * extent + arange(0, extent)`, where the origin comes from the program id.
    Tile {
        origin: Factor,
        extent: i64,
    },
    /// True where the polynomial is negative.
    Negative(Index),
    /// An operation that polynomials cannot express.
    Operation(String, Vec<Index>),
    Data(TermId),
    Opaque,
}

/// What an atom is made from.
#[derive(Clone, Default)]
pub struct Uses {
    pub depends: Depends,
    pub loops: Loops,
    /// The loops that it varies with other than by a sweep.
    pub unswept: Loops,
    /// The greatest extent of its sweeps.
    pub chunk: i64,
    pub any_program: bool,
    /// The axes of the program ids that decide, other than by a tile, where its data was loaded.
    pub fetched_by: u8,
    /// The pointer arguments that it may point into.
    pub pointers: Vec<usize>,
    pub data: Vec<TermId>,
    pub depth: usize,
}

impl Uses {
    pub fn of<'f>(factors: impl Iterator<Item = &'f Factor>) -> Self {
        let mut all = Self::default();
        factors.for_each(|factor| all.include(&factor.atom.uses));
        all
    }

    /// For an expression that decides the order of a sum. There an entry of a table counts as
    /// much as the program id or the counter that chose it.
    pub fn for_an_order(mut self) -> Self {
        self.depends.programs |= self.fetched_by;
        self.depends.counters |= self.unswept;
        // The digests cover the data, whose order here would follow the identity of the atoms.
        self.data.clear();
        self
    }

    fn include(&mut self, other: &Uses) {
        self.depends |= other.depends;
        self.loops |= other.loops;
        self.unswept |= other.unswept;
        self.chunk = self.chunk.max(other.chunk);
        self.any_program |= other.any_program;
        self.fetched_by |= other.fetched_by;
        self.depth = self.depth.max(other.depth);
        for (ours, theirs) in [
            (&mut self.pointers, &other.pointers),
            (&mut self.data, &other.data),
        ] {
            for item in theirs {
                if !ours.contains(item) {
                    ours.push(*item);
                }
            }
        }
    }
}

pub struct Atom {
    pub kind: IndexKind,
    /// Tells atoms apart within one kernel.
    pub identity: u64,
    /// Is equal for atoms that mean the same in two configs.
    pub meaning: u64,
    pub uses: Uses,
}

/// An atom, and the axes along which it varies in the tensor at hand.
#[derive(Clone)]
pub struct Factor {
    pub atom: Rc<Atom>,
    pub axes: Axes,
    /// Those of the axes along which it varies other than by a sweep.
    pub unswept: Axes,
}

impl Factor {
    /// A factor that is the same along all axes.
    pub fn new(kind: IndexKind, identity: u64, meaning: u64, uses: Uses) -> Self {
        let atom = Rc::new(Atom {
            kind,
            identity,
            meaning,
            uses,
        });
        Self {
            atom,
            axes: 0,
            unswept: 0,
        }
    }

    /// An atom that means the same wherever `name` is the same.
    pub fn named(kind: IndexKind, name: impl std::hash::Hash, uses: Uses) -> Self {
        let identity = digest(name);
        Self::new(kind, identity, identity, uses)
    }

    pub fn range(extent: i64, axis: Axes) -> Self {
        Self::named(IndexKind::Range(extent), ("range", extent), Uses::default()).along(axis, axis)
    }

    pub fn along(mut self, axes: Axes, unswept: Axes) -> Self {
        (self.axes, self.unswept) = (axes, unswept);
        self
    }

    /// Whether it differs between the elements of a tensor or the iterations of a loop.
    pub fn varies(&self) -> bool {
        self.axes != 0 || self.atom.uses.loops != 0
    }

    fn key(&self) -> (u64, Axes) {
        (self.atom.identity, self.axes)
    }
}

/// The `axes` and the `unswept` axes of all the factors together.
pub fn axes_of<'f>(factors: impl Iterator<Item = &'f Factor>) -> (Axes, Axes) {
    factors.fold((0, 0), |all, f| (all.0 | f.axes, all.1 | f.unswept))
}

impl PartialEq for Factor {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Factor {}

impl PartialOrd for Factor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Factor {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

/// A sum of products of factors, each with its coefficient.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Index(BTreeMap<Vec<Factor>, i64>);

impl From<Factor> for Index {
    fn from(factor: Factor) -> Self {
        Self::from_iter([(vec![factor], 1)])
    }
}

impl FromIterator<(Vec<Factor>, i64)> for Index {
    fn from_iter<I: IntoIterator<Item = (Vec<Factor>, i64)>>(products: I) -> Self {
        let mut sum = Self::default();
        products
            .into_iter()
            .for_each(|(factors, by)| sum.add_product(factors, by));
        sum
    }
}

impl Index {
    pub fn constant(value: i64) -> Self {
        Self::from_iter([(Vec::new(), value)])
    }

    pub fn products(&self) -> impl ExactSizeIterator<Item = (&[Factor], i64)> {
        self.0.iter().map(|(factors, &by)| (factors.as_slice(), by))
    }

    pub fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.0.keys().flatten()
    }

    pub fn coefficient(&self, factors: &[Factor]) -> i64 {
        self.0.get(factors).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.factors()
            .next()
            .is_none()
            .then(|| self.coefficient(&[]))
    }

    /// The factors, if the polynomial is their product and nothing else.
    pub fn as_product(&self) -> Option<&[Factor]> {
        let (factors, by) = self.products().exactly_one().ok()?;
        (by == 1).then_some(factors)
    }

    pub fn add_product(&mut self, mut factors: Vec<Factor>, by: i64) {
        factors.sort();
        match self.coefficient(&factors).wrapping_add(by) {
            0 => self.0.remove(&factors),
            sum => self.0.insert(factors, sum),
        };
    }

    /// `self + other * by`.
    pub fn plus(&self, other: &Self, by: i64) -> Self {
        let mut sum = self.clone();
        other
            .products()
            .for_each(|(f, c)| sum.add_product(f.to_vec(), c.wrapping_mul(by)));
        sum
    }

    pub fn times(&self, other: &Self) -> Self {
        iproduct!(&self.0, &other.0)
            .map(|((a, a_by), (b, b_by))| ([&a[..], b].concat(), a_by.wrapping_mul(*b_by)))
            .collect()
    }

    /// The products that have a factor of the kind wanted.
    pub fn part(&self, wanted: impl Fn(&Factor) -> bool) -> Self {
        let kept = self.0.iter().filter(|(all, _)| all.iter().any(&wanted));
        Self(kept.map(|(all, &by)| (all.clone(), by)).collect())
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn uses(&self) -> Uses {
        Uses::of(self.factors())
    }

    /// The same polynomial in a tensor where what was axis `i` lies along the axes `to[i]`.
    pub fn moved(&self, to: &[Axes]) -> Self {
        let map = |axes: Axes| {
            let kept = (0..to.len()).filter(|&from| axes & axis_bit(from) != 0);
            kept.fold(0, |all, from| all | to[from])
        };
        let factor = |f: &Factor| f.clone().along(map(f.axes), map(f.unswept));
        self.products()
            .map(|(factors, by)| (factors.iter().map(factor).collect(), by))
            .collect()
    }

    pub fn identity(&self) -> u64 {
        self.digest(|factor| digest(factor.key()))
    }

    pub fn meaning(&self) -> u64 {
        self.digest(|factor| factor.atom.meaning)
    }

    /// Sums the digests of the parts, since their order follows identity and not meaning.
    pub fn digest(&self, of: impl Fn(&Factor) -> u64) -> u64 {
        let product = |factors: &[Factor]| factors.iter().map(&of).fold(0, u64::wrapping_add);
        self.products()
            .map(|(f, by)| digest((product(f), by)))
            .fold(0, u64::wrapping_add)
    }
}

/// A term that stands for index expressions with the given digest.
pub fn index_term(name: &str, aspect: &'static str, meaning: u64, uses: Uses) -> Term {
    Term {
        depends: uses.depends,
        ..Term::new(name, uses.data).hidden(aspect, meaning)
    }
}
