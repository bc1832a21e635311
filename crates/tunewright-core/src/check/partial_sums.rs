//! Buffers with a slot for each program, which the caller adds up. Another block size splits the
//! sum differently, so only the totals can agree.

use super::Rule;
use crate::numerics::{Arrays, Comparison, Pair};

/// Each slot's last rounding is at most a unit, and so many units cover any number of them.
const ROUNDING_FACTOR: f64 = 3.0;

/// Rounding leaves the average total within this share of what it may be off by.
const MEAN_SHARE: f64 = 0.25;

/// Where the slots are the same, they must differ by this many times what their totals may. Errors
/// of both signs also cancel in a total, but by no more than chance.
const MIN_CANCELLATION: f64 = 4.0;

/// Where a tensor's elements lie in an array.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The index of the first.
    pub offset: u64,
    /// The size and the stride of each axis.
    pub axes: Vec<(u64, u64)>,
}

impl Layout {
    /// How many elements it has.
    pub fn count(&self) -> u64 {
        self.axes.iter().map(|(size, _)| size).product()
    }

    /// Visits the index in the array, and the coordinates, of each element.
    fn walk(&self, mut visit: impl FnMut(usize, &[u64])) {
        let (mut index, mut coordinates) = (self.offset, vec![0; self.axes.len()]);
        for _ in 0..self.count() {
            visit(index as usize, &coordinates);
            for (coordinate, &(size, stride)) in coordinates.iter_mut().zip(&self.axes).rev() {
                (*coordinate, index) = (*coordinate + 1, index + stride);
                if *coordinate < size {
                    break;
                }
                (*coordinate, index) = (0, index - size * stride);
            }
        }
    }
}

/// An output that differs from the baseline's, and that may hold partial sums.
pub struct PartialSums<'a> {
    /// The rule that it failed.
    pub rule: &'a Rule,
    /// What the comparison found.
    pub found: &'a Comparison,
    /// Its contents.
    pub arrays: Arrays<'a>,
    /// The tensor that the kernel was given.
    pub layout: &'a Layout,
    /// The grids of the candidate and the baseline.
    pub grids: [[u64; 3]; 2],
}

/// What an output comes to as partial sums, on one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Totals {
    /// Its slots follow the grid, and its totals are the baseline's.
    Agree,
    /// The same, but the two differ only in slots of zero, as padding would too.
    Inconclusive,
    /// It is not the baseline's sums, split another way.
    Differ,
}

/// Which slots the candidate and the baseline wrote.
#[derive(Default)]
struct Slots {
    /// For each axis, one more than the last coordinate that each wrote.
    extents: Vec<[u64; 2]>,
    counts: [u64; 2],
    differing: u64,
    /// Some slot that both wrote differs by more than rounding.
    is_split_anew: bool,
    /// Some slot that only one wrote is not zero.
    has_lone_values: bool,
}

#[derive(Clone, Copy, Default)]
struct Total {
    sums: [f64; 2],
    variance: f64,
    /// The sum of the squared differences between its slots.
    squares: f64,
}

impl PartialSums<'_> {
    /// Whether the number of slots follows the grid, and the totals agree.
    pub fn judge(&self) -> Totals {
        let slots = self.slots();
        // A dropped tail leaves the rest as it was, and may be too small to show in a total.
        if slots.differing != self.found.differing
            || (!slots.is_split_anew && slots.has_lone_values)
        {
            return Totals::Differ;
        }
        let axes = 0..slots.extents.len();
        let changed = axes.filter(|&axis| slots.extents[axis][0] != slots.extents[axis][1]);
        let changed: Vec<usize> = changed.collect();
        let agree = match changed[..] {
            [] => self.agree_on_a_fixed_grid(&slots),
            _ => {
                self.follows_the_grid(&slots, &changed)
                    && self.totals_agree(self.layout, &changed, 0.0)
            }
        };
        match (agree, slots.is_split_anew) {
            (false, _) => Totals::Differ,
            (true, true) => Totals::Agree,
            (true, false) => Totals::Inconclusive,
        }
    }

    /// The value that each side wrote, if it did.
    fn written(&self, pair: Pair) -> [Option<f64>; 2] {
        let (array, element) = (&self.rule.array, &self.rule.array.element);
        [pair.actual, pair.expected].map(|bits| match (array.poison, pair.start) {
            (Some(poison), _) if self.shows_writes() => {
                (bits != poison).then(|| element.value(bits))
            }
            (None, Some(start)) => {
                let before = f64::from(array.usage.unordered) * element.value(start);
                let before = if before.is_finite() { before } else { 0.0 };
                (bits != start).then(|| element.value(bits) - before)
            }
            // A hook has cleared the poison.
            _ => Some(element.value(bits)).filter(|value| *value != 0.0),
        })
    }

    /// Whether a slot that was not written can be told from one whose sum is zero.
    fn shows_writes(&self) -> bool {
        let array = &self.rule.array;
        let outside = array.count.saturating_sub(array.viewed);
        array.is_partly_written() || self.found.poisoned > outside
    }

    /// What a slot of the baseline's may be off by, its last rounding aside.
    fn allowance(&self, wanted: f64, pair: Pair) -> f64 {
        let limits = &self.rule.limits;
        limits.factor * limits.noise(wanted, None, pair.moved)
    }

    fn slots(&self) -> Slots {
        let mut slots = Slots {
            extents: vec![[0; 2]; self.layout.axes.len()],
            ..Slots::default()
        };
        let tolerance = self.rule.limits.tolerance;
        self.layout.walk(|index, coordinates| {
            let pair = self.arrays.pair(index, &self.rule.array.element);
            let written = self.written(pair);
            slots.differing += u64::from(pair.actual != pair.expected);
            for side in (0..2).filter(|&side| written[side].is_some()) {
                slots.counts[side] += 1;
                for (extent, coordinate) in slots.extents.iter_mut().zip(coordinates) {
                    extent[side] = extent[side].max(coordinate + 1);
                }
            }
            match written {
                [Some(value), Some(wanted)] => {
                    let tolerated = tolerance.atol + tolerance.rtol * wanted.abs();
                    slots.is_split_anew |=
                        (value - wanted).abs() > tolerated + self.allowance(wanted, pair);
                }
                [Some(value), None] | [None, Some(value)] => slots.has_lone_values |= value != 0.0,
                [None, None] => {}
            }
        });
        slots
    }

    /// For each choice of the grid's axes, how many programs each side has along them.
    fn programs(&self) -> impl Iterator<Item = [u64; 2]> {
        (1..8_u8).map(|choice| {
            self.grids.map(|grid| {
                let chosen = (0..3).filter(|axis| choice >> axis & 1 == 1);
                chosen.fold(1_u64, |count, axis| count.saturating_mul(grid[axis]))
            })
        })
    }

    fn follows_the_grid(&self, slots: &Slots, changed: &[usize]) -> bool {
        let extents = [0, 1].map(|side| {
            let extents = changed.iter().map(|&axis| slots.extents[axis][side]);
            extents.product::<u64>()
        });
        let [ours, theirs] = slots.counts.map(u128::from);
        let follows = |programs: [u64; 2]| {
            let is_in_proportion =
                ours * u128::from(programs[1]) == theirs * u128::from(programs[0]);
            // Programs that share a slot, as the tiles of one row do.
            let divides = (0..2).all(|side| programs[side].is_multiple_of(extents[side]));
            programs[0] != programs[1] && (is_in_proportion || divides || !self.shows_writes())
        };
        self.programs().any(follows)
    }

    /// As many programs share the terms out differently, as in a persistent kernel.
    fn agree_on_a_fixed_grid(&self, slots: &Slots) -> bool {
        let is_permuted = self.found.multiset == self.rule.array.baseline.multiset;
        if is_permuted || slots.counts[0] != slots.counts[1] {
            return false;
        }
        let fixed = self
            .programs()
            .filter(|[ours, theirs]| ours == theirs && *ours > 1);
        let mut fixed: Vec<u64> = fixed.map(|[count, _]| count).collect();
        fixed.sort_unstable();
        fixed.dedup();
        let along = |programs: u64| match self.layout.axes[..] {
            [(_, stride)] if slots.extents[0][0].is_multiple_of(programs) => {
                let width = slots.extents[0][0] / programs;
                let rows = Layout {
                    offset: self.layout.offset,
                    axes: vec![(programs, width * stride), (width, stride)],
                };
                self.totals_agree(&rows, &[0], MIN_CANCELLATION)
            }
            _ => (0..slots.extents.len()).any(|axis| {
                slots.extents[axis][0] == programs
                    && self.totals_agree(self.layout, &[axis], MIN_CANCELLATION)
            }),
        };
        fixed.into_iter().any(along)
    }

    /// Whether the two agree once they are added up along the axes in `summed`, and their slots
    /// differ by at least `cancellation` times what the totals may.
    fn totals_agree(&self, layout: &Layout, summed: &[usize], cancellation: f64) -> bool {
        let kept = (0..layout.axes.len()).filter(|axis| !summed.contains(axis));
        let kept: Vec<(usize, u64)> = kept.map(|axis| (axis, layout.axes[axis].0)).collect();
        let count: u64 = kept.iter().map(|(_, size)| size).product();
        let mut totals = vec![Total::default(); count as usize];
        let (limits, element) = (&self.rule.limits, &self.rule.array.element);
        let unit = ROUNDING_FACTOR * element.float.map_or(0.0, |float| float.epsilon());
        layout.walk(|index, coordinates| {
            let pair = self.arrays.pair(index, element);
            let place =
                (kept.iter()).fold(0, |place, &(axis, size)| place * size + coordinates[axis]);
            let total = &mut totals[place as usize];
            let written = self.written(pair);
            for (sum, value) in total.sums.iter_mut().zip(written) {
                *sum += value.unwrap_or(0.0);
                total.variance += value.map_or(0.0, |value| (unit * value).powi(2));
            }
            total.variance += written[1].map_or(0.0, |wanted| self.allowance(wanted, pair).powi(2));
            total.squares += (written[0].unwrap_or(0.0) - written[1].unwrap_or(0.0)).powi(2);
        });
        let (mut shares, mut cancelled, mut allowed_in_all) = (0.0, 0.0, 0.0);
        for total in &totals {
            let [value, wanted] = total.sums;
            if value == wanted && total.squares == 0.0 {
                continue;
            }
            if !(value.is_finite() && wanted.is_finite()) {
                match value == wanted || (value.is_nan() && wanted.is_nan()) {
                    true => continue,
                    false => return false,
                }
            }
            let relative = limits.tolerance.rtol + limits.factor * limits.change_noise;
            let allowed = total.variance.sqrt() + limits.tolerance.atol + relative * wanted.abs();
            if (value - wanted).abs() > allowed {
                return false;
            }
            shares += (value - wanted).abs() / allowed.max(f64::MIN_POSITIVE);
            cancelled += total.squares.sqrt();
            allowed_in_all += allowed;
        }
        shares <= 1.0 + MEAN_SHARE * count as f64 && cancelled >= cancellation * allowed_in_all
    }
}
