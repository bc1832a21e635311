//! Buffers with a slot for each program, which the caller adds up. Another block size splits the
//! sum differently, so only the totals can agree.

use super::{Layout, Rule};
use crate::numerics::{Arrays, Comparison, Pair};
use crate::{Config, Value};

/// Each slot's last rounding is at most a unit, and so many units cover any number of them.
const ROUNDING_FACTOR: f64 = 3.0;

/// Rounding leaves the average total within this share of what it may be off by.
const MEAN_SHARE: f64 = 0.25;

/// Where the slots are the same, they must differ by this many times what their totals may. Errors
/// of both signs also cancel in a total, but by no more than chance.
const MIN_CANCELLATION: f64 = 4.0;

/// Slots that are correlated by more than this hold mostly the same terms. Then a boundary between
/// them has slipped, and the terms were not shared out anew.
const MAX_CORRELATION: f64 = 0.75;

/// An output that differs from the baseline's, and that may hold partial sums.
pub struct PartialSums<'a> {
    /// The rule that it failed.
    pub rule: &'a Rule,
    /// What the comparison found.
    pub found: &'a Comparison,
    /// Its contents.
    pub arrays: Arrays<'a>,
    /// The tensors in it that the kernel was given.
    pub layouts: &'a [Layout],
    /// Integers in memory, such as the bounds of segments, say what the kernel reads.
    pub is_indexed: bool,
    /// The grids of the candidate and the baseline.
    pub grids: [[u64; 3]; 2],
    /// Their configs.
    pub configs: [&'a Config; 2],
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
    /// For each axis, the sides that wrote at each coordinate, as bits.
    reached: Vec<Vec<u8>>,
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
    slots: f64,
    /// The sums of each side's squares, and of the products of the two.
    squares: [f64; 2],
    products: f64,
}

impl Total {
    /// The sum of the squared differences between the two sides' slots.
    fn distance(&self) -> f64 {
        (self.squares[0] + self.squares[1] - 2.0 * self.products).max(0.0)
    }

    /// What that would be if they had nothing to do with each other.
    fn unrelated_distance(&self) -> f64 {
        self.squares[0] + self.squares[1] - 2.0 * self.sums[0] * self.sums[1] / self.slots
    }
}

/// How far apart the slots of totals that agree are, added up over those totals.
#[derive(Clone, Copy, Default)]
struct Spread {
    found: f64,
    /// If the two sides had nothing to do with each other.
    unrelated: f64,
    /// What the totals may differ by.
    allowed: f64,
}

impl Spread {
    fn is_shared_anew(self) -> bool {
        self.found >= MIN_CANCELLATION * self.allowed
            && self.found >= (1.0 - MAX_CORRELATION).sqrt() * self.unrelated
    }
}

impl PartialSums<'_> {
    /// Whether the number of slots follows the grid, and the totals agree.
    pub fn verdict(&self) -> Totals {
        let (mut differing, mut verdict) = (0, Totals::Inconclusive);
        for layout in self.layouts {
            let slots = self.slots(layout);
            differing += slots.differing;
            match (slots.differing > 0).then(|| self.verdict_on_tensor(layout, &slots)) {
                Some(Totals::Differ) => return Totals::Differ,
                Some(Totals::Agree) => verdict = Totals::Agree,
                Some(Totals::Inconclusive) | None => {}
            }
        }
        match differing == self.found.differing {
            true => verdict,
            false => Totals::Differ,
        }
    }

    fn verdict_on_tensor(&self, layout: &Layout, slots: &Slots) -> Totals {
        // A dropped tail leaves the rest as it was, and may be too small to show in a total.
        if !slots.is_split_anew && slots.has_lone_values {
            return Totals::Differ;
        }
        let axes = 0..slots.extents.len();
        let changed = axes.filter(|&axis| slots.extents[axis][0] != slots.extents[axis][1]);
        let changed: Vec<usize> = changed.collect();
        let agree = match changed[..] {
            [] => self.agree_on_a_fixed_grid(layout, slots),
            _ => self.follows_the_grid(slots, &changed) && self.totals(layout, &changed).is_some(),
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
                let before = f64::from(array.usage.read) * element.value(start);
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
        let (limits, array) = (&self.rule.limits, &self.rule.array);
        // Counts add up exactly.
        if array.usage.is_index(&array.element) {
            return 0.0;
        }
        limits.factor * limits.noise(wanted, None, pair.moved)
    }

    fn slots(&self, layout: &Layout) -> Slots {
        let unreached = |&(size, _): &(u64, u64)| vec![0; size as usize];
        let mut slots = Slots {
            extents: vec![[0; 2]; layout.axes.len()],
            reached: layout.axes.iter().map(unreached).collect(),
            ..Slots::default()
        };
        let tolerance = self.rule.limits.tolerance;
        layout.walk(|index, coordinates| {
            let pair = self.arrays.pair(index, &self.rule.array.element);
            let written = self.written(pair);
            slots.differing += u64::from(pair.actual != pair.expected);
            for side in (0..2).filter(|&side| written[side].is_some()) {
                slots.counts[side] += 1;
                for (axis, &coordinate) in coordinates.iter().enumerate() {
                    slots.extents[axis][side] = slots.extents[axis][side].max(coordinate + 1);
                    slots.reached[axis][coordinate as usize] |= 1 << side;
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
        // Slots that one side passes over are sums of their own, which it has merged with others.
        // Only a flat buffer has gaps by nature, between its rows.
        let is_shared = self.rule.array.usage.unordered;
        let has_gaps = |&axis: &usize| {
            let [ours, theirs] = slots.extents[axis];
            let common = &slots.reached[axis][..ours.min(theirs) as usize];
            common
                .iter()
                .any(|&sides| sides == 1 << u8::from(ours < theirs))
        };
        let has_rows = slots.reached.iter().filter(|axis| axis.len() > 1).count() > 1;
        // On the caller's input, a slot whose sum is zero may look like a gap.
        let is_plain = self.shows_writes() || self.rule.array.is_generated;
        if (is_shared || has_rows) && is_plain && changed.iter().any(has_gaps) {
            return false;
        }
        let [ours, theirs] = slots.counts.map(u128::from);
        // A flat grid stays the same if one block grows as another shrinks.
        let is_retiled = (changed.iter()).all(|&axis| self.follows_a_block(slots.extents[axis]));
        let follows = |programs: [u64; 2]| {
            let is_in_proportion =
                ours * u128::from(programs[1]) == theirs * u128::from(programs[0]);
            // Programs that share a slot, as the tiles of one row do.
            let divides = (0..2).all(|side| programs[side].is_multiple_of(extents[side]));
            match programs[0] == programs[1] {
                true => is_retiled && programs[0] > 1 && (is_in_proportion || divides),
                false => is_in_proportion || divides || !self.shows_writes(),
            }
        };
        self.programs().any(follows)
    }

    /// Whether so many tiles of one of each side's block sizes can cover the same length.
    fn follows_a_block(&self, tiles: [u64; 2]) -> bool {
        let [ours, theirs] = tiles.map(i128::from);
        self.configs[0]
            .iter()
            .any(|(name, value)| match (value, self.configs[1].get(name)) {
                (&Value::Int(a), Some(&Value::Int(b))) if a != b => {
                    let [a, b] = [a, b].map(i128::from);
                    ((ours - 1) * a).max((theirs - 1) * b) < (ours * a).min(theirs * b)
                }
                _ => false,
            })
    }

    /// As many programs share the terms out differently, as in a persistent kernel.
    fn agree_on_a_fixed_grid(&self, layout: &Layout, slots: &Slots) -> bool {
        let is_permuted = self.found.multiset == self.rule.array.baseline.multiset;
        if is_permuted || self.is_indexed || slots.counts[0] != slots.counts[1] {
            return false;
        }
        let fixed = self
            .programs()
            .filter(|[ours, theirs]| ours == theirs && *ours > 1);
        let mut fixed: Vec<u64> = fixed.map(|[count, _]| count).collect();
        fixed.sort_unstable();
        fixed.dedup();
        let along = |programs: u64| match layout.axes[..] {
            [(_, stride)] if slots.extents[0][0].is_multiple_of(programs) => {
                let width = slots.extents[0][0] / programs;
                let rows = Layout {
                    offset: layout.offset,
                    axes: vec![(programs, width * stride), (width, stride)],
                };
                self.totals(&rows, &[0]).is_some_and(Spread::is_shared_anew)
            }
            _ => (0..slots.extents.len()).any(|axis| {
                slots.extents[axis][0] == programs
                    && (self.totals(layout, &[axis])).is_some_and(Spread::is_shared_anew)
            }),
        };
        fixed.into_iter().any(along)
    }

    /// `None` unless the two agree once they are added up along the axes in `summed`.
    fn totals(&self, layout: &Layout, summed: &[usize]) -> Option<Spread> {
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
            let [ours, theirs] = written.map(|value| value.unwrap_or(0.0));
            total.slots += 1.0;
            total.squares = [
                total.squares[0] + ours * ours,
                total.squares[1] + theirs * theirs,
            ];
            total.products += ours * theirs;
        });
        let (mut shares, mut spread) = (0.0, Spread::default());
        for total in &totals {
            let [value, wanted] = total.sums;
            if value == wanted && total.distance() == 0.0 {
                continue;
            }
            if !(value.is_finite() && wanted.is_finite()) {
                match value == wanted || (value.is_nan() && wanted.is_nan()) {
                    true => continue,
                    false => return None,
                }
            }
            let relative = limits.tolerance.rtol + limits.factor * limits.change_noise;
            let allowed = total.variance.sqrt() + limits.tolerance.atol + relative * wanted.abs();
            if (value - wanted).abs() > allowed {
                return None;
            }
            shares += (value - wanted).abs() / allowed.max(f64::MIN_POSITIVE);
            spread.found += total.distance().sqrt();
            spread.unrelated += total.unrelated_distance().max(0.0).sqrt();
            spread.allowed += allowed;
        }
        (shares <= 1.0 + MEAN_SHARE * count as f64).then_some(spread)
    }
}
