//! `tunewright replay`: scores a strategy on a recorded table.

use serde::Serialize;
use tunewright_core::strategy::StrategyKind;
use tunewright_engine::replay::{ReplayOptions, Table};
use tunewright_engine::store::Finding;

use crate::args::ReplayArgs;
use crate::exit::Error;
use crate::show::{json, terminal};
use crate::table_file;

/// The trials of the earlier run that `--prior` stands for.
const PRIOR_TRIALS: usize = 200;

/// The result for scripts. These fields can be added to, but never renamed or removed.
#[derive(Serialize)]
struct Report {
    score: f64,
    scores: Vec<f64>,
    runs: Vec<Vec<usize>>,
}

pub fn run(args: &ReplayArgs) -> Result<String, Error> {
    let table = table_file::load(&args.table)?;
    let earlier = args.prior.as_deref().map(table_file::load).transpose()?;
    let mut runs = Vec::new();
    for seed in 0..args.seeds as u64 {
        let search = ReplayOptions {
            strategy: args.strategy,
            trials: args.trials,
            jobs: args.jobs,
            seed,
        };
        let prior = match &earlier {
            Some(earlier) => earlier_run(earlier, seed)?,
            None => None,
        };
        if seed == 0 && prior.as_ref().is_some_and(|run| !table.can_learn_from(run)) {
            terminal::warn("the prior is of no use, because the table has none of its configs");
        }
        let run = table.replay(search, prior.as_slice());
        runs.push(run.map_err(Error::failed)?.rows);
    }
    let scores: Vec<f64> = runs.iter().map(|rows| table.score(rows)).collect();
    let score = scores.iter().sum::<f64>() / scores.len() as f64;
    let report = Report {
        score,
        scores,
        runs,
    };
    match args.json {
        true => json::text(&report),
        false => Ok(summary(args.strategy, &report)),
    }
}

fn earlier_run(table: &Table, seed: u64) -> Result<Option<Finding>, Error> {
    let search = ReplayOptions {
        strategy: StrategyKind::Auto,
        trials: Some(PRIOR_TRIALS),
        jobs: 1,
        seed,
    };
    Ok(table.replay(search, &[]).map_err(Error::failed)?.finding)
}

fn summary(strategy: StrategyKind, report: &Report) -> String {
    let seeds = report.runs.len();
    let trials = report.runs.iter().map(Vec::len).sum::<usize>() as f64 / seeds as f64;
    let worst = report.scores.iter().copied().fold(1.0, f64::min);
    format!(
        "strategy  {strategy}\nseeds     {seeds}\ntrials    {trials:.0} on average\n\
         score     {:.3} of the table's best speed on average, and {worst:.3} at worst",
        report.score
    )
}
