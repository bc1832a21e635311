//! The manual's examples, word for word.

use std::path::PathBuf;

use tunewright::client::{PassError, Tuning};
use tunewright::static_cost::Search;
use tunewright::static_cost::layouts::Graph;
use tunewright::{Tuner, client};

use crate::process::Project;

#[derive(Debug)]
struct Order {
    name: &'static str,
}

struct Flags {
    tune: bool,
    output: PathBuf,
}

#[rustfmt::skip]
fn points() -> Result<(u32, Order, Option<u32>), PassError> {
    let orders = [Order { name: "ij" }, Order { name: "ji" }];
    use tunewright::client;

    let unroll = client::choose("unroll", [1, 2, 4])?;                   // ids are positions
    let order = client::choose_by("order", orders, |order| order.name)?;  // ids of their own

    let mut scope = client::scope("width of loop 3");
    scope.add(None).id("keep").describe("no change");
    scope.add(Some(8)).id("w8").by_default();
    let width = scope.take()?;

    client::done()?;   // after the last point
    Ok((unroll, order, width))
}

#[rustfmt::skip]
pub fn compile() -> Result<(), PassError> {
    let flags = Flags { tune: true, output: "a.out".into() };
    if flags.tune {
        Tuning::new("mycc")
            .output(&flags.output)
            .estimate(["{dir}/report.json"], "cycles")
            .trials(50)
            .start()?;
    }
    let output = client::candidate_dir().map_or(flags.output, |dir| dir.join("a.out"));
    let design = points()?;
    std::fs::write(&output, format!("{design:?}"))?;
    let report = format!("{{\"cycles\": {}}}", 8 / design.0);
    Ok(std::fs::write(output.with_file_name("report.json"), report)?)
}

#[rustfmt::skip]
pub fn choose_a_tile() -> Result<(), PassError> {
    let (matrix, size) = ([1, 2, 3, 4], 2);
    let transpose = |matrix: &[u8; 4], _size: usize, _tile: usize| [0, 2, 1, 3].map(|at| matrix[at]);
    let tuner = Tuner::builder("transpose")
        .variant("untiled", usize::MAX)
        .variant("tiles of 32", 32)
        .build()?;

    let tile = *tuner.choose(&size, |&tile| transpose(&matrix, size, tile));
    assert_eq!(*tuner.choose(&size, |_| -> u8 { unreachable!() }), tile);
    println!("remembered");
    Ok(())
}

#[test]
fn a_compiler_tunes_itself_and_a_program_its_tile() {
    let project = Project::new();
    assert!(project.run("manual", &[]).succeeded);
    assert!(project.read("a.out").starts_with("(4, "));
    project.run("transpose", &[]).has("remembered");
}

#[test]
#[rustfmt::skip]
#[allow(unused_variables, clippy::redundant_closure, reason = "the manual names its arguments")]
fn costs_and_layouts() -> Result<(), PassError> {
    let cycles_of = |plans: &[usize]| plans.iter().map(|&plan| (plan as f64 - 2.0).abs()).sum();
    let best = Search::new(5_000).minimise(&[3, 8, 8], |plans| cycles_of(plans))?;
    assert_eq!(best.cost, 0.0);

    let mut graph = Graph::default();
    graph.op("input", [("nchw", 0)])?;
    graph.op("conv", [("nchw", 900), ("nhwc", 600)])?;
    graph.tensor("input", ["conv"], |from, to| Some(100))?; // None: it cannot be converted
    let choice = graph.choose()?;                           // choice.layouts["conv"] == "nhwc"
    assert_eq!(choice.layouts["conv"], "nhwc");
    Ok(())
}
