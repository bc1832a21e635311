//! `tunewright bundle`: writes a stored trial out as a folder that reproduces it.

use tunewright_engine::Mode;

use crate::args::BundleArgs;
use crate::exit::{self, Error};
use crate::show::printable::printable;
use crate::show::terminal;
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

pub fn run(args: &BundleArgs) -> Result<u8, Error> {
    let file = TuneFile::load(&args.file)?;
    let found = super::look_up(&file, Mode::Frozen)?;
    let finding = found.outcome.finding.ok_or_else(|| {
        Error::failed("no search is stored for this tune file; run `tunewright tune` first")
    })?;
    for warning in Interrupt::during(|context| {
        file.bundle((&finding, &found.key), args.trial, &args.out, context)
    })? {
        terminal::warn(&warning);
    }
    let script = args.out.join("replay.sh");
    terminal::print(&printable(&format!(
        "{}: to replay the trial, run {}",
        file.name,
        script.display()
    )))?;
    Ok(exit::RESULT)
}
