//! `tunewright tune`: hands a tune file to the engine, and prints what comes of it.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use tunewright_core::Budget;
use tunewright_engine::{Event, Mode, Source};
use tunewright_program::{SavedDesign, Schedule, SearchOptions, Searched};

use crate::args::{OneLineArgs, TuneArgs};
use crate::exit::Error;
use crate::out_file::OutputKind;
use crate::selection::key_of;
use crate::show::progress::Progress;
use crate::show::{json, summary, terminal};
use crate::signals::Interrupt;
use crate::tune_file::{TuneFile, one_line};
use crate::{exit, out_file};

pub fn run(args: &TuneArgs) -> Result<u8, Error> {
    let mode = Mode::from_env().map_err(Error::usage)?;
    let mut file = match (&args.file, &args.one_line) {
        (Some(path), flags) if *flags == OneLineArgs::default() => TuneFile::load(path)?,
        // That is how `tunewright tune -- FILE` is parsed.
        (None, flags) if let Some(path) = lone_tune_file(flags) => TuneFile::load(path)?,
        (Some(path), _) => return Err(file_beside_flags(path)),
        (None, flags) => {
            let (file, text) = one_line::read(args)?;
            if flags.print {
                terminal::print(text.trim_end())?;
                return Ok(exit::RESULT);
            }
            file
        }
    };
    file.search = overruled(file.search.clone(), args);
    warn_of_surprises(args, &file, mode);
    file.secrets().register();
    if let Some(path) = args.save_design.as_ref().filter(|path| path.exists()) {
        out_file::check(path, OutputKind::Design, [&key_of(&file)?])?;
    }

    let interrupt = Interrupt::listen()?;
    let Searched { outcome, key, .. } = search(&file, mode, interrupt.flag())?;
    terminal::print(&if args.json {
        json::text(&json::report(&file, &outcome))?
    } else {
        summary::render(&file, &outcome, mode)
    })?;
    if outcome.source == Source::Interrupted {
        return Ok(interrupt.exit_code());
    }
    if let Some(path) = &args.save_design {
        let design = SavedDesign::of(&outcome.winner.choice.design, outcome.finding.as_ref());
        let text = serde_json::to_string_pretty(&design).map_err(terminal::unwritable)?;
        // A command may have made the file since, or turned out to read it.
        out_file::check(path, OutputKind::Design, [&key])?;
        out_file::write(path, text + "\n")?;
    }
    Ok(exit::RESULT)
}

fn lone_tune_file(flags: &OneLineArgs) -> Option<&Path> {
    let [word] = &flags.command[..] else {
        return None;
    };
    let alone = OneLineArgs {
        command: vec![word.clone()],
        ..OneLineArgs::default()
    };
    Some(Path::new(word)).filter(|_| *flags == alone)
}

fn file_beside_flags(path: &Path) -> Error {
    Error::usage(format!(
        "`{}` is taken for a tune file, but the other arguments are those of a search with no \
         file\nhelp: put a command after `--`, as in tunewright tune -P TILE=8,16 -- ./bench \
         {{TILE}}; with a tune file, write these settings into it",
        path.display()
    ))
}

/// Tunes `file`, and shows the progress and the warnings.
pub fn search(file: &TuneFile, mode: Mode, interrupt: &AtomicBool) -> Result<Searched, Error> {
    let mut progress = Progress::new(file);
    let mut show = |event: Event| progress.show(event);
    let searched = file.tune(&file.search, mode, Some(interrupt), &mut show)?;
    drop(progress);
    searched.warnings.iter().for_each(terminal::warn);
    Ok(searched)
}

fn overruled(search: SearchOptions, args: &TuneArgs) -> SearchOptions {
    SearchOptions {
        strategy: args.strategy.unwrap_or(search.strategy),
        budget: Budget {
            trials: args.trials.or(search.budget.trials),
            time: args.time.or(search.budget.time),
        },
        seed: args.seed.unwrap_or(search.seed),
        jobs: args.jobs,
        retune: args.retune,
        continues: args.continues,
        ..search
    }
}

fn warn_of_surprises(args: &TuneArgs, file: &TuneFile, mode: Mode) {
    if (args.retune || args.continues) && mode != Mode::Tune {
        let flag = if args.retune { "retune" } else { "continue" };
        terminal::warn(format!(
            "--{flag} does nothing, because TUNEWRIGHT_MODE forbids searching"
        ));
    }
    if mode == Mode::Tune && Schedule::of(file).in_place.is_some() {
        terminal::warn(
            "[build] does not use {dir}, so candidates are built one at a time, and again whenever \
             another has been built since; write its product into {dir} to tune faster",
        );
    }
}
