//! Seeded cost functions.

/// A number from 0 to 1 that `seed` and `parts` fix.
pub fn noise(seed: u64, parts: &[usize]) -> f64 {
    let stir = |hash: u64| (hash ^ (hash >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mix = |hash: u64, &part: &usize| stir(stir(hash.wrapping_add(part as u64 + 1)));
    parts.iter().fold(mix(seed, &0), mix) as f64 / u64::MAX as f64
}

/// Each plan's cost depends on the plan before it, as a layout's does along a chain of ops.
pub fn chain(seed: u64, path: &[usize]) -> f64 {
    let links = path.windows(2).enumerate();
    links
        .map(|(depth, pair)| noise(seed, &[depth, pair[0], pair[1]]))
        .sum()
}

/// The least of [`chain`] over all paths, by dynamic programming.
pub fn chain_optimum(seed: u64, depth: usize, plans: usize) -> f64 {
    let mut least = vec![0.0; plans];
    for link in 0..depth - 1 {
        let reach = |to| {
            (0..plans)
                .map(|from| least[from] + noise(seed, &[link, from, to]))
                .fold(f64::MAX, f64::min)
        };
        least = (0..plans).map(reach).collect();
    }
    least.into_iter().fold(f64::MAX, f64::min)
}

/// 1 at `centre`, and more with the square of the distance from it.
pub fn bowl(centre: &[usize], path: &[usize]) -> f64 {
    let squares = centre.iter().zip(path).map(|(a, b)| a.abs_diff(*b).pow(2));
    1.0 + squares.sum::<usize>() as f64 / 10.0
}
