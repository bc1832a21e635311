//! Tells the store's files from others, since its folder may hold the user's own too.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::key::folder_name;
use super::key_lock::{JOURNAL, WORK_EXTENSIONS};
use crate::files::{entries, name_of};
use crate::text_file;

/// The extension of a note that a program has used a binary.
pub(super) const BINARY_NOTE: &str = "binary";

/// A record begins with its name, and this holds any.
const HEAD_BYTES: u64 = 4096;

fn is_digest(text: &str, length: usize) -> bool {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.len() == length && text.bytes().all(is_digit)
}

/// The files of keys in `folder` that have one of `extensions`.
pub(super) fn key_files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        let name = name_of(path);
        let parts = name.split_once('.');
        parts.is_some_and(|(stem, end)| is_digest(stem, 32) && extensions.contains(&end))
    };
    entries(folder).filter(is_wanted).collect()
}

/// Whether the store made `folder`. A date looks like its digest, so the shape of the name is no
/// proof: the digest must be right, or something in the folder must be ours.
pub(super) fn is_store_folder(folder: &Path) -> bool {
    let name = name_of(folder);
    let Some((readable, _)) = name.rsplit_once('-').filter(|it| is_digest(it.1, 8)) else {
        return false;
    };
    let is_its_name = |stored: &str| folder_name(stored) == name;
    let has = |extensions: &[&str], is_ours: &dyn Fn(&Path) -> bool| {
        key_files(folder, extensions).iter().any(|it| is_ours(it))
    };
    folder.is_dir()
        && (is_its_name(readable)
            || has(&["json"], &|it| {
                name_in(it).is_some_and(|it| is_its_name(&it))
            })
            || has(&WORK_EXTENSIONS, &|it| it.join(JOURNAL).is_file())
            || has(&[super::notes::EXTENSION, BINARY_NOTE], &Path::is_file))
}

/// The name in a record, also in one that is cut short or of a later format.
fn name_in(record: &Path) -> Option<String> {
    let mut head = Vec::new();
    // Opening a pipe would wait for ever.
    let file = File::open(record.is_file().then_some(record)?).ok()?;
    file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let (_, rest) = head.split_once("\"name\":")?;
    let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
    strings.next()?.ok()
}

/// Whether what cannot be read as a record never was one. Damage does not leave other, whole data.
pub(super) fn is_foreign(path: &Path) -> bool {
    let is_other_data = |text: String| match serde_json::from_str(&text) {
        Ok(Value::Object(fields)) => !fields.is_empty() && !fields.contains_key("format"),
        Ok(Value::Array(items)) => !items.is_empty(),
        _ => false,
    };
    path.is_dir() || (path.is_file() && text_file::read(path).is_ok_and(is_other_data))
}
