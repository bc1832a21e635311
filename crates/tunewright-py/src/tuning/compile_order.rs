//! The order in which a list of configs is compiled.

use tunewright_core::{Path, Space};

/// The baseline, and then the slowest to compile, so that no core has long to go at the end.
pub fn longest_first(space: &Space, designs: &[Path]) -> Vec<Path> {
    let mut ranked = Vec::from_iter(designs.iter().map(|path| (code_size(space, path), path)));
    if let Some((_, others)) = ranked.split_first_mut() {
        others.sort_by(|a, b| b.0.total_cmp(&a.0));
    }
    ranked.into_iter().map(|(_, path)| path.clone()).collect()
}

/// Each thread has code for each of its elements of a block, and a little more for each stage.
fn code_size(space: &Space, path: &Path) -> f64 {
    let config = space.config(path);
    let factors = config.iter().map(|(name, value)| {
        let number = value.as_number().unwrap_or_default().max(1.0);
        match name.as_str() {
            "num_warps" => 1.0 / number,
            "num_stages" => number.sqrt(),
            "maxnreg" | "num_ctas" => 1.0,
            _ => number,
        }
    });
    factors.product()
}
