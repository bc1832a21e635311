//! What the model is fitted to. Only the order of scores counts, so that designs which are many
//! times slower than the rest, and failures, do not drown the differences among the good ones.

use statrs::distribution::{ContinuousCDF, Normal};

/// The normal score of each score's rank, scaled to mean 0 and spread 1. Equal scores, such as
/// those of failures, get equal targets.
pub(super) fn targets(scores: &[f64]) -> Vec<f32> {
    let count = scores.len() as f64;
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_unstable_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    let (mut normal, mut below) = (vec![0.0; scores.len()], 0);
    for equals in order.chunk_by(|&a, &b| scores[a] == scores[b]) {
        let share = (below as f64 + equals.len() as f64 / 2.0) / count;
        let target = Normal::standard().inverse_cdf(share);
        equals.iter().for_each(|&trial| normal[trial] = target);
        below += equals.len();
    }
    let mean = normal.iter().sum::<f64>() / count;
    let variance = normal.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count;
    let spread = variance.sqrt().max(f64::MIN_POSITIVE);
    normal
        .iter()
        .map(|x| ((x - mean) / spread) as f32)
        .collect()
}
