//! `tunewright apply`: builds a finished design.

use serde_json::json;
use tunewright_core::space::describe;
use tunewright_engine::Mode;
use tunewright_program::{Applied, SavedDesign};

use crate::args::ApplyArgs;
use crate::exit::{self, Error};
use crate::show::printable::printable;
use crate::show::terminal;
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

const DEFAULT_DIR: &str = "tuned";

pub fn run(args: &ApplyArgs) -> Result<u8, Error> {
    let file = TuneFile::load(&args.file)?;
    let design = match &args.design {
        Some(path) => {
            Some(SavedDesign::load(path).map_err(|error| Error::usage(&error.to_string()))?)
        }
        None => stored_winner(&file)?,
    };
    let dir = args
        .dir
        .clone()
        .unwrap_or_else(|| file.folder.join(DEFAULT_DIR));
    let wanted = design.clone().unwrap_or_default();
    let Applied { choice, misfit } =
        Interrupt::during(|context| file.apply(&wanted, &dir, context))?;
    let misfit = misfit.filter(|_| design.is_some());
    if let Some(misfit) = &misfit {
        terminal::warn(&misfit.to_string());
    }

    let dir = dir.is_dir().then(|| dir.to_string_lossy());
    terminal::print(&if args.json {
        let misfit =
            misfit.map(|misfit| json!({"depth": misfit.depth(), "reason": misfit.to_string()}));
        json!({"design": choice.design, "config": choice.config, "dir": dir, "misfit": misfit})
            .to_string()
    } else {
        let place = dir.map(|dir| format!(" in {dir}")).unwrap_or_default();
        printable(&format!(
            "{}: built {}{place}",
            file.name,
            describe(&choice.config)
        ))
    })?;
    Ok(exit::RESULT)
}

fn stored_winner(file: &TuneFile) -> Result<Option<SavedDesign>, Error> {
    let mode = super::mode()?;
    let finding = super::look_up(file, mode)?.outcome.finding;
    if finding.is_none() && mode != Mode::Off {
        terminal::warn(
            "no winner is stored, so the baseline is built; `tunewright tune` finds one",
        );
    }
    Ok(finding.map(|finding| SavedDesign::of(&finding.winner.design, Some(&finding))))
}
