//! How good the choices are that need no measurement:
//! `cargo bench -p tunewright-core --bench static_choice`.

mod clock;
#[path = "../tests/static_choice/graphs.rs"]
mod graphs;
#[path = "../tests/static_choice/tables.rs"]
mod tables;

use clock::timed;
use graphs::Case;
use tables::{Table, misdescribed};
use tunewright_core::roofline::gemm::Device;
use tunewright_core::roofline::order;
use tunewright_core::static_cost::Search;

/// The search's constants were chosen on seeds below this.
const FIRST_SEED: u64 = 2_000;

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn gemm_tiles() {
    let (tables, device) = (Table::all(), Device::H200);
    for table in &tables {
        let (ordered, time) = timed(|| order(&table.plans(&device), device.shared_bytes));
        let best_of = |count: usize| {
            ordered[..count]
                .iter()
                .map(|&row| table.speeds[row])
                .fold(0.0, f64::max)
        };
        println!("{:?}: {} tiles in {time:.2?}", table.problem, ordered.len());
        println!(
            "  the pick {:.3}, the slowest of its ties {:.3}, the best of the first ten {:.3}, a tile at random {:.3}",
            best_of(1),
            table.picked_speed(&device),
            best_of(10),
            mean(&table.speeds)
        );
    }
    for factor in [1.25, 2.0] {
        let speed = |device| mean(&tables.each_ref().map(|table| table.picked_speed(&device)));
        let speeds: Vec<f64> = misdescribed(factor).map(speed).collect();
        let worst = speeds.iter().copied().fold(1.0, f64::min);
        println!(
            "rates wrong by {factor} times: mean {:.3}, worst {worst:.3}",
            mean(&speeds)
        );
    }
}

fn layouts(
    name: &str,
    seeds: u64,
    case: impl Fn(usize, u64, u64) -> Case,
    optimum: fn(&Case) -> u64,
) {
    let (mut starts, mut excesses, mut times) = (Vec::new(), Vec::new(), Vec::new());
    let kinds = (0..seeds).flat_map(|_| Case::KINDS);
    for (seed, (layouts, conversion)) in (FIRST_SEED..).zip(kinds) {
        let case = case(layouts, conversion, seed);
        let (graph, optimum) = (case.graph(), optimum(&case));
        let (choice, time) = timed(|| graph.choose().unwrap());
        starts.push(100.0 * case.excess(&graph.choose_with(Search::new(0)).unwrap(), optimum));
        excesses.push(100.0 * case.excess(&choice, optimum));
        times.push(time.as_secs_f64());
    }
    println!(
        "{} {name}: {} optimal, mean {:.3}% above, worst {:.2}%, in {:.3} s each; unsearched {:.1}%",
        excesses.len(),
        excesses.iter().filter(|&&excess| excess == 0.0).count(),
        mean(&excesses),
        excesses.iter().copied().fold(0.0, f64::max),
        mean(&times),
        mean(&starts)
    );
}

fn main() {
    gemm_tiles();
    let chain = |ops| move |layouts, conversion, seed| Case::chain(ops, layouts, conversion, seed);
    let branched = |layouts: usize, conversion, seed| {
        // As many ops as brute force can take.
        let ops = 1_000_000_usize.ilog(layouts) as usize;
        Case::chain(ops, layouts, conversion, seed).branched(seed)
    };
    layouts("chains of 30 ops", 25, chain(30), Case::optimum_of_chain);
    layouts(
        "chains of 1,000 ops",
        1,
        chain(1_000),
        Case::optimum_of_chain,
    );
    layouts(
        "graphs with branches",
        5,
        branched,
        Case::optimum_by_brute_force,
    );
}
