//! `tunewright emit`: prints the stored winner for a build to include.

use tunewright_engine::Mode;

use crate::args::EmitArgs;
use crate::emit::{Emitted, Unspeakable};
use crate::exit::Error;
use crate::show::terminal;
use crate::tune_file::TuneFile;
use crate::{emit, exit};

pub fn run(args: &EmitArgs) -> Result<u8, Error> {
    let mode = Mode::from_env().map_err(Error::usage)?;
    let file = TuneFile::load(&args.file)?;
    let outcome = super::look_up(&file, mode)?.outcome;
    if outcome.finding.is_none() && mode != Mode::Off {
        return Err(Error::failed(
            "no winner is stored for this tune file as it is now\nhelp: run `tunewright tune` \
             first, or set TUNEWRIGHT_MODE=off to print the baseline",
        ));
    }
    let values = Emitted::all(&file, &outcome.winner.choice.config);
    let text = emit::text(args.language, &values).map_err(|unspeakable| {
        Error::usage(match unspeakable {
            Unspeakable::Name(name) => format!(
                "`{name}` cannot name a variable\nhelp: use only A-Z, a-z, digits and `_` in \
                 names, or pass `--as json`"
            ),
            Unspeakable::Item(name) => format!(
                "a CMake list cannot hold the arguments of `{name}`\nhelp: only the last may end \
                 in a backslash or have an unpaired bracket; `--as json` has no such limit"
            ),
        })
    })?;
    terminal::print_verbatim(&text)?;
    Ok(exit::RESULT)
}
