//! The little linear algebra that the model needs, in forms that compile to vector instructions.
//! General libraries cannot grow a factor one row at a time, which is what makes a trial cheap.

/// How many numbers are worked on side by side.
pub(super) const LANES: usize = 16;

pub(super) type Lanes = [f32; LANES];

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    sums.iter().sum::<f32>() + rest.sum::<f32>()
}

/// Adds `scale` times `other` to `sum`, as far as the shorter goes.
#[inline]
pub(super) fn add_scaled(sum: &mut [f32], scale: f32, other: &[f32]) {
    sum.iter_mut()
        .zip(other)
        .for_each(|(sum, other)| *sum += scale * other);
}

/// Each lane's sum of `weights` times `rows`.
#[inline]
pub(super) fn combine(weights: &[f32], rows: &[Lanes]) -> Lanes {
    let mut sums = [0.0; LANES];
    for (weight, row) in weights.iter().zip(rows) {
        add_scaled(&mut sums, *weight, row);
    }
    sums
}

/// `exp(-x)` for `x >= 0`, to six digits. Unlike the system's, it vectorises and is the same
/// everywhere.
#[inline]
pub(super) fn decay(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // Past this the result is too small to matter, and its products would be slow subnormals.
    const FAR: f32 = 20.0;
    let power = -(if x < FAR { x } else { FAR }) * std::f32::consts::LOG2_E;
    let shifted = power + ROUNDER;
    let rest = (power - (shifted - ROUNDER)) * std::f32::consts::LN_2;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms
        .iter()
        .fold(1.0 / 720.0, |sum, term| sum * rest + term);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Where row `row` starts in a lower triangle that is stored row by row.
pub(super) fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// The lower Cholesky factor of a symmetric matrix.
#[derive(Clone, Debug, Default)]
pub(super) struct Factor {
    entries: Vec<f32>,
    size: usize,
}

impl Factor {
    /// The entries left of the diagonal, and the one on it.
    pub fn row(&self, row: usize) -> (&[f32], f32) {
        let start = row_start(row);
        (&self.entries[start..start + row], self.entries[start + row])
    }

    /// Extends the matrix by a row, which ends on the diagonal. Rounding cannot take the squared
    /// pivot below `floor`.
    pub fn push(&mut self, row: &[f32], floor: f32) {
        let solved = self.solve(&row[..self.size]);
        let pivot = (row[self.size] - dot(&solved, &solved)).max(floor).sqrt();
        self.entries.extend(solved);
        self.entries.push(pivot);
        self.size += 1;
    }

    /// The `x` for which the factor times `x` is `right`.
    pub fn solve(&self, right: &[f32]) -> Vec<f32> {
        let mut solved = Vec::with_capacity(right.len());
        for (index, value) in right.iter().enumerate() {
            let (row, pivot) = self.row(index);
            solved.push((value - dot(row, &solved)) / pivot);
        }
        solved
    }

    /// The `x` for which the factor's transpose times `x` is `right`.
    pub fn solve_transposed(&self, mut right: Vec<f32>) -> Vec<f32> {
        for index in (0..self.size).rev() {
            let (row, pivot) = self.row(index);
            right[index] /= pivot;
            let solved = right[index];
            add_scaled(&mut right, -solved, row);
        }
        right
    }

    /// The lower triangle of the inverse of the matrix.
    pub fn inverse(&self) -> Vec<f32> {
        let mut of_factor = vec![0.0; self.entries.len()];
        let mut inverse = of_factor.clone();
        for index in 0..self.size {
            let (row, pivot) = self.row(index);
            let (earlier, rest) = of_factor.split_at_mut(row_start(index));
            let current = &mut rest[..=index];
            current[index] = pivot.recip();
            for (other, entry) in row.iter().enumerate() {
                add_scaled(
                    current,
                    -entry / pivot,
                    &earlier[row_start(other)..][..=other],
                );
            }
            for (other, &entry) in current.iter().enumerate() {
                add_scaled(&mut inverse[row_start(other)..][..=other], entry, current);
            }
        }
        inverse
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decay_agrees_with_the_exponential() {
        for x in (0..200).map(|step| step as f32 / 10.0) {
            assert!((decay(x) / (-x).exp() - 1.0).abs() < 1e-5, "{x}");
        }
    }

    #[test]
    fn a_factor_solves_and_inverts_its_matrix() {
        let entry = |i: usize, j: usize| 0.8_f32.powi(i.abs_diff(j) as i32);
        let mut factor = Factor::default();
        for i in 0..20 {
            factor.push(&(0..=i).map(|j| entry(i, j)).collect::<Vec<_>>(), 0.0);
        }
        let mut last = vec![0.0; 20];
        last[19] = 1.0;
        let solved = factor.solve_transposed(factor.solve(&last));
        let inverse = factor.inverse();
        for i in 0..20 {
            let product: f32 = (0..20).map(|j| entry(i, j) * solved[j]).sum();
            assert!((product - last[i]).abs() < 1e-4);
            assert!((inverse[row_start(19) + i] - solved[i]).abs() < 1e-4);
        }
    }
}
