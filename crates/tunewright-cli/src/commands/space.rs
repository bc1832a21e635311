//! `tunewright space`: lists the designs of a tune file.

use std::time::{Duration, Instant};

use itertools::Itertools;
use tunewright_core::strategy::StrategyKind;

use crate::args::SpaceArgs;
use crate::exit::Error;
use crate::show::{terminal, tree};
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

/// The time between two lines of progress.
const QUIET: Duration = Duration::from_secs(2);

pub fn run(args: &SpaceArgs) -> Result<String, Error> {
    let file = TuneFile::load(&args.file)?;
    let mut told = Instant::now();
    let mut show_progress = |designs: usize| {
        if told.elapsed() >= QUIET {
            terminal::tell(&format!("at least {designs} designs so far"));
            told = Instant::now();
        }
    };
    let found = Interrupt::during(|context| {
        file.enumerate(args.limit, args.jobs, context, &mut show_progress)
    })?;
    let found = found.ok_or_else(|| too_large(args.limit))?;
    Ok(match args.json {
        true => tree::json(&found),
        false => tree::text(&file.name, &found),
    })
}

fn too_large(limit: usize) -> Error {
    let others = StrategyKind::ALL
        .iter()
        .filter(|(kind, _)| *kind != StrategyKind::Exhaustive);
    Error::failed(format!(
        "there are more than {limit} designs, which is too many to list\nhelp: raise --limit, or tune \
         with a strategy that needs no enumeration: {}",
        others.map(|(_, name)| name).join(", ")
    ))
}
