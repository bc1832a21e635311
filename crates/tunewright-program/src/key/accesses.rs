//! What the commands of a search did with each file, and which dependencies follow from that.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tunewright_engine::store::{Dependency, Fields};

use super::current::{self, GENERATED};
use super::outputs::CHANGES_OF_AN_OUTPUT;
use super::places::Places;
use crate::child::{Access, Use};

/// Enough to tell that a file has been written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Stamp {
    Absent,
    Folder,
    Other,
    File(u64, u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Self {
        match path.metadata() {
            Ok(it) if it.is_file() => Self::File(it.ino(), it.len(), it.mtime(), it.mtime_nsec()),
            Ok(it) if it.is_dir() => Self::Folder,
            Ok(_) => Self::Other,
            Err(_) => Self::Absent,
        }
    }

    fn is_file(self) -> bool {
        matches!(self, Self::File(..))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct History {
    /// As it was first met.
    stamp: Stamp,
    was_relative: bool,
    is_executed: bool,
    /// It was opened for reading before any command had replaced it.
    is_read_first: bool,
    is_replaced: bool,
    /// The last command that wrote it, and how many have.
    writer: Option<u64>,
    writers: usize,
    /// A command has read what another wrote.
    is_reused: bool,
}

impl History {
    fn new(stamp: Stamp) -> Self {
        Self {
            stamp,
            was_relative: false,
            is_executed: false,
            is_read_first: false,
            is_replaced: false,
            writer: None,
            writers: 0,
            is_reused: false,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Accesses {
    files: BTreeMap<String, History>,
    /// Where commands cannot be observed: each file of the folder as last seen, and how often it
    /// has changed. One that a command made starts as an output.
    folder: Option<BTreeMap<String, (Stamp, usize)>>,
    pub uses_gpu: bool,
    /// There is something new since this was last cleared.
    #[serde(skip)]
    pub has_grown: bool,
}

impl Accesses {
    pub fn note(&mut self, access: &Access, command: u64, places: &Places) {
        let &Access {
            ref path,
            was_relative,
            kind,
        } = access;
        let Some(name) = path.to_str() else { return };
        let before = self.files.get(name).cloned();
        let mut file = (before.clone()).unwrap_or_else(|| History::new(Stamp::of(path)));
        file.was_relative |= was_relative;
        file.is_executed |= kind == Use::Execute;
        file.is_replaced |= kind == Use::Write;
        if matches!(kind, Use::Read | Use::Execute | Use::Update) {
            file.is_read_first |= !file.is_replaced && file.stamp != Stamp::Absent;
            file.is_reused |= file.writer.is_some_and(|writer| writer != command);
        }
        let writes = matches!(kind, Use::Update | Use::Append | Use::Write);
        if writes && file.writer != Some(command) && file.writers < CHANGES_OF_AN_OUTPUT {
            (file.writer, file.writers) = (Some(command), file.writers + 1);
        }
        if before.as_ref() != Some(&file) {
            // A compiler's temporary files are new each time, and not worth saving for.
            self.has_grown |= file.stamp != Stamp::Absent || places.is_in_root(path);
            self.files.insert(name.to_owned(), file);
        }
    }

    pub fn counts_folder(&self) -> bool {
        self.folder.is_some()
    }

    /// Has the whole folder count, and notes which of its files have changed since the last call.
    pub fn survey(&mut self, places: &Places) {
        let created = if self.counts_folder() {
            CHANGES_OF_AN_OUTPUT
        } else {
            0
        };
        let folder = self.folder.get_or_insert_default();
        for path in places.all_files() {
            let (Some(name), now) = (path.to_str(), Stamp::of(&path)) else {
                continue;
            };
            let (stamp, changes) = folder.entry(name.to_owned()).or_insert((now, created));
            *changes += usize::from(std::mem::replace(stamp, now) != now);
        }
        self.has_grown = true;
    }

    pub fn has_met(&self, path: &Path) -> bool {
        path.to_str()
            .is_some_and(|name| self.files.contains_key(name))
    }

    fn is_written(&self, name: &str) -> bool {
        self.files.get(name).is_some_and(|file| file.writers > 0)
    }

    /// Whether a command has put `path` there, itself or with the folder that holds it.
    fn is_made(&self, path: &Path) -> bool {
        let mut known = path
            .ancestors()
            .filter_map(|it| self.files.get(it.to_str()?));
        known.any(|it| it.writers > 0 && it.stamp == Stamp::Absent)
    }

    /// An input that is no longer as the commands met it.
    pub fn edited(&self, places: &Places) -> Option<&str> {
        let surveyed = |name: &str| self.folder.as_ref()?.get(name);
        let mut observed = self.files.iter().filter(|(name, file)| {
            let path = Path::new(name);
            let is_new =
                || file.stamp == Stamp::Absent && places.is_in_root(path) && path.is_file();
            let is_output = || surveyed(name).is_some_and(|it| it.1 >= CHANGES_OF_AN_OUTPUT);
            file.writers == 0
                && ((file.stamp.is_file() && Stamp::of(path) != file.stamp) || is_new())
                && !(self.is_made(path) || is_output())
        });
        let mut in_folder = self
            .folder
            .iter()
            .flatten()
            .filter(|(name, (stamp, changes))| {
                let changes = changes + usize::from(Stamp::of(Path::new(name)) != *stamp);
                changes == 1 && !self.is_written(name)
            });
        let first = observed
            .next()
            .map(|it| it.0)
            .or(in_folder.next().map(|it| it.0));
        first.map(String::as_str)
    }

    /// Each file that counts, but for those that the key `has` already, and the listings of folders.
    pub fn dependencies(&self, places: &Places, has: &BTreeSet<PathBuf>) -> Fields {
        let mut found = Fields::new();
        let mut add = |dependency: Dependency, mark: &str| {
            let entry = found.entry(dependency.to_string());
            entry.or_insert_with(|| mark.to_owned() + &current::value(places, dependency));
        };
        for (name, file) in &self.files {
            let path = Path::new(name);
            let own = places.in_project(path, file.was_relative);
            let is_kept = own.is_some() && file.writers > 0 && path.is_file();
            let mark = match file.stamp {
                Stamp::File(..) if file.writers == 0 && path.is_file() => {
                    match self.is_made(path) {
                        true => GENERATED,
                        false => "",
                    }
                }
                // Its coming would change what the commands do.
                Stamp::Absent
                    if places.is_in_root(path) && own.is_some() && !self.is_made(path) =>
                {
                    ""
                }
                Stamp::File(..) if is_kept && file.is_read_first => "",
                _ if is_kept && file.writers == 1 && file.is_reused => GENERATED,
                _ => continue,
            };
            if let Some(pattern) = own
                .as_ref()
                .and_then(|own| self.listing_of(path, file, own))
            {
                add(Dependency::Listing(&pattern), "");
            }
            let program = path.file_name().and_then(|name| name.to_str());
            let is_found =
                |name: &&str| current::on_path(places, name).is_some_and(|it| it == path);
            let program = program.filter(|_| file.is_executed).filter(is_found);
            // Where it is found counts too: the Pythons of two environments are links to one file.
            if let Some(program) = program.filter(|_| own.is_none() || path.is_symlink()) {
                add(Dependency::SystemProgram(program), mark);
            }
            match (program, &own) {
                _ if has.contains(path) => {}
                (Some(program), Some(_)) => add(Dependency::Program(program), mark),
                (Some(_), None) => {}
                (None, Some(own)) => add(Dependency::File(own), mark),
                (None, None) => add(Dependency::SystemFile(name), mark),
            }
        }
        for (name, (_, changes)) in self.folder.iter().flatten() {
            let path = Path::new(name);
            match places.in_project(path, true) {
                _ if *changes > 0 || has.contains(path) || self.is_written(name) => {}
                Some(own) => add(Dependency::File(&own), ""),
                None => add(Dependency::SystemFile(name), ""),
            }
        }
        if self.counts_folder() {
            add(Dependency::Tree("the project"), "");
        }
        if self.uses_gpu {
            add(Dependency::Gpu("model"), "");
            add(Dependency::Gpu("card"), "");
        }
        found
    }

    /// A command that lists a folder and reads a file in it may read all of that file's kind.
    fn listing_of(&self, path: &Path, file: &History, own: &str) -> Option<String> {
        let folder = self.files.get(path.parent()?.to_str()?)?;
        let (own, extension) = (Path::new(own), path.extension());
        // Beside the tune file, that would be a Makefile and whatever it builds.
        let has_kind = extension.is_some() || own.components().count() > 1;
        let pattern = own
            .with_file_name("*")
            .with_extension(extension.unwrap_or_default());
        let is_input = file.is_read_first && file.writers == 0 && !file.is_executed;
        (folder.is_read_first && is_input && has_kind).then(|| pattern.display().to_string())
    }
}
