//! Analyses the JSON list of compiled kernels on standard input, for the Python tests and the
//! benchmark. `refusals[baseline][candidate]` is null where the candidate is admitted.

use std::error::Error;
use std::io;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};
use tunewright_core::check::Usage;
use tunewright_ir::{Compiled, Order, Unreadable, effects, order};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kernel {
    ttir: String,
    ttgir: String,
    ptx: String,
    fp_fusion: bool,
}

type Analysed = Result<Order, Unreadable>;

fn timed_order(kernel: &Kernel) -> (Analysed, u128) {
    let Kernel {
        ttir,
        ttgir,
        ptx,
        fp_fusion,
    } = kernel;
    let start = Instant::now();
    let found = order(&Compiled {
        ttir,
        ttgir,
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

/// The flags that are set and the precisions that are known.
fn describe_usage(usage: Usage) -> Value {
    let mut facts = json!({
        "read": usage.read,
        "written": usage.written,
        "steers": usage.steers,
        "read_precision": usage.read_precision,
        "working_precision": usage.working_precision,
        "sum_precision": usage.sum_precision,
        "is_sum": usage.is_sum,
        "unordered": usage.unordered,
        "from_counter": usage.from_counter,
        "quantized": usage.quantized,
        "selected": usage.selected,
    });
    if let Some(facts) = facts.as_object_mut() {
        facts.retain(|_, fact| !fact.is_null() && *fact != false);
    }
    facts
}

fn describe_effects(text: &str) -> Value {
    match effects(text) {
        Ok(found) => json!({
            "arguments": Value::from_iter(found.arguments.iter().map(|u| u.map(describe_usage))),
            "hidden": describe_usage(found.hidden),
            "indirect": found.indirect,
            "opaque": found.opaque,
        }),
        Err(reason) => json!({ "unreadable": reason.to_string() }),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let kernels: Vec<Kernel> = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let effects = Value::from_iter(kernels.iter().map(|k| describe_effects(&k.ttir)));
    let lowered = Value::from_iter(kernels.iter().map(|k| describe_effects(&k.ttgir)));
    let (orders, microseconds): (Vec<_>, Vec<_>) = kernels.iter().map(timed_order).unzip();
    let answer = json!({
        "effects": effects,
        "effects_of_ttgir": lowered,
        "refusals": refusals(&orders, Order::keeps),
        "refusals_on_same_grid": refusals(&orders, Order::keeps_on_same_grid),
        "microseconds": microseconds,
    });
    println!("{answer}");
    Ok(())
}
