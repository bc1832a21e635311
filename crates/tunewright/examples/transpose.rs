//! Picks the fastest way to transpose a square matrix, for each size. Run it twice: the second
//! run finds the winners in the store and measures nothing.
//!
//!     cargo run --release -p tunewright --example transpose

use std::time::Instant;

use tunewright::{BuildError, Tuner};

/// Works through the matrix in square tiles.
fn transpose(matrix: &[f32], size: usize, tile: usize) -> Vec<f32> {
    let mut transposed = vec![0.0; matrix.len()];
    let tiles = || (0..size).step_by(tile).map(|start| start..size.min(start + tile));
    for rows in tiles() {
        for columns in tiles() {
            for row in rows.clone() {
                for column in columns.clone() {
                    transposed[column * size + row] = matrix[row * size + column];
                }
            }
        }
    }
    transposed
}

fn main() -> Result<(), BuildError> {
    let mut builder = Tuner::builder("transpose").variant("untiled", 1 << 20);
    for tile in [8, 16, 32, 64] {
        builder = builder.variant(format!("tiles of {tile}"), tile);
    }
    let tuner = builder.build()?;

    for size in [48, 1024] {
        let matrix: Vec<f32> = (0..size * size).map(|value| value as f32).collect();
        let began = Instant::now();
        let tile = *tuner.choose(&size, |&tile| transpose(&matrix, size, tile));
        let (name, choosing) = (tuner.chosen(&size).unwrap_or_default(), began.elapsed());

        assert_eq!(transpose(&matrix, size, tile)[1], size as f32);
        println!("{size} x {size}: {name}, chosen in {choosing:.1?}");
    }
    Ok(())
}
