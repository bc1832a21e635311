//! `tunewright apply`: builds a finished design.

use serde_json::json;
use tunewright_core::space::describe;
use tunewright_engine::Mode;
use tunewright_program::{Applied, SavedDesign};

use crate::args::ApplyArgs;
use crate::exit::Error;
use crate::show::printable::printable;
use crate::show::terminal;
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

const DEFAULT_DIR: &str = "tuned";

pub fn run(args: &ApplyArgs) -> Result<String, Error> {
    let file = TuneFile::load(&args.file)?;
    let design = match &args.design {
        Some(path) => Some(SavedDesign::load(path).map_err(Error::usage)?),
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
    misfit.iter().for_each(terminal::warn);

    let dir = dir.is_dir().then(|| dir.to_string_lossy());
    Ok(if args.json {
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
    })
}

fn stored_winner(file: &TuneFile) -> Result<Option<SavedDesign>, Error> {
    let mode = Mode::from_env().map_err(Error::usage)?;
    let finding = super::look_up(file, mode)?.outcome.finding;
    if finding.is_none() && mode != Mode::Off {
        terminal::warn(
            "no winner is stored, so the baseline is built; `tunewright tune` finds one",
        );
    }
    Ok(finding.map(|finding| SavedDesign::of(&finding.winner.design, Some(&finding))))
}
