//! Recognises the index expressions whose meaning does not depend on a block size.

use itertools::Itertools;

use super::index::{Factor, Index, IndexKind, Uses, axes_of};
use super::terms::{Loops, digest};

/// Bounds and masks nest no deeper. Forgetting deeper structure keeps every recursion shallow.
const DEEPEST_STRUCTURE: usize = 8;

/// Rewrites each `start * extent + arange(0, extent)` as one sweep or tile.
pub fn fold(index: &Index) -> Index {
    let mut folded = index.clone();
    for (factors, by) in index.products() {
        let range = (0..factors.len()).find_map(|at| match factors[at].atom.kind {
            IndexKind::Range(extent) => Some((at, extent)),
            _ => None,
        });
        let Some((at, extent)) = range else { continue };
        let mut stride = factors.to_vec();
        let range = stride.remove(at);

        let starts = folded.products().filter_map(|(factors, start_by)| {
            let start = extra_factor(factors, &stride)?;
            let step = match start.atom.kind {
                IndexKind::Counter(step) => step?,
                _ if places_tiles(start) => 1,
                _ => return None,
            };
            let adjoins = start_by.checked_mul(step)? == by.checked_mul(extent)?;
            adjoins.then(|| (start.clone(), start_by))
        });
        if let Some((start, start_by)) = starts.max_by_key(|(start, _)| start.atom.uses.loops) {
            let with = |factor: Factor| [stride.as_slice(), &[factor]].concat();
            folded.add_product(factors.to_vec(), by.wrapping_neg());
            folded.add_product(with(start.clone()), start_by.wrapping_neg());
            folded.add_product(with(join(start, &range, extent)), by);
        }
    }
    folded
}

/// The one factor that `product` has beyond those of `stride`.
fn extra_factor<'p>(product: &'p [Factor], stride: &[Factor]) -> Option<&'p Factor> {
    let at = product
        .iter()
        .zip(stride)
        .take_while(|(a, b)| a == b)
        .count();
    (product.get(at + 1..)? == &stride[at..]).then(|| &product[at])
}

fn places_tiles(factor: &Factor) -> bool {
    let uses = &factor.atom.uses;
    factor.axes == 0 && uses.any_program && uses.loops == 0 && uses.data.is_empty()
}

fn join(start: Factor, range: &Factor, extent: i64) -> Factor {
    let identity = digest((start.atom.identity, extent));
    if start.atom.uses.loops != 0 {
        let uses = Uses {
            loops: start.atom.uses.loops,
            chunk: extent,
            ..Uses::default()
        };
        return Factor::new(IndexKind::Sweep, identity, digest("sweep"), uses).along(range.axes, 0);
    }
    let uses = Uses {
        any_program: true,
        depth: start.atom.uses.depth,
        ..Uses::default()
    };
    let kind = IndexKind::Tile {
        origin: start,
        extent,
    };
    Factor::new(kind, identity, digest("tile"), uses).along(range.axes, range.axes)
}

/// The result of an operation that is not a polynomial.
pub fn operation(name: &str, operands: &[Index]) -> Index {
    compound(name, operands, |folded| {
        IndexKind::Operation(name.to_owned(), folded)
    })
}

/// The mask `difference < 0`.
pub fn negative(difference: Index) -> Index {
    compound("negative", &[difference], |mut folded| {
        IndexKind::Negative(folded.pop().unwrap_or_default())
    })
}

fn compound(name: &str, operands: &[Index], kind: impl FnOnce(Vec<Index>) -> IndexKind) -> Index {
    let folded: Vec<_> = operands.iter().map(fold).collect();
    let factors = || folded.iter().flat_map(Index::factors);
    let (mut uses, (axes, unswept)) = (Uses::of(factors()), axes_of(factors()));
    uses.depth += 1;
    let identity = digest((name, operands.iter().map(Index::identity).collect_vec()));
    let meaning = digest((name, folded.iter().map(Index::meaning).collect_vec()));
    let kind = if uses.depth > DEEPEST_STRUCTURE {
        IndexKind::Opaque
    } else {
        kind(folded)
    };
    Index::from(Factor::new(kind, identity, meaning, uses).along(axes, unswept))
}

/// The comparisons that a mask joins with "and", if that is all it is.
pub fn comparisons(mask: &Index) -> Option<&[Factor]> {
    mask.as_product().filter(|all| {
        all.iter()
            .all(|f| matches!(f.atom.kind, IndexKind::Negative(_)))
    })
}

/// The conditions of a mask, without those that only keep an index inside the data. Configs whose
/// blocks divide the data evenly often leave those out.
pub fn conditions(mask: &Index) -> Vec<Index> {
    match comparisons(mask) {
        Some(all) => all
            .iter()
            .filter(|f| !is_guard(f))
            .cloned()
            .map(Index::from)
            .collect(),
        None if mask.as_constant() == Some(1) => Vec::new(),
        None => vec![mask.clone()],
    }
}

/// Whether it reads `position < size`, for a size that is an argument or that ends the last tile.
fn is_guard(comparison: &Factor) -> bool {
    let IndexKind::Negative(difference) = &comparison.atom.kind else {
        return false;
    };
    let mut sizes = difference.products().filter(|&(_, by)| by < 0);
    let (Some((size, -1..0) | (size @ [], _)), None) = (sizes.next(), sizes.next()) else {
        return false;
    };
    let unit_steps = difference
        .part(|f| f.axes != 0)
        .products()
        .all(|(_, by)| by == 1);
    let bounded = match size {
        [] => difference
            .factors()
            .all(|f| matches!(f.atom.kind, IndexKind::Tile { .. } | IndexKind::Program)),
        _ => {
            size.iter()
                .all(|f| matches!(f.atom.kind, IndexKind::Argument))
                && difference.coefficient(&[]) == 0
        }
    };
    unit_steps && bounded
}

/// A comparison of a loop's sweep with the program's own tile, as in a causal mask.
#[derive(Clone)]
pub struct Diagonal {
    pub swept_by: Loops,
    pub origin: Factor,
    pub extent: i64,
    /// Whether it holds early in the sweep and fails later, or the reverse.
    pub holds_early: bool,
}

pub fn diagonal(comparison: &Factor) -> Option<Diagonal> {
    let IndexKind::Negative(difference) = &comparison.atom.kind else {
        return None;
    };
    let varying = difference.part(Factor::varies);
    let mut products: Vec<_> = varying.products().collect();
    products.sort_by_key(|(factors, _)| factors.iter().any(|f| f.atom.uses.loops != 0));
    let [([tile], tile_by), ([sweep], sweep_by @ (1 | -1))] = products[..] else {
        return None;
    };
    match (&tile.atom.kind, &sweep.atom.kind) {
        (IndexKind::Tile { origin, extent }, IndexKind::Sweep) if tile_by == -sweep_by => {
            Some(Diagonal {
                swept_by: sweep.atom.uses.loops,
                origin: origin.clone(),
                extent: *extent,
                holds_early: sweep_by == 1,
            })
        }
        _ => None,
    }
}
