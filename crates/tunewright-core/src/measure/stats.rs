//! Estimates that a few wild samples cannot move.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The share of samples left out at each end.
const TRIM: f64 = 0.2;

/// A trimmed mean, and how far it can be trusted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub mean: f64,
    error: f64,
    freedom: f64,
}

impl Estimate {
    /// Tukey and McLaughlin's trimmed t: the error comes from the winsorised spread.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let sorted = sorted(samples);
        let cut = (sorted.len() as f64 * TRIM) as usize;
        let kept = &sorted[cut..sorted.len() - cut];
        let (count, kept_count) = (sorted.len() as f64, kept.len() as f64);
        let mean = kept.iter().sum::<f64>() / kept_count;
        let error = match kept {
            [low, .., high] => {
                let winsorised = || sorted.iter().map(|value| value.clamp(*low, *high));
                let centre = winsorised().sum::<f64>() / count;
                let squares: f64 = winsorised().map(|value| (value - centre).powi(2)).sum();
                (squares / (kept_count * (kept_count - 1.0))).sqrt()
            }
            _ => f64::INFINITY,
        };
        Self {
            mean,
            error,
            freedom: (kept_count - 1.0).max(1.0),
        }
    }

    /// The chance of a mean this far above `level` if the truth were `level`.
    fn chance_above(&self, level: f64) -> f64 {
        let score = (self.mean - level) / self.error;
        match StudentsT::new(0.0, 1.0, self.freedom) {
            Ok(_) if score.is_infinite() => f64::from(score < 0.0),
            Ok(student) if !score.is_nan() => student.sf(score),
            _ => 0.5,
        }
    }

    /// Whether the truth is above `level`, with at most `risk` of being wrong.
    pub fn is_above(&self, level: f64, risk: f64) -> bool {
        self.mean > level && self.chance_above(level) <= risk
    }

    /// Whether the truth is below `level`, with at most `risk` of being wrong.
    pub fn is_below(&self, level: f64, risk: f64) -> bool {
        self.mean < level && 1.0 - self.chance_above(level) <= risk
    }

    /// Half the width of the 95% confidence interval.
    pub fn margin(&self) -> f64 {
        StudentsT::new(0.0, 1.0, self.freedom)
            .map_or(f64::INFINITY, |t| t.inverse_cdf(0.975) * self.error)
    }
}

fn sorted(samples: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// The value below which the share `level` of the samples lie; infinity if there are none.
pub fn quantile(samples: &[f64], level: f64) -> f64 {
    let sorted = sorted(samples.iter().copied());
    let Some(last) = sorted.len().checked_sub(1) else {
        return f64::INFINITY;
    };
    let place = level * last as f64;
    let (low, high) = (place.floor() as usize, place.ceil() as usize);
    sorted[low] + (sorted[high] - sorted[low]) * place.fract()
}

/// The value that stands for a candidate's samples; infinity if there are none.
pub fn typical(samples: &[f64]) -> f64 {
    match samples {
        // Disturbances only add time, and two samples cannot outvote one.
        [first, second] => first.min(*second),
        _ => quantile(samples, 0.5),
    }
}

/// How much higher `value` is than `other`, as a fraction of their size. It is close to the
/// logarithm of their ratio, but is also defined for zero and negative metrics.
pub(super) fn excess(value: f64, other: f64) -> f64 {
    let size = value.abs() / 2.0 + other.abs() / 2.0;
    if size == 0.0 {
        0.0
    } else {
        value / size - other / size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wild_sample_moves_neither_the_mean_nor_the_margin() {
        let calm = Estimate::of([1.0, 2.0, 3.0, 4.0, 5.0]);
        let wild = Estimate::of([1.0, 2.0, 3.0, 4.0, 5000.0]);
        assert_eq!((calm.mean, wild.mean), (3.0, 3.0));
        // Winsorised squares sum to 4, over 3 * 2; t(0.975, 2) is 4.3027.
        let expected = 4.302_652_7 * (4.0_f64 / 6.0).sqrt();
        assert!((calm.margin() - expected).abs() < 1e-4);
        assert_eq!(calm.margin(), wild.margin());
    }

    #[test]
    fn too_few_samples_prove_nothing_and_identical_ones_prove_their_value() {
        assert!(!Estimate::of([]).is_above(0.0, 0.05));
        assert!(!Estimate::of([9.0]).is_above(0.0, 0.05));
        assert!(Estimate::of([0.1; 4]).is_above(0.0, 1e-9));
        assert!(Estimate::of([0.0; 4]).is_below(0.01, 1e-9));
        assert!(!Estimate::of([0.0; 4]).is_above(0.0, 0.05));
    }

    #[test]
    fn excess_orders_negative_and_zero_metrics() {
        assert!(excess(-9.0, -10.0) > 0.0);
        assert!(excess(0.0, 1.0) < 0.0);
        assert_eq!(excess(0.0, 0.0), 0.0);
        assert!(excess(f64::MAX, f64::MIN).is_finite());
    }
}
