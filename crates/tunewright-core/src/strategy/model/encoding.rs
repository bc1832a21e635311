//! Turns a design's levels into the inputs of the model.

use crate::Value;
use crate::space::Parameter;

/// Sizes above this are usually cut into warps, vectors or cache lines, which powers of two fit
/// best. Smaller numbers are as often counts or codes, for which that means nothing.
const MAX_SMALL_SIZE: f64 = 32.0;

/// Whoever lists sizes goes too far both ways to be safe. The best is likeliest at this position
/// among them, since small tiles waste more than large ones that fit.
const LIKELIEST_POSITION: f32 = 0.6;

/// More sizes than this share the suspicion of so many.
const FEW_SIZES: f32 = 3.0;

/// What an input says of its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Where the value lies between the least and the greatest, from 0 to 1.
    Order,
    /// Which value it is, on an axis with no order or only two values. Any two differ by at least
    /// 1, which is where gaps are capped.
    Category,
    /// The same on an axis with an order, for what that order does not explain.
    Identity,
    /// Whether the value is a power of two.
    Roundness,
    /// Whether there is a number at all, where some configs lack the parameter.
    Presence,
    /// What earlier runs expect of the whole design.
    Forecast,
}

/// Guesses at the target that need no trial: from odd sizes, from earlier runs, and from sizes at
/// the ends of their ranges.
pub(super) type Hunches = [f32; 3];

/// One design as the model sees it.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub features: Vec<f32>,
    pub hunches: Hunches,
}

#[derive(Debug)]
struct Column {
    axis: usize,
    role: Role,
    by_level: Vec<f32>,
}

#[derive(Debug)]
pub(super) struct Encoding {
    columns: Vec<Column>,
    /// For each axis and level, whether it is a large size that is no power of two.
    odd_sizes: Vec<Vec<bool>>,
    /// The axes of sizes, and how suspect each of their levels is for being extreme.
    extremes: Vec<(usize, Vec<f32>)>,
}

impl Encoding {
    pub fn new(axes: &[Parameter]) -> Self {
        let (mut columns, mut odd_sizes, mut extremes) = (Vec::new(), Vec::new(), Vec::new());
        for (axis, Parameter { values, .. }) in axes.iter().enumerate() {
            let mut add = |role, by_level| {
                columns.push(Column {
                    axis,
                    role,
                    by_level,
                })
            };
            let identity = (0..values.len()).map(|level| level as f32).collect();
            let numbers = numbers(values);
            let odd: Vec<bool> = numbers.iter().map(|n| n.is_some_and(is_odd_size)).collect();
            let mixed = is_whole(&numbers) && odd.contains(&true) && odd.contains(&false);
            match positions(&numbers) {
                _ if values.len() < 2 => {}
                Some(positions) if values.len() > 2 => {
                    if are_sizes(&numbers) {
                        extremes.push((axis, extremity(&positions)));
                    }
                    add(Role::Identity, identity);
                    add(Role::Order, positions);
                    if numbers.contains(&None) {
                        let lacking = numbers.iter().map(|n| f32::from(n.is_none()));
                        add(Role::Presence, lacking.collect());
                    }
                    if mixed {
                        add(
                            Role::Roundness,
                            odd.iter().map(|&odd| f32::from(odd)).collect(),
                        );
                    }
                }
                _ => add(Role::Category, identity),
            }
            let is_large = |number: &Option<f64>| number.is_some_and(|n| n > MAX_SMALL_SIZE);
            let levels = numbers.iter().zip(odd);
            odd_sizes.push(
                levels
                    .map(|(number, odd)| mixed && odd && is_large(number))
                    .collect(),
            );
        }
        let crowding = (extremes.len() as f32 / FEW_SIZES).sqrt().max(1.0);
        let suspicions = extremes.iter_mut().flat_map(|(_, by_level)| by_level);
        suspicions.for_each(|suspicion| *suspicion /= crowding);
        Self {
            columns,
            odd_sizes,
            extremes,
        }
    }

    pub fn roles(&self) -> impl Iterator<Item = Role> + '_ {
        self.columns.iter().map(|column| column.role)
    }

    /// Whether the axes are still those that it was made for.
    pub fn fits(&self, axes: &[Parameter]) -> bool {
        let sizes = axes.iter().map(|axis| axis.values.len());
        sizes.eq(self.odd_sizes.iter().map(Vec::len))
    }

    pub fn input(&self, levels: &[usize]) -> Input {
        let feature = |column: &Column| column.by_level[levels[column.axis]];
        let odd = self
            .odd_sizes
            .iter()
            .zip(levels)
            .filter(|(odd, level)| odd[**level]);
        // A forecast may follow.
        let mut features = Vec::with_capacity(self.columns.len() + 1);
        features.extend(self.columns.iter().map(feature));
        let extremes = self
            .extremes
            .iter()
            .map(|(axis, by_level)| by_level[levels[*axis]]);
        Input {
            features,
            hunches: [(odd.count() as f32).sqrt(), 0.0, extremes.sum()],
        }
    }
}

/// Each value's number, if it has one. Names that differ only in a number (`w8`, `w16`) count.
fn numbers<'v>(values: &'v [Value]) -> Vec<Option<f64>> {
    let mut frame = None;
    let number = |value: &'v Value| {
        let Value::Text(text) = value else {
            return value.as_number().filter(|number| number.is_finite());
        };
        let start = text.find(|c: char| c.is_ascii_digit())?;
        let (before, rest) = text.split_at(start);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits: u32 = rest[..rest.len() - after.len()].parse().ok()?;
        (*frame.get_or_insert((before, after)) == (before, after)).then_some(f64::from(digits))
    };
    values.iter().map(number).collect()
}

fn are_sizes(numbers: &[Option<f64>]) -> bool {
    let known = || numbers.iter().flatten();
    is_whole(numbers) && known().all(|n| *n > 0.0) && known().any(|n| *n > MAX_SMALL_SIZE)
}

/// How suspect each position is for lying far out. They span about 1, and their mean is zero.
fn extremity(positions: &[f32]) -> Vec<f32> {
    let suspicion = |position: &f32| (position / LIKELIEST_POSITION - 1.0).powi(2);
    let mean = positions.iter().map(suspicion).sum::<f32>() / positions.len() as f32;
    positions.iter().map(|it| suspicion(it) - mean).collect()
}

fn is_whole(numbers: &[Option<f64>]) -> bool {
    numbers
        .iter()
        .flatten()
        .all(|n| n.fract() == 0.0 && *n >= 0.0)
}

fn is_odd_size(number: f64) -> bool {
    number != 0.0 && !(number as u64).is_power_of_two()
}

/// Each number's place from 0 to 1, on a log scale where there is one, since sizes act by their
/// ratios. A value that is no number lies in the middle. `None` if there is no order to speak of.
fn positions(numbers: &[Option<f64>]) -> Option<Vec<f32>> {
    let known = || numbers.iter().flatten().copied();
    let (least, greatest) = (known().reduce(f64::min)?, known().reduce(f64::max)?);
    let step = known().filter(|n| *n > 0.0).fold(f64::MAX, f64::min);
    let scaled = |number: f64| match least {
        0.0 => (number / 2.0 + step / 2.0).ln(),
        _ if least > 0.0 => number.ln(),
        _ => number / 2.0,
    };
    let span = scaled(greatest) - scaled(least);
    let place = |number| (scaled(number) - scaled(least)) / span;
    let places = numbers
        .iter()
        .map(|number| number.map_or(0.5, place) as f32);
    span.is_normal().then(|| places.collect())
}
