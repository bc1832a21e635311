//! Learns the kernel from the trials: climbs the marginal likelihood under log-normal priors.

use super::algebra::{Factor, add_scaled, dot, row_start};
use super::encoding::Input;
use super::kernel::{Kernel, gap, shared_trend, trend};

/// Keeps the covariance well enough conditioned for single precision.
const MIN_NOISE: f32 = 0.002;

/// The variance of each value's logarithm around its usual one. A few dozen trials cannot pin down
/// a dozen values, so the prior must hold them.
const PRIOR_VARIANCE: f32 = 1.0;

/// The first and the largest step in a value's logarithm.
const STEPS: (f32, f32) = (0.3, 1.0);

const STEP_GROWTH: f32 = 1.2;

/// Everything about pairs of trials that does not depend on the kernel, as lower triangles.
struct Pairs {
    /// One triangle for each feature.
    gaps: Vec<Vec<f32>>,
    trends: Vec<f32>,
    residuals: Vec<f32>,
}

impl Pairs {
    fn new(features: usize, inputs: &[Input], targets: &[f32]) -> Self {
        let row = |i: usize| inputs[..=i].iter().map(move |other| (&inputs[i], other));
        let pairs = || (0..inputs.len()).flat_map(row);
        let gaps = |feature: usize| {
            let gaps = pairs().map(|(a, b)| gap(a.features[feature], b.features[feature]));
            gaps.collect()
        };
        let residual = |(input, target): (&Input, &f32)| target - trend(input.hunches);
        Self {
            gaps: (0..features).map(gaps).collect(),
            trends: pairs()
                .map(|(a, b)| shared_trend(a.hunches, b.hunches))
                .collect(),
            residuals: inputs.iter().zip(targets).map(residual).collect(),
        }
    }

    /// The slope of the log likelihood along the log of each weight, the signal and the noise.
    fn slopes(&self, kernel: &Kernel) -> Vec<f32> {
        let count = self.residuals.len();
        let mut distances = vec![0.0; self.trends.len()];
        for (weight, gaps) in kernel.weights.iter().zip(&self.gaps) {
            add_scaled(&mut distances, *weight, gaps);
        }
        let explained: Vec<f32> = distances.iter().map(|&d| kernel.at(d)).collect();
        let mut covariance = self.trends.clone();
        add_scaled(&mut covariance, 1.0, &explained);
        let mut factor = Factor::default();
        for row in 0..count {
            covariance[row_start(row) + row] += kernel.noise;
            factor.push(&covariance[row_start(row)..], kernel.noise);
        }

        // How much the likelihood loses for each unit of covariance, pair by pair.
        let pulls = factor.solve_transposed(factor.solve(&self.residuals));
        let mut losses = factor.inverse();
        let mut diagonal = 0.0;
        for row in 0..count {
            let entries = &mut losses[row_start(row)..][..=row];
            add_scaled(entries, -pulls[row], &pulls);
            entries[row] /= 2.0;
            diagonal += entries[row];
        }
        let own = [-dot(&losses, &explained), -kernel.noise * diagonal];
        for (loss, distance) in losses.iter_mut().zip(distances) {
            *loss *= kernel.fall_at(distance);
        }
        let features = kernel.weights.iter().zip(&self.gaps);
        features
            .map(|(weight, gaps)| weight * dot(&losses, gaps))
            .chain(own)
            .collect()
    }
}

fn values(kernel: &mut Kernel) -> impl Iterator<Item = &mut f32> {
    kernel
        .weights
        .iter_mut()
        .chain([&mut kernel.signal, &mut kernel.noise])
}

/// Improves on `kernel`. Each value moves by a step of its own, which grows while its slope
/// keeps its sign and shrinks when that turns (Rprop), so no scale needs tuning.
pub(super) fn fit(
    mut kernel: Kernel,
    mut usual: Kernel,
    inputs: &[Input],
    targets: &[f32],
    steps: usize,
) -> Kernel {
    let pairs = Pairs::new(kernel.weights.len(), inputs, targets);
    let centres: Vec<f32> = values(&mut usual).map(|value| *value).collect();
    let mut moves = vec![0.0_f32; centres.len()];
    for _ in 0..steps {
        let slopes = pairs.slopes(&kernel);
        for (index, value) in values(&mut kernel).enumerate() {
            let slope = slopes[index] - (*value / centres[index]).ln() / PRIOR_VARIANCE;
            let last = moves[index];
            let size = match last * slope {
                agreement if agreement > 0.0 => (last.abs() * STEP_GROWTH).min(STEPS.1),
                agreement if agreement < 0.0 => last.abs() / 2.0,
                _ => STEPS.0,
            };
            moves[index] = size.copysign(slope);
            *value *= moves[index].exp();
        }
        kernel.noise = kernel.noise.max(MIN_NOISE);
    }
    kernel
}
