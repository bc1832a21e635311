//! Seeded replays of real tables, which fail if the default search gets worse.

use std::fs::File;
use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::replay;

const SQUARE_GEMM: &str = "triton_gemm_4096x4096x4096";
const THIN_GEMM: &str = "triton_gemm_16x4096x4096";
const TABLES: [&str; 3] = [SQUARE_GEMM, THIN_GEMM, "triton_rms"];

fn table(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replay/tables");
    folder.join(format!("{name}__H200.csv.gz"))
}

#[track_caller]
fn scores_at_least(least: f64, flags: &str) {
    let scores = TABLES.map(|name| replay(&table(name), flags, None).score);
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    assert!(mean >= least, "{scores:?}");
}

#[test]
fn twenty_five_trials_come_close_to_the_best() {
    scores_at_least(0.96, "--trials 25 --seeds 20");
}

#[test]
fn fifty_trials_come_closer() {
    scores_at_least(0.975, "--trials 50 --seeds 12");
}

#[test]
fn the_same_holds_for_attention_and_convolution() {
    for name in [
        "triton_attention_128_12x4096x1",
        "triton_convolution_16x64x128x128",
    ] {
        let score = replay(&table(name), "--trials 25 --seeds 20", None).score;
        assert!(score >= 0.93, "{name}: {score}");
    }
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

/// A copy of `table` in which each config has another's time.
fn shuffled(table: &Path) -> tempfile::NamedTempFile {
    let mut reader =
        csv::Reader::from_reader(flate2::read::GzDecoder::new(File::open(table).unwrap()));
    let header = reader.headers().unwrap().clone();
    let column = header.iter().position(|name| name == "time_ms").unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let mut times: Vec<_> = rows.iter().map(|row| &row[column]).collect();
    times.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(0));

    let copy = tempfile::NamedTempFile::new().unwrap();
    let mut writer = csv::Writer::from_path(copy.path()).unwrap();
    writer.write_record(&header).unwrap();
    for (row, time) in rows.iter().zip(times) {
        let mut cells: Vec<_> = row.iter().collect();
        cells[column] = time;
        writer.write_record(cells).unwrap();
    }
    writer.flush().unwrap();
    copy
}

#[test]
fn a_shuffled_prior_costs_at_most_a_hundredth() {
    let flags = "--trials 50 --seeds 6";
    let costs = TABLES.map(table).map(|table| {
        let misled = replay(&table, flags, Some(shuffled(&table).path()));
        replay(&table, flags, None).score - misled.score
    });
    let mean = costs.iter().sum::<f64>() / costs.len() as f64;
    assert!(mean <= 0.01, "{costs:?}");
}
