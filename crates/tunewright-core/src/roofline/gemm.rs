//! Roofline attributes of the tiles of a matrix product on a GPU.
//!
//! The kernel is the usual one: a block of warps sums one tile of the result in 32-bit registers,
//! while slices of both operands stream through a pipeline in shared memory. Every number here is
//! a property of the problem, the tile or the device.
//!
//! ```
//! use tunewright_core::roofline::gemm::{Device, Problem, Tile};
//! use tunewright_core::roofline::pick;
//!
//! let problem = Problem { m: 8192, n: 8192, k: 1024, element_bytes: 2 };
//! let tile = |m, n| Tile { m, n, k: 64, group: 8, warps: 8, stages: 3 };
//! let tiles = [tile(32, 32), tile(128, 256), tile(256, 256)];
//! let plans = tiles.map(|tile| tile.attributes(&problem, &Device::H200));
//! assert_eq!(pick(&plans, Device::H200.shared_bytes), Ok(1));
//! ```

use serde::{Deserialize, Serialize};

use super::Attributes;

/// The size of a sum, whatever that of the operands.
const SUM_BYTES: f64 = 4.0;

/// The product of an `m` by `k` and a `k` by `n` matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The rows of the result.
    pub m: u64,
    /// The columns of the result.
    pub n: u64,
    /// The length of each sum.
    pub k: u64,
    /// The size of an element of the operands and of the result.
    pub element_bytes: u64,
}

/// One way to cut a product into blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tile {
    /// The rows that a block computes.
    pub m: u64,
    /// The columns that a block computes.
    pub n: u64,
    /// The terms that it adds in one step.
    pub k: u64,
    /// Blocks run down this many rows of tiles before the next column. 1 is row by row.
    pub group: u64,
    /// The warps of a block.
    pub warps: u64,
    /// The steps whose operands are in shared memory or on their way there.
    pub stages: u64,
}

/// A GPU. A *unit* is one of its multiprocessors, and rates are per second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    /// How many units it has.
    pub units: u64,
    /// The matrix engines of a unit. Each needs a warp of its own.
    pub engines: u64,
    /// The shared memory that a block may have, which is the capacity to pick with.
    pub shared_bytes: u64,
    /// The registers of a unit.
    pub register_bytes: u64,
    /// The most registers that a warp may have.
    pub warp_register_bytes: u64,
    /// The floating-point operations of all matrix engines, on operands of the problem's type.
    pub flops: f64,
    /// The bytes that one unit reads from or writes to its shared memory.
    pub shared_bandwidth: f64,
    /// The bytes that one unit loads from the last-level cache.
    pub cache_bandwidth: f64,
    /// The bytes that the whole device moves to or from its memory.
    pub memory_bandwidth: f64,
    /// The seconds that a load from memory takes.
    pub memory_latency: f64,
}

impl Device {
    /// An NVIDIA H200 SXM, with 16-bit operands.
    pub const H200: Self = {
        const CLOCK: f64 = 1.83e9;
        Self {
            units: 132,
            engines: 4,
            shared_bytes: 227 * 1024,
            register_bytes: 256 * 1024,
            warp_register_bytes: 255 * 4 * 32,
            flops: 132.0 * 4096.0 * CLOCK,
            shared_bandwidth: 128.0 * CLOCK,
            cache_bandwidth: 64.0 * CLOCK,
            memory_bandwidth: 4.8e12,
            memory_latency: 500e-9,
        }
    };
}

impl Tile {
    /// What this tile asks of `device`, with times in seconds. A tile with a zero in it, or a
    /// device that computes nothing, gets infinite times and is never picked.
    pub fn attributes(&self, problem: &Problem, device: &Device) -> Attributes {
        let launch = Launch::new(self, problem, device);
        let sizes = [self.m, self.n, self.k, self.group, self.warps, self.stages];
        let counts = [device.units, device.engines, problem.element_bytes];
        let runs = !sizes.contains(&0) && !counts.contains(&0);
        let time = |time: f64| if runs { time } else { f64::INFINITY };
        let registers =
            (self.warps.saturating_mul(device.warp_register_bytes)).min(device.register_bytes);
        Attributes {
            on_chip_bytes: (launch.step_bytes * self.stages as f64) as u64,
            spill_bytes: (launch.sum_bytes as u64).saturating_sub(registers),
            compute_time: time(launch.compute_time()),
            memory_time: time(launch.memory_time()),
        }
    }
}

/// How a tiled product spreads over a device. Tiles at the edges cost as much as whole ones.
struct Launch<'a> {
    tile: &'a Tile,
    problem: &'a Problem,
    device: &'a Device,
    /// The rows and the columns of tiles.
    grid: (f64, f64),
    steps: f64,
    /// What a block loads for one step.
    step_bytes: f64,
    /// What a block keeps in registers.
    sum_bytes: f64,
    /// The blocks that the busiest unit runs.
    queued: f64,
    /// How many of those it runs at once.
    resident: f64,
}

impl<'a> Launch<'a> {
    fn new(tile: &'a Tile, problem: &'a Problem, device: &'a Device) -> Self {
        let pieces = |whole: u64, piece: u64| (whole as f64 / piece as f64).ceil();
        let (m, n, k) = (tile.m as f64, tile.n as f64, tile.k as f64);
        let grid = (pieces(problem.m, tile.m), pieces(problem.n, tile.n));
        let step_bytes = (m + n) * k * problem.element_bytes as f64;
        let sum_bytes = m * n * SUM_BYTES;
        let queued = (grid.0 * grid.1 / device.units as f64).ceil();
        let room = (device.shared_bytes as f64 / (step_bytes * tile.stages as f64))
            .min(device.register_bytes as f64 / sum_bytes);
        Self {
            tile,
            problem,
            device,
            grid,
            steps: pieces(problem.k, tile.k),
            step_bytes,
            sum_bytes,
            queued,
            resident: room.floor().min(queued).max(1.0),
        }
    }

    /// The busiest unit's time, in which the engines or the shared memory that feeds them bind.
    fn compute_time(&self) -> f64 {
        let Self { tile, device, .. } = self;
        let busy = (self.resident * tile.warps as f64 / device.engines as f64).min(1.0);
        let flops = 2.0 * tile.m as f64 * tile.n as f64 * tile.k as f64;
        let arithmetic = flops / (busy * device.flops / device.units as f64);
        // Each operand is written once and read at least once.
        let feeding = 2.0 * self.step_bytes / device.shared_bandwidth;
        self.queued * self.steps * arithmetic.max(feeding)
    }

    /// The time to move the bytes, and the latency that the loads under way do not hide.
    fn memory_time(&self) -> f64 {
        let device = self.device;
        let loads = self.queued * self.steps;
        let from_cache = loads * self.step_bytes / device.cache_bandwidth;
        let from_memory = self.memory_bytes() / device.memory_bandwidth;
        let under_way = self.resident * (self.tile.stages as f64 - 1.0).max(1.0);
        from_cache.max(from_memory) + loads * device.memory_latency / under_way
    }

    /// Blocks that run at the same time share their operands through the cache.
    fn memory_bytes(&self) -> f64 {
        let Self { tile, problem, .. } = self;
        let blocks = self.grid.0 * self.grid.1;
        let wave = (self.resident * self.device.units as f64).min(blocks);
        let rows = (tile.group as f64).max(wave / self.grid.1).min(self.grid.0);
        let (m, n) = (problem.m as f64, problem.n as f64);
        let panels = (rows * tile.m as f64).min(m) + (wave / rows * tile.n as f64).min(n);
        // An empty product has no waves, and `max` passes over the NaN that this makes.
        let operands = (blocks / wave * panels).max(0.0) * problem.k as f64;
        (operands + m * n) * problem.element_bytes as f64
    }
}
