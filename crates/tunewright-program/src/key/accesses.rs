//! What the commands of a search did with each file, and which dependencies follow from that.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tunewright_engine::store::{Dependency, Fields};

use super::current::GENERATED;
use super::listings::Listed;
use super::outputs::CHANGES_OF_AN_OUTPUT;
use super::places::Places;
use super::{current, listings};
use crate::child::{Access, AccessKind};

/// Enough to tell that a file has been written or replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Stamp {
    #[default]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    is_read: bool,
    is_read_by_last_step: bool,
    /// The last step looked for it before it was there, and did so again in a later run.
    is_sought: bool,
    is_sought_again: bool,
    /// How many commands found it changed when they opened it for updating, and how it last was.
    changes: usize,
    latest: Option<Stamp>,
}

/// One execution of a command.
#[derive(Clone, Copy)]
pub struct CommandRun {
    /// Random, so that it differs from those of an interrupted run too.
    pub id: u64,
    pub is_last_step: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Accesses {
    files: BTreeMap<String, History>,
    /// Where commands cannot be observed: each file of the folder as last seen, and how often it
    /// has changed. One that a command made starts as an output.
    folder: Option<BTreeMap<String, (Stamp, usize)>>,
    /// The folders that Python has listed to find modules.
    pub import_folders: BTreeSet<PathBuf>,
    pub uses_gpu: bool,
    /// There is something new since this was last cleared.
    #[serde(skip)]
    pub has_grown: bool,
}

impl Accesses {
    pub fn note(&mut self, access: &Access, run: CommandRun, places: &Places) {
        let (command, is_last_step) = (run.id, run.is_last_step);
        let (path, was_relative, kind) = (&access.path, access.was_relative, access.kind);
        let Some(name) = path.to_str() else { return };
        let before = self.files.get(name).cloned();
        let mut file = (before.clone()).unwrap_or_else(|| History {
            stamp: Stamp::of(path),
            ..History::default()
        });
        file.was_relative |= was_relative;
        file.is_executed |= kind == AccessKind::Execute;
        file.is_replaced |= kind == AccessKind::Write;
        if kind.reads() {
            file.is_read_first |= !file.is_replaced && file.stamp != Stamp::Absent;
            file.is_reused |= file.writer.is_some_and(|writer| writer != command);
            file.is_read = true;
            file.is_read_by_last_step |= is_last_step;
        }
        if kind == AccessKind::Probe && is_last_step {
            file.is_sought |= file.writers == 0 && file.stamp == Stamp::Absent;
            file.is_sought_again |= file.writer.is_some_and(|writer| writer != command);
        }
        if kind == AccessKind::Update && file.changes < CHANGES_OF_AN_OUTPUT {
            let now = Stamp::of(path);
            file.changes += usize::from(file.latest.replace(now).is_some_and(|it| it != now));
        }
        if kind.writes() && file.writer != Some(command) && file.writers < CHANGES_OF_AN_OUTPUT {
            (file.writer, file.writers) = (Some(command), file.writers + 1);
        }
        if before.as_ref() != Some(&file) {
            // A compiler's temporary files are new each time, and not worth saving for.
            self.has_grown |=
                file.stamp != Stamp::Absent || was_relative || places.is_in_root(path);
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

    /// How many of the project's files the last step has read.
    pub fn inputs_of_last_step(&self, places: &Places) -> usize {
        let is_own = |(name, file): &(&String, &History)| {
            file.is_read_by_last_step
                && file.stamp.is_file()
                && places
                    .in_project(name.as_ref(), file.was_relative)
                    .is_some()
        };
        self.files
            .iter()
            .filter(|it| it.1.writers == 0)
            .filter(is_own)
            .count()
    }

    /// The project's files that one run looked for and then wrote, and that nothing has read. With
    /// `were_found`, only those that a later run looked at and left alone.
    pub fn unread_outputs(&self, places: &Places, were_found: bool) -> Vec<PathBuf> {
        let files = self.files.iter().filter(|(_, file)| {
            file.is_sought
                && file.is_replaced
                && file.writers == 1
                && !file.is_read
                && (file.is_sought_again || !were_found)
        });
        let paths = files.map(|(name, _)| PathBuf::from(name));
        // An empty file is a program's note to itself.
        let has_data = |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        paths
            .filter(|path| places.is_in_root(path) && has_data(path))
            .collect()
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
            // A database is opened for writing also where it is only read.
            let changes =
                || file.changes + usize::from(file.latest.is_some_and(|it| it != Stamp::of(path)));
            let is_database = file.is_read_first && !file.is_replaced && file.writers > 1;
            (file.writers == 0 || (is_database && places.is_in_root(path) && changes() == 1))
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
                    if (file.was_relative || places.is_in_root(path))
                        && own.is_some()
                        && !self.is_made(path) =>
                {
                    ""
                }
                Stamp::File(..) if is_kept && file.is_read_first => "",
                _ if is_kept && file.writers == 1 && file.is_reused => GENERATED,
                _ => continue,
            };
            let program = path.file_name().and_then(|name| name.to_str());
            let is_found =
                |name: &&str| current::on_path(&places.folder, name).is_some_and(|it| it == path);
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
        for pattern in self.listings(places) {
            add(Dependency::Listing(&pattern), "");
        }
        for path in self
            .importable(places)
            .into_iter()
            .chain(self.links(places))
        {
            if let Some(own) = places
                .in_project(&path, true)
                .filter(|_| !has.contains(&path))
            {
                add(Dependency::File(&own), "");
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

    /// The project's files and folders that were there before the search, and were read.
    fn inputs<'a>(&'a self, places: &'a Places) -> impl Iterator<Item = (&'a Path, &'a History)> {
        let files = self
            .files
            .iter()
            .map(|(name, file)| (Path::new(name), file));
        files.filter(|(path, file)| {
            file.is_read_first
                && file.writers == 0
                && places.in_project(path, file.was_relative).is_some()
                && !self.is_made(path)
        })
    }

    fn listings(&self, places: &Places) -> Vec<String> {
        let mut by_folder: BTreeMap<&Path, Vec<(&Path, &History)>> = BTreeMap::new();
        for (path, file) in self.inputs(places).filter(|(_, file)| !file.is_executed) {
            by_folder
                .entry(path.parent().unwrap_or(path))
                .or_default()
                .push((path, file));
        }
        let written = self.files.iter().filter(|(_, file)| file.writers > 0);
        let written = BTreeSet::from_iter(written.filter_map(|(name, _)| Path::new(name).parent()));
        let folders = self
            .inputs(places)
            .filter(|(_, it)| it.stamp == Stamp::Folder);
        let patterns = folders.flat_map(|(path, _)| {
            let inside = by_folder.get(path).into_iter().flatten();
            let (files, folders): (Vec<_>, Vec<_>) = inside.partition(|(_, it)| it.stamp.is_file());
            let listed = Listed {
                path,
                name: &places.in_project(path, true).unwrap_or_default(),
                inputs: files.into_iter().map(|(path, _)| path).collect(),
                has_outputs: written.contains(path),
                has_listed_folder: !folders.is_empty(),
            };
            listed.patterns()
        });
        patterns.collect()
    }

    /// Where a new module or package would be found for one that the project imports.
    fn importable(&self, places: &Places) -> Vec<PathBuf> {
        // A module with a compiled copy is only looked at.
        let is_source = |name: &&String| {
            name.ends_with(".py") && places.in_project(name.as_ref(), false).is_some()
        };
        let mut modules = BTreeSet::new();
        for name in self.files.keys().filter(is_source) {
            let source = std::fs::read(name).unwrap_or_default();
            modules.extend(listings::imports(&String::from_utf8_lossy(&source)).map(str::to_owned));
        }
        let names = modules
            .iter()
            .flat_map(|it| [format!("{it}.py"), format!("{it}/__init__.py")]);
        let paths = names.flat_map(|name| self.import_folders.iter().map(move |it| it.join(&name)));
        paths.filter(|path| !path.exists()).collect()
    }

    /// The links that may have led to the inputs. After `cd`, calls name only where one leads.
    fn links(&self, places: &Places) -> Vec<PathBuf> {
        let reached = self.inputs(places).flat_map(|(path, _)| path.ancestors());
        let reached = BTreeSet::from_iter(reached.chain([&*places.folder]));
        let folders = reached
            .iter()
            .filter(|it| places.in_project(it, false).is_some());
        let entries = folders.flat_map(std::fs::read_dir).flatten().flatten();
        let links = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
        let leads_there = |link: &PathBuf| {
            link.canonicalize()
                .is_ok_and(|it| reached.contains(&*it) && !places.folder.starts_with(it))
        };
        links.map(|it| it.path()).filter(leads_there).collect()
    }
}
