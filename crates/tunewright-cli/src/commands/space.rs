//! `tunewright space`: lists the designs of a tune file.

use std::time::{Duration, Instant};

use tunewright_core::strategy::StrategyKind;

use crate::args::SpaceArgs;
use crate::exit::{self, Error};
use crate::show::{terminal, tree};
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

/// The time between two lines of progress.
const QUIET: Duration = Duration::from_secs(2);

pub fn run(args: &SpaceArgs) -> Result<u8, Error> {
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
    terminal::print(&if args.json {
        tree::json(&found)
    } else {
        tree::text(&file.name, &found)
    })?;
    Ok(exit::RESULT)
}

fn too_large(limit: usize) -> Error {
    let others = StrategyKind::ALL
        .iter()
        .filter(|(kind, _)| *kind != StrategyKind::Exhaustive);
    let names: Vec<&str> = others.map(|(_, name)| *name).collect();
    Error::failed(&format!(
        "there are more than {limit} designs, which is too many to list\nhelp: raise --limit, or tune \
         with a strategy that needs no enumeration: {}",
        names.join(", ")
    ))
}
