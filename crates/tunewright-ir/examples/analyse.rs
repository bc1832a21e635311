//! Analyses the JSON list of compiled kernels on standard input, for the Python tests and the
//! benchmark. `refusals[baseline][candidate]` is null where the candidate is admitted.

use std::error::Error;
use std::io;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};
use tunewright_ir::{Access, Compiled, Order, Unreadable, effects, order};

#[derive(Deserialize)]
struct Kernel {
    ttir: String,
    ttgir: String,
    llir: String,
    ptx: String,
    fp_fusion: bool,
}

type Analysed = Result<Order, Unreadable>;

fn timed_order(kernel: &Kernel) -> (Analysed, u128) {
    let Kernel {
        ttir,
        ttgir,
        llir,
        ptx,
        fp_fusion,
    } = kernel;
    let start = Instant::now();
    let found = order(&Compiled {
        ttir,
        ttgir,
        llir,
        ptx,
        fp_fusion: *fp_fusion,
    });
    (found, start.elapsed().as_micros())
}

fn refusals(orders: &[Analysed], keeps: fn(&Order, &Order) -> Result<(), String>) -> Value {
    let refusal = |baseline: &Analysed, candidate: &Analysed| match (baseline, candidate) {
        (Ok(baseline), Ok(candidate)) => keeps(candidate, baseline).err(),
        (_, Err(reason)) | (Err(reason), _) => Some(reason.to_string()),
    };
    let row = |baseline| Value::from_iter(orders.iter().map(|other| refusal(baseline, other)));
    orders.iter().map(row).collect()
}

fn flags(access: &Access) -> Vec<&'static str> {
    let all = [
        ("pointer", access.pointer),
        ("read", access.read),
        ("written", access.written),
        ("atomic", access.atomic),
        ("steers", access.steers),
    ];
    all.into_iter()
        .filter_map(|(name, set)| set.then_some(name))
        .collect()
}

fn describe_effects(kernel: &Kernel) -> Value {
    match effects(&kernel.ttir) {
        Ok(found) => json!({
            "arguments": found.arguments.iter().map(flags).collect::<Vec<_>>(),
            "indirect": found.indirect,
        }),
        Err(reason) => json!({ "unreadable": reason.to_string() }),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let kernels: Vec<Kernel> = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let effects: Vec<_> = kernels.iter().map(describe_effects).collect();
    let (orders, microseconds): (Vec<_>, Vec<_>) = kernels.iter().map(timed_order).unzip();
    let answer = json!({
        "effects": effects,
        "refusals": refusals(&orders, Order::keeps),
        "refusals_on_same_grid": refusals(&orders, Order::keeps_on_same_grid),
        "microseconds": microseconds,
    });
    println!("{answer}");
    Ok(())
}
