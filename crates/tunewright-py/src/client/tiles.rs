//! Which of a compiler's tiles for a matrix product are worth offering.

use pyo3::prelude::*;
use tunewright_core::roofline::gemm::{Device, Problem, Tile};
use tunewright_core::roofline::order;

use super::session::Costs;

/// The position and the attributes of each tile that fits, in the roofline rule's order.
///
/// `problem` and each tile are in the order of their fields. Only ratios of rates matter to the
/// rule, so those of one GPU serve for any with this many `units` and `shared_bytes`.
#[pyfunction]
pub fn rank_tiles(
    problem: [u64; 4],
    tiles: Vec<[u64; 6]>,
    units: u64,
    shared_bytes: u64,
) -> Vec<(usize, Costs)> {
    let [m, n, k, element_bytes] = problem;
    let problem = Problem {
        m,
        n,
        k,
        element_bytes,
    };
    let scale = units as f64 / Device::H200.units as f64;
    let device = Device {
        units,
        shared_bytes,
        flops: Device::H200.flops * scale,
        memory_bandwidth: Device::H200.memory_bandwidth * scale,
        ..Device::H200
    };
    let attributes = |[m, n, k, group, warps, stages]: [u64; 6]| {
        let tile = Tile {
            m,
            n,
            k,
            group,
            warps,
            stages,
        };
        tile.attributes(&problem, &device)
    };
    let plans: Vec<_> = tiles.into_iter().map(attributes).collect();
    let ranked = order(&plans, shared_bytes).into_iter();
    ranked
        .map(|place| (place, plans[place]))
        .filter(|(_, plan)| plan.on_chip_bytes <= shared_bytes)
        .map(|(place, plan)| {
            let (chip, spill) = (plan.on_chip_bytes, plan.spill_bytes);
            (place, (chip, spill, plan.compute_time, plan.memory_time))
        })
        .collect()
}
