//! `tunewright cache export --binaries`: a folder with the winners and their compiled kernels.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use itertools::Itertools;
use tunewright_engine::files::{entries, name_of};
use tunewright_engine::store::{
    BinaryExport, Export, FILES_FOLDER, INDEX_FILE, Key, Store, StoreError, Stored, WINNERS_FILE,
};

use super::args::ExportArgs;
use crate::exit::Error;
use crate::out_file;
use crate::out_file::OutputKind;
use crate::selection::{OfFile, StoreListing};
use crate::show::number::counted;
use crate::show::printable::{harmless, printable};
use crate::show::terminal;

/// Keeps Git from changing line ends, and with them the digests.
const GIT_ATTRIBUTES: (&str, &str) = (".gitattributes", "* -text\n");

/// The most missing binaries that an error lists.
const MAX_LISTED: usize = 8;

const RUN_AGAIN: &str =
    "run the program once in `tune` mode, which takes its winners from the store";

pub fn export(args: &ExportArgs, folder: &Path) -> Result<String, Error> {
    let listing = StoreListing::with_shipped()?;
    let records = listing.select(&args.what, OfFile::Current)?;
    let names: HashSet<&str> = records.iter().map(|it| &*it.record.key.name).collect();
    let is_wanted = |kernel: &str| args.what.is_empty() || names.contains(kernel);
    check_place(folder)?;
    let mut binaries = gather(&listing.store, is_wanted)?;
    // What is missing may be in the folder that is merged, and otherwise no folder is made.
    if !(args.merge && folder.exists()) {
        check_whole(&binaries)?;
    }

    let files = folder.join(FILES_FOLDER);
    let cannot_create = |error| format!("cannot create {}: {error}", files.display());
    fs::create_dir_all(&files).map_err(|error| Error::failed(cannot_create(error)))?;
    let winners_file = folder.join(WINNERS_FILE);
    Export::exclusively(&winners_file, |flaw| {
        if let Some(why) = flaw {
            terminal::warn(format!(
                "file locks do not work here ({why}), so export from one process at a time"
            ));
        }
        let mut winners = (listing.store).export(records.iter().map(|stored| &stored.record));
        if args.merge && winners_file.exists() {
            winners.merge(Export::read(&winners_file)?);
        }
        if args.merge && folder.join(INDEX_FILE).exists() {
            binaries.add_folder(folder)?;
        }
        check_whole(&binaries)?;
        warn_of_bare(&records, &binaries);
        write(folder, &winners, &binaries)?;
        let (winners, binaries) = (counted(winners.count(), "winner"), binaries.count());
        let folder = folder.display();
        Ok(printable(&format!(
            "wrote {winners} and {binaries} binaries to {folder}"
        )))
    })?
}

fn gather(store: &Store, is_wanted: impl Fn(&str) -> bool) -> Result<BinaryExport, Error> {
    let mut binaries = BinaryExport::default();
    // The listing has told of a store that cannot be read.
    for note in store.noted_binaries().unwrap_or_default() {
        let noted = note.noted.map_err(|error: StoreError| {
            Error::failed(format!(
                "{error}\nhelp: run `tunewright cache prune`, and then {RUN_AGAIN}"
            ))
        })?;
        if noted.kernel().is_none_or(&is_wanted) {
            binaries.add_noted(&noted);
        }
    }
    binaries.add_shipped(store, is_wanted)?;
    Ok(binaries)
}

/// An image that quietly lacks a binary stalls, or fails for want of a C compiler.
fn check_whole(binaries: &BinaryExport) -> Result<(), Error> {
    let line = |(kernel, why): &(String, String)| match kernel.is_empty() {
        true => format!("  {why}"),
        false => format!("  {kernel}: {why}"),
    };
    let mut lines = binaries.missing().map(line).sorted().dedup().collect_vec();
    if lines.len() > MAX_LISTED {
        let rest = lines.split_off(MAX_LISTED).len();
        lines.push(format!("  and {rest} more"));
    }
    if !lines.is_empty() {
        return Err(Error::failed(format!(
            "some binaries are no longer in Triton's cache or the folder that held them, so \
             nothing is exported:\n{}\nhelp: {RUN_AGAIN} and compiles them again; `tunewright \
             cache prune` forgets those that are still missing then",
            lines.join("\n")
        )));
    }
    match binaries.kernels().next() {
        Some(_) => Ok(()),
        None => Err(Error::failed(format!(
            "the store knows of no compiled Triton kernel, so nothing is exported\nhelp: \
             {RUN_AGAIN}, or export without --binaries"
        ))),
    }
}

/// Winners that were imported, or tuned ahead or by an earlier release, may never have run here.
fn warn_of_bare(records: &[&Stored], binaries: &BinaryExport) {
    let compiled: HashSet<&str> = binaries.kernels().collect();
    let is_bare =
        |key: &&Key| key.versions.contains_key("triton") && !compiled.contains(&*key.name);
    let keys = records.iter().map(|stored| &stored.record.key);
    let bare: BTreeSet<&str> = keys.filter(is_bare).map(|key| &*key.name).collect();
    if !bare.is_empty() {
        let names = bare.iter().join(", ");
        terminal::warn(format!(
            "these have winners and no binaries: {names}; to add them, {RUN_AGAIN}"
        ));
    }
}

/// Refuses a place that holds anything but an earlier export, or a part of one.
fn check_place(folder: &Path) -> Result<(), Error> {
    let refuse = |what: String| {
        Err(Error::usage(format!(
            "--binaries writes a folder of its own, and {what}\nhelp: give another name"
        )))
    };
    if folder.exists() && !folder.is_dir() {
        return refuse(format!("{} is a file", folder.display()));
    }
    let is_ours = |path: &Path| match &*name_of(path) {
        WINNERS_FILE => true,
        INDEX_FILE => folder.join(FILES_FOLDER).is_dir(),
        FILES_FOLDER => path.is_dir() && entries(path).all(|it| is_binary(&it) || is_hidden(&it)),
        _ => is_hidden(path),
    };
    match entries(folder).find(|path| !is_ours(path)) {
        Some(other) => refuse(format!("{} is no part of an export", other.display())),
        None => out_file::check(&folder.join(WINNERS_FILE), OutputKind::Export, []),
    }
}

fn is_hidden(path: &Path) -> bool {
    name_of(path).starts_with('.')
}

fn is_binary(path: &Path) -> bool {
    let is_digest = |stem: &str| stem.len() == 32 && stem.bytes().all(|it| it.is_ascii_hexdigit());
    (name_of(path).split_once('.')).is_some_and(|(stem, _)| is_digest(stem))
}

/// In this order, the index never names a file that is not there.
fn write(folder: &Path, winners: &Export, binaries: &BinaryExport) -> Result<(), Error> {
    let files = folder.join(FILES_FOLDER);
    out_file::write(&files.join(GIT_ATTRIBUTES.0), GIT_ATTRIBUTES.1)?;
    for file in binaries.files() {
        let (name, contents) = file?;
        out_file::write(&files.join(name), contents)?;
    }
    let index = binaries.index_text().map_err(terminal::unwritable)?;
    out_file::write(&folder.join(INDEX_FILE), harmless(&index))?;
    let text = winners.text().map_err(terminal::unwritable)?;
    out_file::write(&folder.join(WINNERS_FILE), harmless(&text))?;
    for old in entries(&files).filter(|it| is_binary(it) && !binaries.has_file(&name_of(it))) {
        // One that stays is never used.
        let _ = fs::remove_file(old);
    }
    Ok(())
}
