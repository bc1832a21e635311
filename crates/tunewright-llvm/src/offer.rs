//! The hints that are worth trying on a loop: those that LLVM obeys, that keep the loop's results,
//! and that are not what LLVM does by itself.

use crate::hints::Hints;
use crate::probe::{Answers, LoopShape};

const INTERLEAVES: [u32; 4] = [1, 2, 4, 8];
const UNROLLS: [u32; 5] = [1, 2, 4, 8, 16];

/// Each step of unrolling an outer loop copies all the loops within it.
const MAX_OUTER_UNROLL: u32 = 4;

/// Past this, registers spill and one compile can take many seconds. A step may be longer if it
/// is at most twice that of the untuned loop.
const MAX_STEP: u32 = 64;

pub struct PlanRules {
    pub answers: Answers,
    pub may_reorder: bool,
    pub has_near_dependence: bool,
    pub is_outer: bool,
    /// The mean length of a run of the loop, in its longest-running copy.
    pub trips: u32,
}

impl PlanRules {
    /// Those with fewer clauses are first.
    pub fn changes(&self) -> Vec<Hints> {
        let or_none = |counts: Vec<u32>| [None].into_iter().chain(counts.into_iter().map(Some));
        let mut all = Vec::new();
        for width in or_none(self.widths()) {
            for interleave in or_none(self.interleaves(width)) {
                let unrolls = or_none(self.unrolls(width, interleave));
                all.extend(unrolls.map(|unroll| Hints {
                    width,
                    interleave,
                    unroll,
                }));
            }
        }
        all.sort_by_key(|hints| {
            [hints.width, hints.interleave, hints.unroll]
                .iter()
                .flatten()
                .count()
        });
        all.split_off(1)
    }

    pub fn note(&self) -> Option<&'static str> {
        if self.keeps_order() {
            Some("vectors would reorder floats; --reorder-floats allows that")
        } else if self.has_vectors() {
            None
        } else if self.is_outer {
            Some("an outer loop can only be unrolled")
        } else {
            Some("LLVM cannot vectorise it")
        }
    }

    fn widths(&self) -> Vec<u32> {
        let widths = self.answers.widths.iter().map(|(width, _)| *width);
        widths
            .filter(|&width| width == 1 || (width <= self.trips && !self.keeps_order()))
            .filter(|&width| {
                self.answers
                    .unhinted
                    .iter()
                    .any(|shape| shape.width != width)
            })
            .collect()
    }

    fn interleaves(&self, width: Option<u32>) -> Vec<u32> {
        // Only a forced vector lifts LLVM's own ban on reordering.
        let is_banned = self.answers.would_reorder && width.is_none_or(|width| width == 1);
        if is_banned || !self.has_vectors() {
            return Vec::new();
        }
        let shapes = self.shapes(width);
        // LLVM 19 obeys a forced count even across a dependence, and then computes nonsense.
        let is_safe = |count: u32| count == 1 || !self.has_near_dependence;
        let is_new = |count: u32| shapes.iter().any(|shape| shape.interleave != count);
        let counts = INTERLEAVES
            .into_iter()
            .filter(|&count| is_safe(count) && is_new(count));
        counts
            .filter(|&count| self.fits(shapes, |shape| shape.width * count))
            .collect()
    }

    fn unrolls(&self, width: Option<u32>, interleave: Option<u32>) -> Vec<u32> {
        let shapes = self.shapes(width);
        let is_scalar =
            |shape: &LoopShape| shape.width * interleave.unwrap_or(shape.interleave) == 1;
        // The vectoriser marks its loop against unrolling, which only a known trip count undoes.
        let own_count = |shape: &LoopShape| match is_scalar(shape) || shape.is_counted {
            true => shape.unroll,
            false => 1,
        };
        // LLVM 19 loses a count that shares a pragma with a width or an interleave count.
        let takes_count = self.answers.takes_unroll && width.is_none() && interleave.is_none();
        let is_useful = |count: u32| {
            (count <= MAX_OUTER_UNROLL || !self.is_outer)
                && self.fits(shapes, |shape| shape.width * shape.interleave * count)
        };
        let counts = UNROLLS
            .into_iter()
            .filter(|&count| count == 1 || (takes_count && is_useful(count)));
        counts
            .filter(|&count| shapes.iter().any(|shape| own_count(shape) != count))
            .collect()
    }

    fn keeps_order(&self) -> bool {
        self.answers.would_reorder && !self.may_reorder
    }

    fn has_vectors(&self) -> bool {
        self.answers.widths.iter().any(|(width, _)| *width > 1)
    }

    fn shapes(&self, width: Option<u32>) -> &[LoopShape] {
        let forced = self
            .answers
            .widths
            .iter()
            .find(|(forced, _)| Some(*forced) == width);
        forced.map_or(&self.answers.unhinted, |(_, shapes)| shapes)
    }

    /// `step` gives the iterations that one pass through the loop would do.
    fn fits(&self, shapes: &[LoopShape], step: impl Fn(&LoopShape) -> u32) -> bool {
        let own = self
            .answers
            .unhinted
            .iter()
            .map(|shape| 2 * shape.width * shape.interleave);
        let longest = own.fold(MAX_STEP, u32::max).min(self.trips);
        shapes.iter().any(|shape| step(shape) <= longest)
    }
}
