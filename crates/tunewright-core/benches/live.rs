//! Simulates the default search of a Triton kernel on 16 cores, from the compile times in tables.
//!
//! `cargo bench -p tunewright-core --bench live -- TABLE...`

use std::collections::HashMap;
use std::fs::File;

use flate2::read::GzDecoder;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::strategy::{
    CheapTrials, CompileTimes, Demands, Proposal, Setup, StrategyKind,
};
use tunewright_core::{Config, PlanId, Space, Value};

const JOBS: usize = 16;
const SEEDS: u64 = 20;

/// Seconds to load and check a config, and how often it is then launched. One thread does this.
const CHECK: (f64, f64) = (0.04, 8.0);

/// How far off a first look may be.
const NOISE: f64 = 0.015;

/// The share of a compile after which its shared memory is known.
const EARLY_SHARE: f64 = 0.25;

/// An H200's bytes of shared memory for a block, and registers for a thread.
const LIMITS: (f64, f64) = (232_448.0, 255.0);

struct Row {
    /// Infinite for a failure.
    time_ms: f64,
    compile: f64,
    demands: Demands,
}

impl Row {
    fn new(cells: &HashMap<&str, f64>) -> Self {
        let cell = |name| cells.get(name).copied();
        let (mut compile, mut demands) = (cells["compile_ms"] / 1e3, Demands::default());
        demands.shared_memory = cell("build_shared_bytes").map(|bytes| bytes / LIMITS.0);
        if demands.shared_memory > Some(1.0) {
            compile *= EARLY_SHARE;
        } else if cell("time_ms").is_some() {
            let used = cell("build_registers").zip(cell("build_spilled_bytes"));
            demands.registers = used.map(|(held, spilled)| (held + spilled / 4.0) / LIMITS.1);
            demands.compile_seconds = Some(compile);
        }
        let time_ms = cell("time_ms").unwrap_or(f64::INFINITY);
        Self {
            time_ms,
            compile,
            demands,
        }
    }
}

fn read(path: &str) -> (Space, Vec<Row>) {
    let mut reader = csv::Reader::from_reader(GzDecoder::new(File::open(path).unwrap()));
    let header = reader.headers().unwrap().clone();
    let (mut configs, mut rows) = (Vec::<Config>::new(), Vec::new());
    for record in reader.records().map(Result::unwrap) {
        let cells = || header.iter().zip(&record);
        let values = cells().take_while(|(name, _)| *name != "time_ms");
        let config = values.map(|(name, cell)| (name.to_owned(), Value::from(cell)));
        configs.push(config.collect());
        let numbers = cells().filter_map(|(name, cell)| Some((name, cell.parse().ok()?)));
        rows.push(Row::new(&numbers.collect()));
    }
    let plans = (0..).map(PlanId::Index).zip(configs).collect();
    (Space::list("row", plans).unwrap(), rows)
}

/// Gives the share of the best speed that was found, the seconds, the trials and those abandoned.
fn search(space: &Space, rows: &[Row], seed: u64) -> [f64; 4] {
    let cheap_trials = Some(CheapTrials {
        jobs: JOBS,
        slowest: f64::MAX,
    });
    let setup = Setup {
        seed,
        cheap_trials,
        ..Setup::default()
    };
    let mut strategy = StrategyKind::Auto.start(space, &setup);
    let (mut times, mut rng) = (CompileTimes::default(), ChaCha8Rng::seed_from_u64(seed));
    let baseline = rows.iter().position(|row| row.time_ms.is_finite());
    // Each row that is compiling, and since when.
    let mut out = Vec::from_iter(baseline.map(|row| (row, 0.0)));
    let (mut now, mut found, mut trials, mut abandoned) = (0.0_f64, f64::INFINITY, 0.0, 0.0);
    while !out.is_empty() {
        let limit = times.limit(out.len() < JOBS).unwrap_or(f64::INFINITY);
        let end = |&(row, began): &(usize, f64)| began + rows[row].compile.min(limit);
        out.sort_by(|a, b| end(b).total_cmp(&end(a)));
        now = now.max(end(&out[out.len() - 1]));
        let (place, _) = out.pop().unwrap();
        let Row {
            mut time_ms,
            compile,
            mut demands,
        } = rows[place];
        if compile > limit {
            (time_ms, demands) = (f64::INFINITY, Demands::default());
            demands.compile_seconds = Some(limit);
            abandoned += 1.0;
        } else if time_ms.is_finite() {
            now += CHECK.0 + CHECK.1 * time_ms / 1e3;
        }
        (found, trials) = (found.min(time_ms), trials + 1.0);
        let score = time_ms * (1.0 + rng.random_range(-NOISE..NOISE));
        if let Some(time) = demands.compile_seconds {
            times.add(time, score);
        }
        strategy.tell(space, &[place], score);
        strategy.reveal(space, &[place], demands);
        while out.len() < JOBS
            && let Proposal::Try(path) = strategy.ask(space)
        {
            out.push((path[0], now));
        }
    }
    let best = rows.iter().map(|row| row.time_ms).fold(f64::MAX, f64::min);
    [best / found, now, trials, abandoned]
}

fn main() {
    println!(" score  within 2%  seconds  longest  trials  abandoned");
    for table in std::env::args().skip(1).filter(|it| !it.starts_with("--")) {
        let (space, rows) = read(&table);
        let runs = Vec::from_iter((0..SEEDS).map(|seed| search(&space, &rows, seed)));
        let [score, seconds, trials, abandoned] =
            [0, 1, 2, 3].map(|at| runs.iter().map(|run| run[at]).sum::<f64>() / SEEDS as f64);
        let close = runs.iter().filter(|run| run[0] >= 1.0 / 1.02).count();
        let longest = runs.iter().map(|run| run[1]).fold(0.0, f64::max);
        let name = table.rsplit('/').next().unwrap_or_default();
        println!(
            "{score:6.3} {close:4} of {SEEDS} {seconds:8.1} {longest:8.1} {trials:7.0} {abandoned:10.1}  {name}"
        );
    }
}
