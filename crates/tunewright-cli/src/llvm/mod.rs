//! `tunewright llvm`: tunes how LLVM vectorises and unrolls the loops of a C or C++ file.

mod args;
mod database;
mod keep;
mod report;

use std::sync::atomic::AtomicBool;

pub use args::LlvmArgs;
use report::Report;
use tunewright_engine::{Mode, Source};
use tunewright_llvm::{LoopTuner, Survey};

use crate::commands::tune::search;
use crate::exit::Error;
use crate::show::terminal;
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;
use crate::{exit, out_file, tune_file};

pub fn run(args: &LlvmArgs) -> Result<u8, Error> {
    if let Some(dir) = &args.candidate {
        tunewright_llvm::build_candidate(&args.file, dir)?;
        return Ok(exit::RESULT);
    }
    args.check()?;
    let interrupt = Interrupt::listen()?;
    match (tune(args, interrupt.flag()), interrupt.exit_code()) {
        (Err(error), 0) => Err(error),
        // The signal also ends whichever tool was running, and that is not worth an error.
        (_, code) => Ok(code),
    }
}

fn tune(args: &LlvmArgs, interrupt: &AtomicBool) -> Result<(), Error> {
    let mode = Mode::from_env().map_err(Error::usage)?;
    let originals = keep::Originals::read(args)?;
    let tuner = LoopTuner::new(args.options()?)?;
    let (clang, release) = tuner.clang();
    terminal::interject(&format!("using Clang {release}, {}", clang.display()));
    keep::check_includes(args, &tuner)?;
    let file = TuneFile {
        program: tuner.program()?,
        search: args.search(),
    };
    if let Some(folder) = &args.keep {
        out_file::write(&folder.join("tune.toml"), tune_file::write::text(&file))?;
    }

    let will_search = mode == Mode::Tune && !file.is_answered(&file.search)?;
    let mut survey = Survey::default();
    if will_search || args.list || args.keep.is_some() {
        survey = tuner.survey(interrupt)?;
    }
    if args.list {
        return terminal::print(&match args.json {
            true => report::list_json(&survey.sites),
            false => report::list_text(&file, &survey.sites),
        });
    }
    tuner.offer(&mut survey, interrupt)?;

    let has_nothing_to_tune = will_search && !survey.has_plans();
    let search_mode = if has_nothing_to_tune { Mode::Off } else { mode };
    let outcome = search(&file, search_mode, interrupt)?.outcome;
    let design = tuner.design_of(&outcome.winner.choice.config);
    let is_final = outcome.source != Source::Interrupted;
    let report = Report {
        file: &file,
        outcome: &outcome,
        survey: &survey,
        design: &design,
        pragmas_match: is_final
            .then(|| keep::write(args, &tuner, survey.start(), &design, &originals))
            .transpose()?,
    };
    terminal::print(&match args.json {
        true => report.json(),
        false => report.text(mode, has_nothing_to_tune),
    })
}
