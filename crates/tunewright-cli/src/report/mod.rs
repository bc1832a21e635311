//! `tunewright report`: one HTML page that needs nothing else. Markup is made only by `html!`,
//! which escapes all that is put into it, and the page's script adds only text.

mod axis;
mod effects;
mod failures;
mod limits;
pub mod page;
mod plot;
mod progress;
mod search;
mod tables;
mod time;
mod tree;
mod verdict;
mod workloads;

use std::path::PathBuf;

use tunewright_engine::secrets::Secrets;
use tunewright_engine::store::Record;

use crate::exit::Error;
use crate::out_file;
use crate::out_file::OutputKind;
use crate::selection::{OfFile, StoreListing};
use crate::show::printable::printable;

#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Tune files, names or ids [default: the whole store]
    #[arg(value_hint = clap::ValueHint::FilePath)]
    what: Vec<String>,

    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
}

pub fn run(args: &ReportArgs) -> Result<String, Error> {
    let listing = StoreListing::with_shipped()?;
    let selected = listing.select(&args.what, OfFile::Current)?;
    let mut records: Vec<Record> = selected.iter().map(|it| it.record.clone()).collect();
    if records.is_empty() {
        return Err(Error::failed("nothing is stored yet; tune something first"));
    }
    out_file::check(
        &args.out,
        OutputKind::Report,
        records.iter().map(|it| &it.key),
    )?;
    // A stored log may hold a secret that was not known as one when it was written.
    let secrets = Secrets::of_process();
    let trials = records.iter_mut().flat_map(|it| &mut it.finding.trials);
    for failure in trials.filter_map(|trial| trial.failure.as_mut()) {
        failure.redact(&secrets);
    }
    let page = page::render(&Vec::from_iter(&records));
    out_file::write(&args.out, page.into_string())?;
    Ok(printable(&format!("wrote {}", args.out.display())))
}
