//! The recorded GEMM tables, as tiles with their speeds. The benchmark reads them too.

use std::fs::File;
use std::path::Path;

use flate2::read::GzDecoder;
use serde::Deserialize;
use tunewright_core::roofline::Attributes;
use tunewright_core::roofline::gemm::{Device, Problem, Tile};

pub struct Table {
    pub problem: Problem,
    pub tiles: Vec<Tile>,
    /// Each tile's share of the best speed, which is 0 where it failed.
    pub speeds: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Row {
    bm: u64,
    bn: u64,
    bk: u64,
    group: u64,
    #[serde(rename = "num_warps")]
    warps: u64,
    #[serde(rename = "num_stages")]
    stages: u64,
    #[serde(rename = "time_ms")]
    time: Option<f64>,
}

impl Table {
    pub fn all() -> [Self; 2] {
        [Self::read(4096, 4096, 4096), Self::read(16, 4096, 4096)]
    }

    fn read(m: u64, n: u64, k: u64) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../tunewright-cli/tests/replay/tables")
            .join(format!("triton_gemm_{m}x{n}x{k}__H200.csv.gz"));
        let mut reader = csv::Reader::from_reader(GzDecoder::new(File::open(path).unwrap()));
        let rows: Vec<Row> = reader.deserialize().map(Result::unwrap).collect();
        let best = rows
            .iter()
            .filter_map(|row| row.time)
            .fold(f64::MAX, f64::min);
        let tile = |row: &Row| Tile {
            m: row.bm,
            n: row.bn,
            k: row.bk,
            group: row.group,
            warps: row.warps,
            stages: row.stages,
        };
        let speed = |row: &Row| row.time.map_or(0.0, |time| best / time);
        Self {
            problem: Problem {
                m,
                n,
                k,
                element_bytes: 2,
            },
            tiles: rows.iter().map(tile).collect(),
            speeds: rows.iter().map(speed).collect(),
        }
    }

    pub fn plans(&self, device: &Device) -> Vec<Attributes> {
        let attributes = |tile: &Tile| tile.attributes(&self.problem, device);
        self.tiles.iter().map(attributes).collect()
    }

    /// The speed of the pick, or of the slowest tile that the attributes cannot tell from it, so
    /// that the order of the rows earns nothing.
    pub fn picked_speed(&self, device: &Device) -> f64 {
        let plans = self.plans(device);
        let picked = plans[tunewright_core::roofline::pick(&plans, device.shared_bytes).unwrap()];
        let judged = |plan: &Attributes| (plan.spill_bytes, plan.compute_time, plan.memory_time);
        let ties = plans.iter().zip(&self.speeds).filter(|(plan, _)| {
            plan.on_chip_bytes <= device.shared_bytes && judged(plan) == judged(&picked)
        });
        ties.map(|(_, speed)| *speed).fold(1.0, f64::min)
    }
}

/// The H200 with each of its four rates and its latency right, or wrong by `factor` either way.
pub fn misdescribed(factor: f64) -> impl Iterator<Item = Device> {
    (0..3_i32.pow(5)).map(move |case| {
        let error = |place: u32| factor.powi(case / 3_i32.pow(place) % 3 - 1);
        let device = Device::H200;
        Device {
            flops: device.flops * error(0),
            shared_bandwidth: device.shared_bandwidth * error(1),
            cache_bandwidth: device.cache_bandwidth * error(2),
            memory_bandwidth: device.memory_bandwidth * error(3),
            memory_latency: device.memory_latency * error(4),
            ..device
        }
    })
}
