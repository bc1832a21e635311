//! Seeded replays of real tables, which fail if the default search gets worse.

use std::path::{Path, PathBuf};

use crate::replay;

const SQUARE_GEMM: &str = "triton_gemm_4096x4096x4096";
const THIN_GEMM: &str = "triton_gemm_16x4096x4096";

fn table(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replay/tables");
    folder.join(format!("{name}__H200.csv.gz"))
}

#[track_caller]
fn scores_at_least(least: f64, flags: &str) {
    let tables = [SQUARE_GEMM, THIN_GEMM, "triton_rms"];
    let scores = tables.map(|name| replay(&table(name), flags, None).score);
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    assert!(mean >= least, "{scores:?}");
}

#[test]
fn twenty_five_trials_come_close_to_the_best() {
    scores_at_least(0.91, "--trials 25 --seeds 20");
}

#[test]
fn fifty_trials_come_closer() {
    scores_at_least(0.96, "--trials 50 --seeds 12");
}

#[test]
fn sixteen_trials_at_once_lose_little() {
    scores_at_least(0.96, "--trials 100 --seeds 6 --jobs 16");
}

#[test]
fn a_prior_from_a_very_different_shape_does_little_harm() {
    let prior = table(SQUARE_GEMM);
    let score = replay(&table(THIN_GEMM), "--trials 50 --seeds 4", Some(&prior)).score;
    assert!(score >= 0.98, "{score}");
}
