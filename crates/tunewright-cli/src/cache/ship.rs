//! `tunewright cache export` and `tunewright cache import`.

use std::path::Path;

use tunewright_engine::store::{Export, Imported, Store, Stored};

use super::args::{ExportArgs, ImportArgs};
use crate::exit::Error;
use crate::out_file::OutputKind;
use crate::selection::{OfFile, StoreListing};
use crate::show::number::counted;
use crate::show::printable::{harmless, printable};
use crate::show::{json, terminal};
use crate::{out_file, table_file};

pub fn export(args: &ExportArgs) -> Result<String, Error> {
    if let Some(by) = &args.table.by {
        return super::serving_table::export(&args.what, (by, &args.table), args.out.as_deref());
    }
    let listing = StoreListing::with_shipped()?;
    let records = listing.select(&args.what, OfFile::Current)?;
    // An empty file in place of a committed one would quietly leave production untuned.
    if records.is_empty() {
        return Err(Error::failed("nothing is stored, so nothing is exported"));
    }
    let render = |merged: Option<&Path>| {
        if args.csv {
            return trials(&records);
        }
        let mut export = (listing.store).export(records.iter().map(|stored| &stored.record));
        if let Some(path) = merged.filter(|path| path.exists()) {
            export.merge(Export::read(path)?);
        }
        let text = export.text().map_err(terminal::unwritable)?;
        Ok((harmless(&text), counted(export.count(), "winner")))
    };
    let Some(path) = args.out.as_deref() else {
        return Ok(render(None)?.0);
    };
    let write = || {
        let (text, contents) = render(args.merge.then_some(path))?;
        let kind = if args.csv {
            OutputKind::Table
        } else {
            OutputKind::Export
        };
        out_file::check(path, kind, records.iter().map(|it| &it.record.key))?;
        out_file::write(path, text)?;
        Ok(printable(&format!(
            "wrote {contents} to {}",
            path.display()
        )))
    };
    if !args.merge {
        return write();
    }
    Export::exclusively(path, |flaw| {
        if let Some(why) = flaw {
            terminal::warn(format!(
                "file locks do not work here ({why}), so merge from one process at a time"
            ));
        }
        write()
    })?
}

fn trials(records: &[&Stored]) -> Result<(String, String), Error> {
    let [Stored { record, .. }] = records else {
        return Err(Error::usage(format!(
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
