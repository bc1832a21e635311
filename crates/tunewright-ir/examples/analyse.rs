//! Analyses the JSON list of compiled kernels on standard input, for the Python tests and the
//! benchmark. `refusals[baseline][candidate]` is null where the candidate is admitted.

use std::error::Error;
use std::io;

use serde::Deserialize;
use serde_json::{Value, json};
use tunewright_ir::{Access, effects};

#[derive(Deserialize)]
struct Kernel {
    ttir: String,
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
    println!("{}", json!({ "effects": effects }));
    Ok(())
}
