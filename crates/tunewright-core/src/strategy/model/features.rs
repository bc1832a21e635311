//! The inputs of designs: their encoded values, and what earlier runs predict for them.

use std::collections::BTreeMap;

use super::algebra::LANES;
use super::encoding::{Encoding, Input, Role};
use super::fit::fit;
use super::kernel::Kernel;
use super::known::SideBySide;
use super::limits::Limits;
use super::process::{Means, Observation, Process};
use super::targets::targets;
use crate::strategy::Prior;
use crate::{Path, Space};

/// The earlier runs are fitted once, from the usual kernel, so they get more steps than a refit.
const FIT_STEPS: usize = 20;

/// Targets span about this much, and features should span about 1.
const TARGET_SPAN: f32 = 5.0;

#[derive(Debug)]
pub(super) struct Features {
    encoding: Encoding,
    forecast: Option<Means>,
    pub limits: Limits,
}

impl Features {
    pub fn new(space: &Space, prior: &Prior) -> Self {
        let encoding = Encoding::new(space.axes());
        let forecast = forecast(space, &encoding, prior);
        let limits = Limits::new(encoding.roles());
        Self {
            encoding,
            forecast,
            limits,
        }
    }

    /// Whether every value of `space` is encoded. A tree's axes grow.
    pub fn cover(&self, space: &Space) -> bool {
        self.encoding.fits(space.axes())
    }

    /// Whether some configs lack a parameter that others have.
    pub fn has_branches(&self) -> bool {
        self.encoding.roles().any(|role| role == Role::Presence)
    }

    /// Which of those parameters the design at `path` lacks.
    pub fn branch(&self, space: &Space, path: &[usize]) -> Vec<bool> {
        let features = self.encoding.input(&space.levels(path)).features;
        let presences = self
            .encoding
            .roles()
            .zip(features)
            .filter(|(role, _)| *role == Role::Presence);
        presences.map(|(_, lacking)| lacking > 0.0).collect()
    }

    pub fn usual_kernel(&self) -> Kernel {
        let forecast = self.forecast.as_ref().map(|_| Role::Forecast);
        Kernel::usual(self.encoding.roles().chain(forecast))
    }

    pub fn of<'a>(&self, space: &Space, paths: impl IntoIterator<Item = &'a Path>) -> Vec<Input> {
        let encode = |path: &Path| self.encoding.input(&space.levels(path));
        let mut inputs: Vec<Input> = paths.into_iter().map(encode).collect();
        if let Some(forecast) = &self.forecast {
            for inputs in inputs.chunks_mut(LANES) {
                let means = forecast.of(&SideBySide::new(inputs));
                for (input, mean) in inputs.iter_mut().zip(means) {
                    input.features.push(mean / TARGET_SPAN);
                    input.hunches[1] = mean;
                }
            }
        }
        inputs
    }
}

/// One model of all earlier runs. A design that several tried has the mean of its targets.
fn forecast(space: &Space, encoding: &Encoding, prior: &Prior) -> Option<Means> {
    let mut by_design: BTreeMap<&Path, Vec<f32>> = BTreeMap::new();
    for run in prior.runs() {
        let scores: Vec<f64> = run.iter().map(|(_, score)| *score).collect();
        for ((path, _), target) in run.iter().zip(targets(&scores)) {
            by_design.entry(path).or_default().push(target);
        }
    }
    let mean = |targets: Vec<f32>| targets.iter().sum::<f32>() / targets.len() as f32;
    let mut ranked: Vec<(&Path, f32)> = by_design.into_iter().map(|(p, t)| (p, mean(t))).collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    ranked.first()?;
    let encode = |&(path, target): &(&Path, f32)| (encoding.input(&space.levels(path)), target);
    let trials: Vec<(Input, f32)> = best_and_spread(&ranked, MAX_MODELLED).map(encode).collect();

    let usual = Kernel::usual(encoding.roles());
    let (inputs, fitted): (Vec<_>, Vec<_>) = best_and_spread(&trials, MAX_FITTED).cloned().unzip();
    let mut process = Process::new(fit(usual.clone(), usual, &inputs, &fitted, FIT_STEPS));
    let (inputs, targets): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
    inputs.into_iter().for_each(|input| process.add(input));
    process.observe(targets.into_iter().map(Observation::Target));
    Some(process.into_means())
}

/// The most finished trials that a refit puts in the process. Its cost grows with their square.
pub(super) const MAX_MODELLED: usize = 256;

/// The most trials that the kernel is learnt from. That cost grows with their cube.
pub(super) const MAX_FITTED: usize = 100;

/// At most `count` of `ranked`: the best, and as many again spread evenly over the rest.
pub(super) fn best_and_spread<T>(ranked: &[T], count: usize) -> impl Iterator<Item = &T> {
    let (best, rest) = ranked.split_at(ranked.len().min(count / 2));
    let spread = rest.len().min(count - best.len());
    best.iter()
        .chain((0..spread).map(move |step| &rest[step * rest.len() / spread]))
}
