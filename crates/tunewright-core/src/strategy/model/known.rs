//! The inputs of a process, and their covariances with designs that lie side by side.

use indexmap::IndexSet;

use super::algebra::{LANES, Lanes};
use super::encoding::{Hunches, Input};
use super::kernel::{Kernel, gap, shared_trend};

/// Up to [`LANES`] inputs, feature by feature.
#[derive(Debug)]
pub(super) struct SideBySide {
    features: Vec<Lanes>,
    hunches: [Lanes; 3],
}

impl SideBySide {
    pub fn new(inputs: &[Input]) -> Self {
        let count = inputs.first().map_or(0, |input| input.features.len());
        let (mut features, mut hunches) = (vec![[0.0; LANES]; count], [[0.0; LANES]; 3]);
        for (lane, input) in inputs.iter().enumerate() {
            let own = input.features.iter().chain(&input.hunches);
            for (lanes, value) in features.iter_mut().chain(&mut hunches).zip(own) {
                lanes[lane] = *value;
            }
        }
        Self { features, hunches }
    }

    pub fn feature(&self, feature: usize) -> &Lanes {
        &self.features[feature]
    }

    pub fn hunches(&self, lane: usize) -> Hunches {
        [0, 1, 2].map(|hunch| self.hunches[hunch][lane])
    }

    /// What one feature adds to each lane's distance from an input that has `value` there.
    #[inline]
    fn gaps(&self, kernel: &Kernel, feature: usize, value: f32) -> Lanes {
        let (own, weight) = (&self.features[feature], kernel.weights[feature]);
        let mut gaps = *own;
        for lane in &mut gaps {
            *lane = weight * gap(*lane, value);
        }
        gaps
    }

    #[inline]
    fn covariances(
        &self,
        kernel: &Kernel,
        input: &Input,
        gaps: impl Iterator<Item = Lanes>,
    ) -> Lanes {
        let mut lanes = [0.0; LANES];
        for gaps in gaps {
            for lane in 0..LANES {
                lanes[lane] += gaps[lane];
            }
        }
        for (lane, value) in lanes.iter_mut().enumerate() {
            *value = kernel.at(*value) + shared_trend(self.hunches(lane), input.hunches);
        }
        lanes
    }
}

/// A feature has few values, so its gaps are worked out for each value and not for each input.
#[derive(Debug, Default)]
pub(super) struct Known {
    pub inputs: Vec<Input>,
    /// Each feature with the bits of each value that it has had.
    values: IndexSet<(usize, u32)>,
    /// By input and feature, the place among those.
    places: Vec<Vec<usize>>,
}

impl Known {
    pub fn push(&mut self, input: Input) {
        let values = input.features.iter().map(|value| value.to_bits());
        let place = |value| self.values.insert_full(value).0;
        self.places.push(values.enumerate().map(place).collect());
        self.inputs.push(input);
    }

    /// The covariances of `designs` with each input from the one at `first` on.
    pub fn covariances(&self, kernel: &Kernel, designs: &SideBySide, first: usize) -> Vec<Lanes> {
        let inputs = &self.inputs[first..];
        if inputs.len() * kernel.weights.len() <= self.values.len() {
            let directly = |input: &Input| {
                let values = input.features.iter().enumerate();
                let gaps = values.map(|(feature, &value)| designs.gaps(kernel, feature, value));
                designs.covariances(kernel, input, gaps)
            };
            return inputs.iter().map(directly).collect();
        }
        let gaps =
            |&(feature, bits): &(usize, u32)| designs.gaps(kernel, feature, f32::from_bits(bits));
        let gaps: Vec<Lanes> = self.values.iter().map(gaps).collect();
        let looked_up = |(input, places): (&Input, &Vec<usize>)| {
            designs.covariances(kernel, input, places.iter().map(|&place| gaps[place]))
        };
        inputs
            .iter()
            .zip(&self.places[first..])
            .map(looked_up)
            .collect()
    }
}
