//! A Gaussian process that grows one trial at a time, and its predictions for blocks of designs.

use std::array;

use super::algebra::{Factor, LANES, Lanes, combine, dot};
use super::encoding::Input;
use super::kernel::{Kernel, shared_trend, trend};
use super::known::{Known, SideBySide};

/// A failure counts as this much worse than predicted, up to its rank. The best designs often only
/// just fit the device, so a failure must not condemn its neighbours, though many failures do.
const FAILURE_PENALTY: f32 = 0.3;

/// What the process is told of a trial.
#[derive(Clone, Copy, Debug)]
pub(super) enum Observation {
    /// It is believed to come out as predicted, so designs near it lose their appeal.
    Out,
    Target(f32),
    /// With the target of its rank.
    Failure(f32),
}

#[derive(Debug)]
pub(super) struct Process {
    pub kernel: Kernel,
    known: Known,
    factor: Factor,
    /// By how many standard deviations each target differs from what those before it predict.
    surprises: Vec<f32>,
}

impl Process {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            known: Known::default(),
            factor: Factor::default(),
            surprises: Vec::new(),
        }
    }

    pub fn input_count(&self) -> usize {
        self.known.inputs.len()
    }

    pub fn add(&mut self, input: Input) {
        let others = self.known.inputs.iter().chain([&input]);
        let mut row: Vec<f32> = others
            .map(|other| self.kernel.between(&input, other))
            .collect();
        row[self.known.inputs.len()] += self.kernel.noise;
        self.factor.push(&row, self.kernel.noise);
        self.known.push(input);
    }

    /// Sets the target of each input. Gives the least, known or believed.
    pub fn observe(&mut self, trials: impl Iterator<Item = Observation>) -> f32 {
        self.surprises.clear();
        let mut least = f32::MAX;
        for (index, (input, trial)) in self.known.inputs.iter().zip(trials).enumerate() {
            let (row, pivot) = self.factor.row(index);
            let predicted = trend(input.hunches) + dot(row, &self.surprises);
            let target = match trial {
                Observation::Out => predicted,
                Observation::Target(target) => target,
                Observation::Failure(worst) => worst.min(predicted + FAILURE_PENALTY),
            };
            self.surprises.push((target - predicted) / pivot);
            least = least.min(target);
        }
        least
    }

    /// Keeps only what is needed to predict means.
    pub fn into_means(self) -> Means {
        Means {
            pulls: self.factor.solve_transposed(self.surprises),
            kernel: self.kernel,
            known: self.known,
        }
    }
}

/// A finished process that predicts no variance, and is quicker for that.
#[derive(Debug)]
pub(super) struct Means {
    kernel: Kernel,
    known: Known,
    pulls: Vec<f32>,
}

impl Means {
    pub fn of(&self, designs: &SideBySide) -> Lanes {
        let explained = combine(
            &self.pulls,
            &self.known.covariances(&self.kernel, designs, 0),
        );
        array::from_fn(|lane| trend(designs.hunches(lane)) + explained[lane])
    }
}

/// Up to [`LANES`] designs side by side. It keeps its work, so a new trial costs one more row.
#[derive(Debug)]
pub(super) struct Block {
    pub designs: SideBySide,
    /// The covariances with the process's inputs, solved by its factor.
    solved: Vec<Lanes>,
    explained: Lanes,
}

impl Block {
    pub fn new(inputs: &[Input]) -> Self {
        Self {
            designs: SideBySide::new(inputs),
            solved: Vec::new(),
            explained: [0.0; LANES],
        }
    }

    /// Each design's mean and standard deviation. Every call must be given the same process.
    pub fn predict(&mut self, process: &Process) -> [(f32, f32); LANES] {
        let first = self.solved.len();
        let fresh = process
            .known
            .covariances(&process.kernel, &self.designs, first);
        self.solved.reserve(fresh.len());
        for (index, covariances) in (first..).zip(fresh) {
            let (row, pivot) = process.factor.row(index);
            let known = combine(row, &self.solved);
            let solved: Lanes = array::from_fn(|lane| (covariances[lane] - known[lane]) / pivot);
            for (explained, solved) in self.explained.iter_mut().zip(solved) {
                *explained += solved * solved;
            }
            self.solved.push(solved);
        }
        let means = combine(&process.surprises, &self.solved);
        array::from_fn(|lane| {
            let hunches = self.designs.hunches(lane);
            let variance =
                process.kernel.signal + shared_trend(hunches, hunches) - self.explained[lane];
            (trend(hunches) + means[lane], variance.max(1e-6).sqrt())
        })
    }
}
