//! `tunewright bundle`: writes a stored trial out as a folder that reproduces it.

use tunewright_engine::Mode;

use crate::args::BundleArgs;
use crate::exit::Error;
use crate::selection::NOT_TUNED;
use crate::show::printable::printable;
use crate::show::terminal;
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

pub fn run(args: &BundleArgs) -> Result<String, Error> {
    let file = TuneFile::load(&args.file)?;
    let found = super::look_up(&file, Mode::Frozen)?;
    let finding = found
        .outcome
        .finding
        .ok_or_else(|| Error::failed(NOT_TUNED))?;
    let stored = (&finding, &found.key);
    let warnings =
        Interrupt::during(|context| file.bundle(stored, args.trial, &args.out, context))?;
    warnings.iter().for_each(terminal::warn);
    let script = args.out.join("replay.sh");
    Ok(printable(&format!(
        "{}: to replay the trial, run {}",
        file.name,
        script.display()
    )))
}
