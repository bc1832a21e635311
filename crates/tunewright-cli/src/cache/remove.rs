//! `tunewright cache prune` and `tunewright cache clear`.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use tunewright_engine::files::modified;
use tunewright_engine::store::{Fields, Key, NotedBinary, Record, Store, StoreError, Stored};

use super::args::{ClearArgs, PruneArgs};
use crate::exit::Error;
use crate::selection::{StoreListing, short_id};
use crate::show::columns::lined_up;
use crate::show::number::counted;
use crate::show::terminal;

/// An interrupted search that nobody has resumed for this long is not going to be.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

struct Doomed<'a> {
    path: &'a Path,
    label: String,
    why: &'static str,
}

impl<'a> Doomed<'a> {
    fn record(Stored { path, record }: &'a Stored, why: &'static str) -> Self {
        let label = format!("{} {}", short_id(record), record.key.name);
        Self { path, label, why }
    }

    fn file(path: &'a Path, why: &'static str) -> Self {
        let label = path.display().to_string();
        Self { path, label, why }
    }
}

/// Why a note of a binary is no use any more, if it is not.
fn flaw_of(note: &NotedBinary, max_age: Option<Duration>) -> Option<&'static str> {
    let age = modified(&note.path).and_then(|time| time.elapsed().ok());
    match &note.noted {
        Err(StoreError::Damaged { .. }) => Some("damaged"),
        Ok(noted) if noted.check().is_err() => Some("binary is gone"),
        _ => (age.zip(max_age)).and_then(|(age, limit)| (age > limit).then_some("old")),
    }
}

pub fn prune(args: &PruneArgs) -> Result<String, Error> {
    let listing = StoreListing::open()?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let is_old = |record: &Record| {
        let age = now.saturating_sub(Duration::from_secs(record.created));
        args.older_than.is_some_and(|limit| age > limit)
    };
    let (mut doomed, mut newest) = (Vec::new(), HashMap::new());
    for stored @ Stored { record, .. } in &listing.all.records {
        let purpose = Key {
            source: String::new(),
            versions: Fields::new(),
            dependencies: Fields::new(),
            ..record.key.clone()
        };
        let newest = *newest.entry(purpose).or_insert(record.created);
        if is_old(record) {
            doomed.push(Doomed::record(stored, "old"));
        } else if args.outdated && record.created < newest {
            doomed.push(Doomed::record(stored, "outdated"));
        }
    }
    for problem in &listing.all.problems {
        match problem {
            StoreError::Damaged { path, .. } => doomed.push(Doomed::file(path, "damaged")),
            _ => terminal::warn(problem),
        }
    }
    let notes = listing.store.noted_binaries()?;
    for note in &notes {
        doomed.extend(flaw_of(note, args.older_than).map(|why| Doomed::file(&note.path, why)));
    }
    let patience = args.older_than.unwrap_or(ABANDONED_AFTER);
    let searches = listing.all.unfinished.iter();
    let idle = searches.filter(|search| !search.may_be_running && search.idle > patience);
    doomed.extend(idle.map(|search| Doomed::file(&search.path, "abandoned search")));
    carry_out(&listing.store, doomed, args.dry_run)
}

pub fn clear(args: &ClearArgs) -> Result<String, Error> {
    let listing = StoreListing::open()?;
    let targets: Vec<_> = args
        .what
        .iter()
        .map(|word| listing.target(word))
        .try_collect()?;
    let journals = Vec::from_iter(targets.iter().filter_map(|target| target.journal_id()));
    let is_meant = |path: &Path| {
        let mut names = targets.iter().flat_map(|target| target.names());
        targets.is_empty()
            || journals
                .iter()
                .any(|id| path.file_stem() == Some(id.as_ref()))
            || names.any(|name| Store::is_filed_under(path, name))
    };
    let records = listing.covered(&targets).into_iter();
    let mut doomed: Vec<Doomed> = records.map(|it| Doomed::record(it, "winner")).collect();
    for problem in &listing.all.problems {
        match problem {
            StoreError::Damaged { path, .. } | StoreError::Newer { path, .. } => {
                doomed.extend(is_meant(path).then(|| Doomed::file(path, "unreadable")));
            }
            _ => terminal::warn(problem),
        }
    }
    let notes = listing.store.noted_binaries()?;
    let meant = notes.iter().filter(|note| is_meant(&note.path));
    doomed.extend(meant.map(|note| Doomed::file(&note.path, "note of a binary")));
    let searches = listing
        .all
        .unfinished
        .iter()
        .filter(|it| is_meant(&it.path));
    doomed.extend(searches.map(|search| Doomed::file(&search.path, "unfinished search")));
    carry_out(&listing.store, doomed, args.dry_run)
}

fn carry_out(store: &Store, doomed: Vec<Doomed>, dry_run: bool) -> Result<String, Error> {
    let mut rows = Vec::new();
    for Doomed { path, label, why } in doomed {
        if dry_run || store.remove(path)? {
            rows.push([why.to_owned(), label]);
        } else {
            terminal::warn(format!("{label} stays, because its search may be running"));
        }
    }
    if !dry_run {
        store.tidy()?;
    }
    let verb = if dry_run { "would remove" } else { "removed" };
    let count = counted(rows.len(), "item");
    Ok(format!("{verb} {count}\n{}", lined_up("  ", &rows)))
}
