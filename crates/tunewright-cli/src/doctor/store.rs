//! The store's health.

use tunewright_engine::Mode;
use tunewright_engine::store::{Store, StoreError};

use super::check::{Check, Status};
use crate::show::number::counted;

pub fn checks() -> Vec<Check> {
    let store = Store::from_env();
    let mut checks = Vec::new();
    let shipped = store.shipped_inventory();
    match shipped.as_deref() {
        Ok([]) => {}
        Ok(winners @ [first, ..]) => {
            let count = counted(winners.len(), "winner");
            checks.push(Status::Ok.of("winners", format!("{}: {count}", first.path.display())));
        }
        Err(error) => checks.push(problem("winners", error)),
    }
    match store.check_shipped_binaries() {
        Ok(0) => {}
        Ok(count) => checks.push(Status::Ok.of("binaries", format!("{count}, all as exported"))),
        Err(error) => checks.push(problem("binaries", &error)),
    }
    let only_reads = Mode::from_env().is_ok_and(|mode| mode != Mode::Tune);
    match store.root().and_then(|root| Ok((root, store.inventory()?))) {
        Ok((root, all)) => {
            let mut text = format!(
                "{}: {}",
                root.display(),
                counted(all.records.len(), "winner")
            );
            if !all.unfinished.is_empty() {
                text += &format!("; unfinished searches: {}", all.unfinished.len());
            }
            checks.push(Status::Ok.of("store", text));
            checks.extend(all.problems.iter().map(|error| problem("store", error)));
            checks.push(match (!only_reads).then(|| store.check_writable()) {
                None => Status::NotTried.of("storing", "TUNEWRIGHT_MODE forbids writing"),
                Some(Ok(())) => Status::Ok.of("storing", "it can be written, and its locks hold"),
                Some(Err(error)) => problem("storing", &error),
            });
        }
        Err(error) if only_reads && shipped.is_ok_and(|winners| !winners.is_empty()) => {
            checks.push(Status::Absent.of("store", error.to_string()));
        }
        Err(error) => checks.push(problem("store", &error)),
    }
    checks
}

fn problem(topic: &'static str, error: &StoreError) -> Check {
    let text = match error {
        StoreError::NoFolder => "there is no folder for stored winners".to_owned(),
        StoreError::Untrusted { path, why, .. } => {
            format!("{} is not used, because {why}", path.display())
        }
        _ => error.to_string(),
    };
    let cure = match error {
        StoreError::NoFolder => "set TUNEWRIGHT_CACHE_DIR",
        StoreError::Untrusted { cure, .. } => cure,
        StoreError::Io { .. } => {
            "free some space or mend its permissions, or set TUNEWRIGHT_CACHE_DIR to another folder"
        }
        StoreError::Damaged { .. } => "run `tunewright cache prune`",
        StoreError::NoLocks { .. } => "set TUNEWRIGHT_CACHE_DIR to a folder on a local disk",
        StoreError::Newer { .. } => "upgrade tunewright, or run `tunewright cache clear`",
        StoreError::BadBinary { .. } => "copy the folder again, or export it again",
        StoreError::BadExport { .. } => {
            "set TUNEWRIGHT_WINNERS to a file from `tunewright cache export`, or unset it"
        }
    };
    Check::problem(topic, text, cure)
}
