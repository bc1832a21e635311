//! A Gaussian process that grows one trial at a time, and its predictions for blocks of designs.

use std::array;

use super::algebra::{Factor, LANES, Lanes, combine, dot};
use super::encoding::Input;
use super::kernel::{Kernel, gap, shared_trend, trend};

#[derive(Debug)]
pub(super) struct Process {
    pub kernel: Kernel,
    inputs: Vec<Input>,
    factor: Factor,
    /// By how many standard deviations each target differs from what those before it predict.
    surprises: Vec<f32>,
}

impl Process {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            inputs: Vec::new(),
            factor: Factor::default(),
            surprises: Vec::new(),
        }
    }

    pub fn add(&mut self, input: Input) {
        let others = self.inputs.iter().chain([&input]);
        let mut row: Vec<f32> = others
            .map(|other| self.kernel.between(&input, other))
            .collect();
        row[self.inputs.len()] += self.kernel.noise;
        self.factor.push(&row, self.kernel.noise);
        self.inputs.push(input);
    }

    /// Sets the target of each input. One that is still out is believed to come out as predicted,
    /// so designs near it lose their appeal. Gives the least target, known or believed.
    pub fn observe(&mut self, targets: impl Iterator<Item = Option<f32>>) -> f32 {
        self.surprises.clear();
        let mut least = f32::MAX;
        for (index, (input, target)) in self.inputs.iter().zip(targets).enumerate() {
            let (row, pivot) = self.factor.row(index);
            let predicted = trend(input.hunches) + dot(row, &self.surprises);
            let target = target.unwrap_or(predicted);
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
            inputs: self.inputs,
        }
    }
}

/// A finished process that predicts no variance, and is quicker for that.
#[derive(Debug)]
pub(super) struct Means {
    kernel: Kernel,
    inputs: Vec<Input>,
    pulls: Vec<f32>,
}

impl Means {
    pub fn of(&self, block: &Block) -> Lanes {
        let covariances = self
            .inputs
            .iter()
            .map(|input| block.covariances(&self.kernel, input));
        let explained = combine(&self.pulls, &covariances.collect::<Vec<_>>());
        array::from_fn(|lane| trend(block.hunches(lane)) + explained[lane])
    }
}

/// Up to [`LANES`] designs side by side. It keeps its work, so a new trial costs one more row.
#[derive(Debug)]
pub(super) struct Block {
    features: Vec<Lanes>,
    hunches: [Lanes; 2],
    /// The covariances with the process's inputs, solved by its factor.
    solved: Vec<Lanes>,
    explained: Lanes,
}

impl Block {
    pub fn new(inputs: &[Input]) -> Self {
        let lanes = |value: &dyn Fn(&Input) -> f32| {
            array::from_fn(|lane| inputs.get(lane).map_or(0.0, value))
        };
        let features = inputs.first().map_or(0, |input| input.features.len());
        Self {
            features: (0..features)
                .map(|f| lanes(&|input| input.features[f]))
                .collect(),
            hunches: array::from_fn(|hunch| lanes(&|input| input.hunches[hunch])),
            solved: Vec::new(),
            explained: [0.0; LANES],
        }
    }

    fn hunches(&self, lane: usize) -> [f32; 2] {
        [self.hunches[0][lane], self.hunches[1][lane]]
    }

    fn covariances(&self, kernel: &Kernel, input: &Input) -> Lanes {
        let mut lanes = [0.0; LANES];
        for ((own, other), weight) in self
            .features
            .iter()
            .zip(&input.features)
            .zip(&kernel.weights)
        {
            for lane in 0..LANES {
                lanes[lane] += weight * gap(own[lane], *other);
            }
        }
        for (lane, value) in lanes.iter_mut().enumerate() {
            *value = kernel.at(*value) + shared_trend(self.hunches(lane), input.hunches);
        }
        lanes
    }

    /// Each design's mean and standard deviation. Every call must be given the same process.
    pub fn predict(&mut self, process: &Process) -> [(f32, f32); LANES] {
        for (index, input) in process.inputs.iter().enumerate().skip(self.solved.len()) {
            let (row, pivot) = process.factor.row(index);
            let (covariances, known) = (
                self.covariances(&process.kernel, input),
                combine(row, &self.solved),
            );
            let solved: Lanes = array::from_fn(|lane| (covariances[lane] - known[lane]) / pivot);
            for (explained, solved) in self.explained.iter_mut().zip(solved) {
                *explained += solved * solved;
            }
            self.solved.push(solved);
        }
        let means = combine(&process.surprises, &self.solved);
        array::from_fn(|lane| {
            let hunches = self.hunches(lane);
            let variance =
                process.kernel.signal + shared_trend(hunches, hunches) - self.explained[lane];
            (trend(hunches) + means[lane], variance.max(1e-6).sqrt())
        })
    }
}
