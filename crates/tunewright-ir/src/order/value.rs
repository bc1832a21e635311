//! What the analysis knows of one SSA value.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::bounds::rounded_offsets;
use super::index::{Axes, Factor, Index, IndexKind, Uses, axes_of, index_term};
use super::terms::{Term, TermId, TermRole, Terms, digest};
use super::tiling::fold;

#[derive(Clone)]
pub enum Content {
    /// An integer, pointer or mask.
    Index(Rc<Index>),
    /// Anything loaded or computed in floating point.
    Data(TermId),
}

#[derive(Clone)]
pub struct SymbolicValue {
    pub content: Content,
    pub footprint: Footprint,
    /// The address of the first load behind it. It tells apart the loads of an unrolled sum.
    pub anchor: Option<Rc<Index>>,
}

impl From<Index> for SymbolicValue {
    fn from(index: Index) -> Self {
        Self::index(index, Footprint::default())
    }
}

impl SymbolicValue {
    pub fn index(index: Index, footprint: Footprint) -> Self {
        Self {
            content: Content::Index(Rc::new(index)),
            footprint,
            anchor: None,
        }
    }

    pub fn data(term: TermId, footprint: Footprint) -> Self {
        Self {
            content: Content::Data(term),
            footprint,
            anchor: None,
        }
    }

    pub fn is_index(&self) -> bool {
        matches!(self.content, Content::Index(_))
    }

    pub fn to_index(&self, terms: &Terms) -> Index {
        let term = match &self.content {
            Content::Index(index) => return Index::clone(index),
            Content::Data(term) => *term,
        };
        let mut uses = Uses::default();
        for factor in self.footprint.factors() {
            uses.loops |= factor.atom.uses.loops;
            uses.unswept |= factor.atom.uses.unswept;
            uses.chunk = uses.chunk.max(factor.atom.uses.chunk);
        }
        uses.depends = terms[term].depends;
        uses.loops |= uses.depends.carried;
        uses.unswept |= uses.depends.carried;
        if let Some(address) = self.anchor.as_deref().map(|address| fold(address).uses()) {
            uses.fetched_by = address.depends.programs | address.fetched_by;
        }
        uses.data.push(term);
        let (axes, unswept) = axes_of(self.footprint.factors());
        let (identity, meaning) = (digest(("data", term)), terms[term].digest);
        let factor = Factor::new(IndexKind::Data(term), identity, meaning, uses);
        factor.along(axes, unswept).into()
    }

    pub fn as_constant(&self, terms: &Terms) -> Option<f64> {
        match &self.content {
            Content::Index(index) => index.as_constant().map(|value| value as f64),
            Content::Data(term) => match terms[*term].role {
                TermRole::Constant(value) => Some(value),
                _ => None,
            },
        }
    }

    /// The footprint of the value when it is used as data.
    pub fn reach(&self) -> Footprint {
        let mut footprint = self.footprint.clone();
        if let Content::Index(index) = &self.content {
            footprint.add(index);
        }
        footprint
    }

    /// The same value in a tensor where what was axis `i` lies along the axes `to[i]`.
    pub fn moved(&self, to: &[Axes]) -> Self {
        let content = match &self.content {
            Content::Index(index) => Content::Index(Rc::new(index.moved(to))),
            data => data.clone(),
        };
        Self {
            content,
            footprint: self.footprint.moved(to),
            anchor: self.anchor.clone(),
        }
    }
}

/// How the addresses and masks behind a value vary along its axes and from one iteration to the
/// next. This decides which elements meet in a reduction or in a value that a loop carries.
#[derive(Clone, Default)]
pub struct Footprint {
    varying: BTreeSet<Rc<Index>>,
    /// The offsets that are rounded to whole blocks, which move the start of a sum with the block.
    starts: BTreeSet<u64>,
}

impl Footprint {
    pub fn union(parts: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.varying.extend(part.borrow().varying.iter().cloned());
            all.starts.extend(&part.borrow().starts);
        }
        all
    }

    pub fn add(&mut self, index: &Index) {
        let folded = fold(index);
        self.starts.extend(rounded_offsets(&folded));
        self.insert(&folded);
    }

    fn insert(&mut self, folded: &Index) {
        let varying = folded.part(Factor::varies);
        if !varying.is_zero() {
            self.varying.insert(Rc::new(varying));
        }
    }

    pub fn size(&self) -> usize {
        self.varying.len() + self.starts.len()
    }

    pub fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.varying.iter().flat_map(|index| index.factors())
    }

    pub fn moved(&self, to: &[Axes]) -> Self {
        let mut moved = Self {
            starts: self.starts.clone(),
            ..Self::default()
        };
        self.varying
            .iter()
            .for_each(|index| moved.insert(&index.moved(to)));
        moved
    }

    /// A term for the parts of the addresses and masks that have a factor of the kind wanted.
    pub fn walk(&self, wanted: impl Fn(&Factor) -> bool) -> Term {
        let parts = self.varying.iter().map(|index| index.part(&wanted));
        let parts = Vec::from_iter(parts.filter(|part| !part.is_zero()));
        let meanings = BTreeSet::from_iter(parts.iter().map(Index::meaning));
        let uses = Uses::of(parts.iter().flat_map(Index::factors));
        index_term(
            "sum",
            "which elements it takes, or their order",
            digest((meanings, &self.starts)),
            uses.for_an_order(),
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    /// No lane is masked.
    Absent,
    /// They hold this, or NaN if that is not known.
    Of(f64),
    /// They hold zero, and no other lane holds less.
    Least,
}

pub(super) const UNKNOWN: Padding = Padding::Of(f64::NAN);

impl Padding {
    pub(super) fn value(self) -> Option<f64> {
        match self {
            Self::Absent => None,
            Self::Of(value) => Some(value),
            Self::Least => Some(0.0),
        }
    }

    /// Whether it cannot change the result of an order-free `operation`.
    pub fn is_ignored_by(self, operation: &str) -> bool {
        let Some(value) = self.value() else {
            return true;
        };
        let is_extreme = |sign: f64| sign * value >= f64::from(i32::MAX);
        match operation.trim_start_matches("arith.") {
            "addi" | "ori" | "xori" | "maxui" => value == 0.0,
            "muli" => value == 1.0,
            "andi" | "minui" => value == -1.0,
            "maxsi" => self == Self::Least || is_extreme(-1.0),
            "minsi" => is_extreme(1.0),
            "maxnumf" | "maximumf" => self == Self::Least || value == f64::NEG_INFINITY,
            _ => value == f64::INFINITY,
        }
    }
}
