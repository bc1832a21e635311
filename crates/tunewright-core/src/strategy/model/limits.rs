//! Learns from builds which designs will not fit the device, or will take long to compile.
//!
//! A design's demands are roughly products of its sizes, so their logarithms are linear in the
//! features. Unlike the process, a line also holds far from the trials, where the worst designs are.

use std::array;

use super::algebra::{Factor, LANES, Lanes, add_scaled, decay, dot};
use super::encoding::Role;
use super::known::SideBySide;
use crate::strategy::Demands;

/// Fewer builds leave a line's slopes to chance.
const MIN_BUILDS: usize = 4;

/// Pulls each slope toward zero, as much as this share of one build would.
const RIDGE: f32 = 0.05;

/// A line's error is taken to be at least this, since no demand is quite a product.
const LEAST_ERROR: f32 = 0.15;

/// A few spills do little harm, so a design may need this many times the registers that there are,
/// or that the leader needs.
const MORE_REGISTERS: f32 = 1.2;

/// A compile is too slow past this many times the usual one, and the leader's.
const SLOW_COMPILE: (f32, f32) = (2.5, 2.0);

/// The logarithms of a build's shared memory, registers and compile time.
type Logs = [Option<f32>; 3];

/// A straight line through the logarithms of one demand, which is too much above zero.
#[derive(Debug)]
struct Line {
    level: f32,
    slopes: Vec<f32>,
    error: f32,
}

impl Line {
    fn through(points: &[(&[f32], f32)]) -> Option<Self> {
        let width = points.get(MIN_BUILDS - 1)?.0.len();
        let count = points.len() as f32;
        let (mut centre, mut mean) = (vec![0.0; width], 0.0);
        for (features, value) in points {
            add_scaled(&mut centre, count.recip(), features);
            mean += value / count;
        }
        let column = |at: usize| Vec::from_iter(points.iter().map(|it| it.0[at] - centre[at]));
        let columns: Vec<Vec<f32>> = (0..width).map(column).collect();
        let mut misses: Vec<f32> = points.iter().map(|(_, value)| value - mean).collect();
        let mut factor = Factor::default();
        for (at, own) in columns.iter().enumerate() {
            let mut row: Vec<f32> = columns[..=at].iter().map(|it| dot(own, it)).collect();
            row[at] += RIDGE;
            factor.push(&row, RIDGE);
        }
        let moments: Vec<f32> = columns.iter().map(|it| dot(it, &misses)).collect();
        let slopes = factor.solve_transposed(factor.solve(&moments));
        for (slope, column) in slopes.iter().zip(&columns) {
            add_scaled(&mut misses, -slope, column);
        }
        let spare = (count - width as f32).max(1.0);
        Some(Self {
            level: mean - dot(&slopes, &centre),
            error: (dot(&misses, &misses) / spare).sqrt().max(LEAST_ERROR),
            slopes,
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Limits {
    /// The features that a line can follow. A category counts as its first value or any other.
    ordered: Vec<usize>,
    /// Each build's values of those, and its demands.
    builds: Vec<(Vec<f32>, Logs)>,
    leader: Logs,
    lines: Vec<Line>,
}

impl Limits {
    pub fn new(roles: impl Iterator<Item = Role>) -> Self {
        let ordered = roles
            .enumerate()
            .filter(|(_, role)| *role != Role::Identity);
        Self {
            ordered: ordered.map(|(place, _)| place).collect(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, features: &[f32], demands: Demands, leads: bool) {
        let own = self.ordered.iter().map(|&place| features[place].min(1.0));
        let logs = [
            demands.shared_memory,
            demands.registers,
            demands.compile_seconds,
        ]
        .map(|it| Some(it?.ln() as f32).filter(|log| log.is_finite()));
        self.builds.push((own.collect(), logs));
        if leads {
            self.leader = logs;
        }
        let times = || self.builds.iter().filter_map(|(_, [.., time])| *time);
        let usual_time = times().sum::<f32>() / times().count().max(1) as f32;
        let [_, registers, time] = self.leader.map(|log| log.unwrap_or(f32::MIN));
        let limits = [
            0.0,
            registers.max(0.0) + MORE_REGISTERS.ln(),
            (usual_time + SLOW_COMPILE.0.ln()).max(time + SLOW_COMPILE.1.ln()),
        ];
        let line = |(kind, limit): (usize, f32)| {
            let builds = self.builds.iter();
            let points = builds.filter_map(|(own, logs)| Some((&own[..], logs[kind]? - limit)));
            Line::through(&Vec::from_iter(points))
        };
        self.lines = limits.into_iter().enumerate().filter_map(line).collect();
    }

    /// The chance of each design to keep within every limit.
    pub fn chances(&self, designs: &SideBySide) -> Lanes {
        let mut chances = [1.0; LANES];
        for line in &self.lines {
            let mut excess = [line.level; LANES];
            for (slope, &place) in line.slopes.iter().zip(&self.ordered) {
                let own = designs.feature(place).map(|value| value.min(1.0));
                add_scaled(&mut excess, *slope, &own);
            }
            chances =
                array::from_fn(|lane| chances[lane] * chance_below(excess[lane] / line.error));
        }
        chances
    }
}

/// The chance that a value of this mean and of spread 1 is below zero, by the logistic curve.
fn chance_below(mean: f32) -> f32 {
    let tail = decay(1.7 * mean.abs());
    (if mean > 0.0 { tail } else { 1.0 }) / (1.0 + tail)
}
