//! `tunewright cache export` and `tunewright cache import`.

use tunewright::store::{Export, Imported, Store, Stored};

use super::{ExportArgs, ImportArgs};
use crate::exit::Error;
use crate::selection::{OfFile, Shelf};
use crate::show::json;
use crate::show::number::counted;
use crate::show::terminal::printable;
use crate::{out_file, table_file};

pub fn export(args: &ExportArgs) -> Result<String, Error> {
    let shelf = Shelf::with_shipped()?;
    let records = shelf.select(&args.what, OfFile::Current)?;
    // An empty file in place of a committed one would quietly leave production untuned.
    if records.is_empty() {
        return Err(Error::failed("nothing is stored, so nothing is exported"));
    }
    let (text, contents) = if args.csv {
        trials(&records)?
    } else {
        let mut export = (shelf.store).export(records.iter().map(|stored| &stored.record));
        if let Some(path) = args.out.as_ref().filter(|path| args.merge && path.exists()) {
            export.merge(Export::read(path)?);
        }
        let text = export.text().map_err(json::unwritable)?;
        (json::harmless(&text), counted(export.count(), "winner"))
    };
    let Some(path) = &args.out else {
        return Ok(text);
    };
    out_file::write(path, &text)?;
    Ok(printable(&format!(
        "wrote {contents} to {}",
        path.display()
    )))
}

fn trials(records: &[&Stored]) -> Result<(String, String), Error> {
    let [Stored { record, .. }] = records else {
        return Err(Error::usage(&format!(
            "a table holds one search, and these are {}; give an id from `tunewright cache list`",
            records.len()
        )));
    };
    if record.imported {
        return Err(Error::failed(
            "this winner was imported without its trials; export them where it was tuned",
        ));
    }
    let (text, rows) = table_file::write(&record.finding)?;
    Ok((text, counted(rows, "trial")))
}

pub fn import(args: &ImportArgs) -> Result<String, Error> {
    // All are read first, so that a bad file changes nothing.
    let mut export = Export::default();
    for path in &args.files {
        export.merge(Export::read(path)?);
    }
    let counts = Store::from_env().import(&export)?;
    if args.json {
        return json::text(&counts);
    }
    let Imported {
        added,
        replaced,
        unchanged,
        passed_over,
    } = counts;
    let mut text = format!(
        "{}: {added} added, {replaced} replaced an older import, {unchanged} already there",
        counted(export.count(), "winner")
    );
    if passed_over > 0 {
        text += &format!(", {passed_over} passed over for one measured here or imported later");
    }
    Ok(text)
}
