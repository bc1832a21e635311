//! `tunewright llvm`: tunes how LLVM vectorises and unrolls the loops of a C file.
//!
//! It compiles as far as the vectoriser, surveys the loops, and hands the engine a tune file whose
//! build command is this program again, as a compiler with decision points.

mod args;
mod assembly;
mod candidate;
mod counts;
mod estimate;
mod hints;
mod ir;
mod keep;
mod loops;
mod marks;
mod offer;
mod passes;
mod points;
mod pragmas;
mod probe;
mod program;
mod report;
mod shortlist;
mod site;
mod stages;
mod survey;
mod tools;
mod tune_file;
mod work;

use std::path::Path;
use std::sync::atomic::AtomicBool;

use tunewright::Mode;
use tunewright::engine::{Outcome, Source};

use crate::exit::{self, Error};
use crate::show::progress::Progress;
use crate::show::terminal;
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;
pub use args::LlvmArgs;
use program::Program;
use report::Report;
use stages::{Compiler, Stages};
use survey::Survey;
use tools::Tools;
use work::Work;

pub fn run(args: &LlvmArgs) -> Result<u8, Error> {
    if let Some(dir) = &args.candidate {
        return candidate::build(&args.file, dir).map(|()| exit::RESULT);
    }
    args.check()?;
    let interrupt = Interrupt::listen().map_err(Interrupt::refused)?;
    match (tune(args, interrupt.flag()), interrupt.exit_code()) {
        (Err(error), 0) => Err(error),
        // The signal also ends whichever tool was running, and that is not worth an error.
        (_, code) => Ok(code),
    }
}

fn tune(args: &LlvmArgs, interrupt: &AtomicBool) -> Result<(), Error> {
    let mode = Mode::from_env().map_err(|error| Error::usage(&error.to_string()))?;
    let folder = work::absolute(".".as_ref())?;
    let program = Program::new(args, &folder)?;
    let work = Work::new(args.keep.as_deref())?;
    let originals = keep::Originals::read(args)?;
    let stages = begin(args, &folder, &work.path)?;
    keep::check_includes(args, &stages)?;
    let file = tune_file::create(args, &stages, &program)?;

    let will_search = mode == Mode::Tune && (args.retune || !is_stored(&file)?);
    let mut survey = Survey::default();
    if will_search || args.list || args.keep.is_some() {
        survey = Survey::take(args, &stages, &program, interrupt)?;
    }
    if args.list {
        return terminal::print(&match args.json {
            true => report::list_json(&survey.sites),
            false => report::list_text(&file, &survey.sites),
        });
    }
    if survey.has_plans() {
        warn_if_unfaithful(&stages)?;
        shortlist::draw_up(args, &stages, &mut survey, interrupt)?;
    }
    work::save(&work.path.join(work::SITES), &survey.sites)?;

    let has_nothing_to_tune = will_search && !survey.has_plans();
    let outcome = search(
        &file,
        if has_nothing_to_tune { Mode::Off } else { mode },
        interrupt,
    )?;
    let design = points::design_of(&outcome.winner.choice.config, &stages.loops);
    let is_final = outcome.source != Source::Interrupted;
    let report = Report {
        file: &file,
        outcome: &outcome,
        sites: &survey.sites,
        design: &design,
        pragmas_match: is_final
            .then(|| keep::write(args, &stages, &design, &originals))
            .transpose()?,
    };
    terminal::print(&match args.json {
        true => report.json()?,
        false => report.text(mode, has_nothing_to_tune),
    })
}

/// Runs all that no choice affects.
fn begin(args: &LlvmArgs, folder: &Path, work: &Path) -> Result<Stages, Error> {
    let compiler = Compiler {
        tools: Tools::find()?,
        flags: args.flags.clone(),
        folder: folder.to_owned(),
        relocation: String::new(),
    };
    let mut stages = Stages::begin(compiler, &args.file, work)?;
    args.link
        .iter()
        .try_for_each(|file| stages.add_linked(file))?;
    work::save(&work.join(work::STAGES), &stages)?;
    Ok(stages)
}

fn warn_if_unfaithful(stages: &Stages) -> Result<(), Error> {
    if !stages.is_faithful()? {
        terminal::warn(
            "with these flags, resuming at the vectoriser gives other bytes than one run of Clang, \
             so a winner may differ from the baseline in more than its loops",
        );
    }
    Ok(())
}

fn is_stored(file: &TuneFile) -> Result<bool, Error> {
    let searched = file.tune(&file.search, Mode::Frozen, None, &mut |_| {})?;
    Ok(searched.is_answered)
}

fn search(file: &TuneFile, mode: Mode, interrupt: &AtomicBool) -> Result<Outcome, Error> {
    let searched = {
        let mut progress = Progress::new(file);
        file.tune(&file.search, mode, Some(interrupt), &mut |event| {
            progress.show(event)
        })?
    };
    searched
        .warnings
        .iter()
        .for_each(|warning| terminal::warn(warning));
    Ok(searched.outcome)
}
