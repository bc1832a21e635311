//! The designs around one seed, and what each of them changes.

use itertools::Itertools;
use tunewright_core::space::Parameter;
use tunewright_core::{Config, Space, Value};
use tunewright_ir::{Edits, Unsafe, choices};

use super::axis::{self, Axis, AxisKind};
use super::moves::{self, Move};
use super::seed::Seed;

/// How a design differs from the seed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Departure {
    /// Constants and launch options.
    pub values: Config,
    /// What its IR needs, or must be checked for.
    pub edits: Option<Edits>,
}

/// All that can be tried from one seed.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// Its first design is the seed.
    pub space: Space,
    pub(super) axes: Vec<Axis>,
    pub(super) moves: Vec<Move>,
    overlaps: Vec<[usize; 2]>,
}

impl Exploration {
    /// Fails if the kernel has to be left alone.
    pub fn new(seed: &Seed) -> Result<Self, Unsafe> {
        let axes = axis::axes_of(seed, &choices(&seed.ttir, &seed.overlaps)?);
        let parameters = axes.iter().map(|Axis { name, values, .. }| Parameter {
            name: name.clone(),
            values: values.clone(),
        });
        Ok(Self {
            space: Space::grid(parameters.collect(), &[]).map_err(|_| Unsafe::Unreadable)?,
            moves: moves::moves_on(&axes, seed.registers),
            overlaps: seed.overlaps.clone(),
            axes,
        })
    }

    /// The parameters that are no constants of the kernel.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        let options = self.axes.iter().filter(|it| it.kind != AxisKind::Constant);
        options.map(|axis| axis.name.as_str())
    }

    /// What the design at `path` changes.
    pub fn departure(&self, path: &[usize]) -> Departure {
        let (mut values, mut edits) = (Config::new(), Edits::default());
        for (axis, value) in self.changes(path) {
            match (&axis.kind, value) {
                (AxisKind::Loop(line, option), Value::Int(number)) => {
                    edits.loops.push((line.clone(), *option, *number));
                }
                (AxisKind::Loop(line, option), _) => edits.loops.push((line.clone(), *option, 1)),
                (AxisKind::Cache, _) => edits.bypasses_l1 = true,
                (kind, _) => {
                    edits.raises_stages |=
                        *kind == AxisKind::Stages && value.as_number() > axis.values[0].as_number();
                    values.insert(axis.name.clone(), value.clone());
                }
            }
        }
        let overlaps = self.overlaps.clone();
        let edits = (edits != Edits::default()).then_some(Edits { overlaps, ..edits });
        Departure { values, edits }
    }

    fn changes<'a>(&'a self, path: &'a [usize]) -> impl Iterator<Item = (&'a Axis, &'a Value)> {
        let changed = self.axes.iter().zip(path).filter(|(_, level)| **level != 0);
        changed.filter_map(|(axis, &level)| Some((axis, axis.values.get(level)?)))
    }
}

/// What the author would write to get `winner` in the place of `seed`, one change after another.
pub fn as_source(winner: &Config, seed: &Config) -> String {
    let changed = winner
        .iter()
        .filter(|(name, it)| seed.get(*name) != Some(it));
    changed
        .map(|(name, it)| axis::as_source(name, it))
        .join("; ")
}
