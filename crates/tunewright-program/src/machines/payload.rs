//! Files that travel: listing them, and giving them a place that is inside their folder.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tunewright_engine::files::FileStamp;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::digest_file;

/// The coarsest clock of a file system. A younger file may change with no change in its stamp.
pub const SETTLED: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PayloadEntry {
    pub name: PathBuf,
    pub kind: EntryKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Folder,
    /// To something in its own folder, or below that.
    Link(PathBuf),
    File {
        contents: Contents,
        executable: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Contents {
    pub digest: String,
    pub size: u64,
}

/// Spares reading an input again for every command.
#[derive(Default)]
pub struct Digests(Mutex<HashMap<PathBuf, (FileStamp, String)>>);

impl Digests {
    fn of(&self, path: &Path, file: &Metadata) -> io::Result<String> {
        let stamp = FileStamp::of(file);
        if let Some((_, digest)) = lock(&self.0).get(path).filter(|it| it.0 == stamp) {
            return Ok(digest.clone());
        }
        let is_settled = file.modified()?.elapsed().is_ok_and(|age| age > SETTLED);
        let digest = digest_file(path)?;
        if is_settled {
            lock(&self.0).insert(path.to_owned(), (stamp, digest.clone()));
        }
        Ok(digest)
    }
}

#[derive(Default)]
pub struct Payload {
    /// A folder comes before what it holds.
    pub entries: Vec<PayloadEntry>,
    /// Where the file with each digest lies.
    pub sources: HashMap<String, (Contents, PathBuf)>,
}

impl Payload {
    /// Adds the file or folder at `path`, if there is one, less the files that are not `wanted`.
    pub fn add(
        &mut self,
        (name, path): (&Path, &Path),
        digests: &Digests,
        wanted: &dyn Fn(&Path, &Metadata) -> bool,
    ) -> io::Result<()> {
        let Ok(found) = path.metadata() else {
            return Ok(());
        };
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
        if name.to_str().is_none() {
            return Err(named(io::Error::other("its name is not UTF-8")));
        }
        if found.is_file() && wanted(name, &found) {
            let contents = Contents {
                digest: digests.of(path, &found).map_err(named)?,
                size: found.len(),
            };
            let source = (contents.clone(), path.to_owned());
            self.sources.insert(contents.digest.clone(), source);
            let executable = found.mode() & 0o100 != 0;
            self.push(
                name,
                EntryKind::File {
                    contents,
                    executable,
                },
            );
        } else if found.is_dir() {
            self.push(name, EntryKind::Folder);
            for entry in fs::read_dir(path).map_err(named)? {
                let entry = entry?;
                let (name, path) = (name.join(entry.file_name()), entry.path());
                match fs::read_link(&path) {
                    Ok(target) if is_inside(&target) => self.push(&name, EntryKind::Link(target)),
                    // It may lead in a circle.
                    Ok(_) if path.is_dir() => {}
                    _ => self.add((&name, &path), digests, wanted)?,
                }
            }
        }
        Ok(())
    }

    pub fn push(&mut self, name: &Path, kind: EntryKind) {
        let name = name.to_owned();
        self.entries.push(PayloadEntry { name, kind });
    }
}

/// Whether `name` means something below the folder that it starts in.
pub fn is_inside(name: &Path) -> bool {
    let mut parts = name.components().filter(|part| *part != Component::CurDir);
    let is_plain = |part| matches!(part, Component::Normal(_));
    parts.next().is_some_and(is_plain) && parts.all(is_plain)
}

pub fn would_leave(name: &Path) -> io::Error {
    io::Error::other(format!("the file name {name:?} would leave its folder"))
}

/// Makes a folder or a link, or clears the place for a file, and gives its path. No link is
/// followed on the way, so nothing outside `root` is touched.
pub fn make_room(root: &Path, name: &Path, kind: &EntryKind) -> io::Result<PathBuf> {
    if !is_inside(name) || matches!(kind, EntryKind::Link(target) if !is_inside(target)) {
        return Err(would_leave(name));
    }
    let mut path = root.to_owned();
    let mut parts = name.iter().filter(|part| *part != ".").peekable();
    while let Some(part) = parts.next() {
        path.push(part);
        let is_folder = parts.peek().is_some() || *kind == EntryKind::Folder;
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() && is_folder => continue,
            Ok(found) if found.is_dir() => fs::remove_dir_all(&path)?,
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        if is_folder {
            fs::create_dir(&path)?;
        }
    }
    if let EntryKind::Link(target) = kind {
        std::os::unix::fs::symlink(target, &path)?;
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_or_link_leads_out_of_the_folder() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("root");
        fs::create_dir(&root).unwrap();
        let make = |name: &str, kind| make_room(&root, Path::new(name), &kind);
        let beside = outer.path().join("beside");
        for name in [
            "",
            ".",
            "../beside",
            "a/../../beside",
            beside.to_str().unwrap(),
        ] {
            assert!(make(name, EntryKind::Folder).is_err(), "{name}");
            assert!(
                make("link", EntryKind::Link(name.into())).is_err(),
                "{name}"
            );
        }
        std::os::unix::fs::symlink(outer.path(), root.join("up")).unwrap();
        make("up/beside", EntryKind::Folder).unwrap();
        assert!(!beside.exists());
    }
}
