//! `tunewright report`: one HTML page that needs nothing else. Markup is made only by `html!`,
//! which escapes all that is put into it, and the page's script adds only text.

mod axis;
mod effects;
mod failures;
pub mod page;
mod progress;
mod search;
mod tables;
mod time;
mod tree;
mod verdict;

use std::path::PathBuf;

use tunewright::store::Record;

use crate::exit::{self, Error};
use crate::out_file;
use crate::selection::{OfFile, Shelf};
use crate::show::terminal::{self, printable};

#[derive(Debug, clap::Args)]
pub struct ReportArgs {
    /// Tune files, names or ids [default: the whole store]
    #[arg(value_hint = clap::ValueHint::FilePath)]
    what: Vec<String>,

    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
}

pub fn run(args: &ReportArgs) -> Result<u8, Error> {
    let shelf = Shelf::with_shipped()?;
    let selected = shelf.select(&args.what, OfFile::Current)?;
    let records: Vec<&Record> = selected.iter().map(|stored| &stored.record).collect();
    if records.is_empty() {
        return Err(Error::failed("nothing is stored yet; tune something first"));
    }
    out_file::write(&args.out, &page::render(&records).into_string())?;
    terminal::print(&printable(&format!("wrote {}", args.out.display())))?;
    Ok(exit::RESULT)
}
