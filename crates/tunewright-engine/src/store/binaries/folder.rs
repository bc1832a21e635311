//! The binaries in an exported folder. Each file is named by its digest, and the index has no path,
//! so the folder can be moved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::digest::{digest, digest_file};
use crate::files::FileStamp;
use crate::mutex::lock;
use crate::store::Store;
use crate::store::error::StoreError;
use crate::store::reading::format_of;
use crate::text_file;

/// The file of an exported folder that lists its binaries.
pub const INDEX_FILE: &str = "binaries.json";

/// The folder beside it that holds their files.
pub const FILES_FOLDER: &str = "binaries";

const INDEX_FORMAT: u32 = 1;

/// Room for over 100,000 binaries, and still quick to refuse.
const MAX_MIB: usize = 256;

/// Where a binary's files are, by the names that its compiler gave them.
pub type BinaryFiles = BTreeMap<String, PathBuf>;

/// The digest of each of a binary's files, by name.
pub(super) type Digests = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IndexEntry {
    /// The kernel, or empty for what all kernels need.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub kernel: String,
    pub files: Digests,
}

/// By a key that covers all that the binary depends on.
pub(super) type Index = BTreeMap<String, IndexEntry>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct IndexFile {
    format: u32,
    /// Of `binaries`, so that a damaged index cannot give one kernel another's sound files.
    digest: String,
    binaries: Index,
}

/// The key of one of our own PTX modules, as compiled for a compute capability.
pub(super) fn key_of_ptx(ptx: &str, capability: u32) -> String {
    digest([ptx, &capability.to_string()])
}

/// The name of a file in [`FILES_FOLDER`]. Triton tells its files apart by their extensions.
pub(super) fn stored_name(name: &str, digest: &str) -> String {
    let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let extension = name.rsplit('.').next().unwrap_or_default();
    format!("{}.{}", plain(digest), plain(extension))
}

/// Says what is wrong with the file, unless it has this digest.
pub(super) fn check_file(path: &Path, expected: &str) -> Result<(), String> {
    // Opening a pipe would wait for ever.
    let found = path.metadata().and_then(|file| match file.is_file() {
        true => digest_file(path).map(|found| found == expected),
        false => Ok(false),
    });
    match found {
        Ok(true) => Ok(()),
        Ok(false) => Err(format!("{} has been changed", path.display())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(format!("{} is gone", path.display()))
        }
        Err(error) => Err(format!("{} cannot be read: {error}", path.display())),
    }
}

fn digest_of(index: &Index) -> String {
    digest(serde_json::to_string(index).ok())
}

pub(super) fn index_text(index: &Index) -> serde_json::Result<String> {
    let file = IndexFile {
        format: INDEX_FORMAT,
        digest: digest_of(index),
        binaries: index.clone(),
    };
    Ok(serde_json::to_string_pretty(&file)? + "\n")
}

fn parse(text: &str) -> Result<Index, String> {
    if let Some(format) = format_of(text.as_bytes()).filter(|format| *format > INDEX_FORMAT) {
        return Err(format!("its format {format} needs a newer tunewright"));
    }
    let file: IndexFile = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match file.digest == digest_of(&file.binaries) {
        true => Ok(file.binaries),
        false => Err("it has been changed since it was exported".to_owned()),
    }
}

/// An exported folder, with its index.
#[derive(Debug, Default)]
pub(super) struct BinaryFolder {
    files: PathBuf,
    pub index: Arc<Index>,
}

impl BinaryFolder {
    /// A file of winners counts as a folder with no binaries. An index is read again only when it
    /// changes.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        type Stamp = (PathBuf, Option<FileStamp>);
        static LAST: Mutex<Option<(Stamp, Arc<Index>)>> = Mutex::new(None);

        let (path, files) = (folder.join(INDEX_FILE), folder.join(FILES_FOLDER));
        let stamp = (
            path.clone(),
            path.metadata().ok().map(|it| FileStamp::of(&it)),
        );
        if stamp.1.is_none() && !files.exists() {
            return Ok(Self::default());
        }
        let last = lock(&LAST).clone();
        if let Some((_, index)) = last.filter(|(known, _)| *known == stamp) {
            return Ok(Self { files, index });
        }
        let text = text_file::read_up_to(&path, MAX_MIB).map_err(|error| error.to_string());
        let index = text.and_then(|text| parse(&text)).map(Arc::new);
        let index = index.map_err(|why| StoreError::BadBinary {
            why: format!("{} cannot be read: {why}", path.display()),
        })?;
        *lock(&LAST) = Some((stamp, Arc::clone(&index)));
        Ok(Self { files, index })
    }

    /// The files of `entry`, once each is seen to have its digest.
    pub fn checked(&self, entry: &IndexEntry) -> Result<BinaryFiles, StoreError> {
        let checked = |(name, digest): (&String, &String)| {
            let path = self.files.join(stored_name(name, digest));
            check_file(&path, digest).map_err(|why| StoreError::BadBinary { why })?;
            Ok((name.clone(), path))
        };
        entry.files.iter().map(checked).collect()
    }
}

impl Store {
    /// Whether `TUNEWRIGHT_WINNERS` names a folder.
    pub fn ships_a_folder(&self) -> bool {
        self.winners_file.as_deref().is_some_and(Path::is_dir)
    }

    pub(super) fn binary_folder(&self) -> Result<BinaryFolder, StoreError> {
        let named = self.winners_file.as_deref();
        named.map_or_else(|| Ok(BinaryFolder::default()), BinaryFolder::open)
    }

    /// The files for `key` in the folder that `TUNEWRIGHT_WINNERS` names, with their digests checked.
    pub fn shipped_binary(&self, key: &str) -> Result<Option<BinaryFiles>, StoreError> {
        let folder = self.binary_folder()?;
        let entry = folder.index.get(key);
        entry.map(|entry| folder.checked(entry)).transpose()
    }

    /// That folder's cubin of one of our own PTX modules, if it has a sound one.
    pub fn shipped_cubin(&self, ptx: &str, capability: u32) -> Option<Vec<u8>> {
        let files = self.shipped_binary(&key_of_ptx(ptx, capability)).ok()??;
        std::fs::read(files.values().next()?).ok()
    }

    /// Checks all binaries in that folder, and counts them.
    pub fn check_shipped_binaries(&self) -> Result<usize, StoreError> {
        let folder = self.binary_folder()?;
        for entry in folder.index.values() {
            folder.checked(entry)?;
        }
        Ok(folder.index.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_that_was_edited_is_refused() {
        let entry = |digest: &str| IndexEntry {
            kernel: "fill".to_owned(),
            files: Digests::from([("fill.cubin".to_owned(), digest.to_owned())]),
        };
        let index = Index::from([("one".into(), entry("aaaa")), ("two".into(), entry("bbbb"))]);
        let text = index_text(&index).unwrap();
        assert_eq!(parse(&text).unwrap().len(), 2);
        let edited = parse(&text.replace("\"aaaa\"", "\"bbbb\""));
        assert!(edited.unwrap_err().contains("changed"));
        let newer = parse(&text.replace("\"format\": 1", "\"format\": 2"));
        assert!(newer.unwrap_err().contains("newer"));
    }

    #[test]
    fn no_name_in_an_index_leads_out_of_its_folder() {
        assert_eq!(stored_name("a./../b", "../c"), "___c._b");
    }
}
