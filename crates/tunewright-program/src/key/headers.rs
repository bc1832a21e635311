//! The headers that C, C++ and CUDA sources include. No command names them.
//!
//! Conditions are not evaluated, so more may be found than a compiler would read.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tunewright_core::Config;
use tunewright_engine::store::Fields;

use super::named;
use super::named::{Named, is_source, seen_from, tidy};
use crate::Template;
use crate::program::Program;

const SEARCH_FLAGS: [&str; 4] = ["-I", "-iquote", "-isystem", "-idirafter"];

/// Every place where a candidate's build may look for a header, from the program's folder. Most
/// hold none. The system's headers are left out.
pub(super) fn of_any_candidate(program: &Program, outputs: &Fields) -> BTreeSet<String> {
    let program_folder = tidy(&program.folder);
    let files = Named::by_any(program, program.commands()).files;
    let place = |name: &String| tidy(&program_folder.join(name));
    let mut sources: Vec<PathBuf> = files.iter().chain(&program.inputs).map(place).collect();
    sources.retain(|source| source.exists());

    let steps = program.commands().map(|it| program.folder_of(it));
    let root = program.folder_with(program.input_paths().chain(steps));
    let project = root.parent().map_or(&program_folder, |_| &root);
    let searched = search_folders(program, |word| named::all_spellings(program, word))
        .filter(|(folder, is_relative)| *is_relative || folder.starts_with(project))
        .map(|(folder, _)| folder);

    // What the commands created was not there to be read when the first key was made.
    let created = outputs.iter().filter(|(_, digest)| digest.is_empty());
    let created: HashSet<PathBuf> = created.map(|(name, _)| place(name)).collect();
    let searched: Vec<PathBuf> = searched.collect();
    looked_for(&sources, &searched, |path| !created.contains(path))
        .iter()
        .map(|header| seen_from(&program_folder, header).display().to_string())
        .collect()
}

/// The folders in `project` that a candidate's commands give a compiler to search.
pub fn search_path(program: &Program, config: &Config, project: &Path) -> Vec<PathBuf> {
    search_folders(program, |word| named::spell(program, word, config))
        .map(|(folder, _)| folder)
        .filter(|folder| folder.starts_with(project) && folder.is_dir())
        .collect()
}

/// The files in `project` that the sources among `files` include, directly or not.
pub fn included_by(files: &[PathBuf], searched: &[PathBuf], project: &Path) -> Vec<PathBuf> {
    let found = looked_for(files, searched, |path| path.starts_with(project));
    found.into_iter().filter(|path| path.is_file()).collect()
}

/// Each folder that follows a search flag, and whether it was given by a relative path.
fn search_folders(
    program: &Program,
    spellings: impl Fn(&Template) -> Vec<String>,
) -> impl Iterator<Item = (PathBuf, bool)> {
    let mut folders = Vec::new();
    for step in program.commands() {
        let mut follows_flag = false;
        for word in step.templates() {
            let is_shared = !word.uses_dir() && !word.uses_prepared();
            let words = spellings(word);
            for word in words.iter().filter(|_| is_shared) {
                let joined = SEARCH_FLAGS.iter().find_map(|flag| word.strip_prefix(flag));
                let name = joined.or(follows_flag.then_some(word));
                let name = name.filter(|name| !name.is_empty()).map(Path::new);
                let placed = |name| tidy(&program.folder_of(step).join(name));
                folders.extend(name.map(|name| (placed(name), name.is_relative())));
            }
            follows_flag = words.iter().any(|word| SEARCH_FLAGS.contains(&&**word));
        }
    }
    folders.into_iter()
}

/// The `wanted` paths at which a compiler may look for what `files` include, directly or not.
fn looked_for(
    files: &[PathBuf],
    searched: &[PathBuf],
    wanted: impl Fn(&Path) -> bool,
) -> BTreeSet<PathBuf> {
    let sources = files.iter().filter(|file| is_source(file) && wanted(file));
    let mut waiting: Vec<PathBuf> = sources.cloned().collect();
    // Links can give one file endless names.
    let mut read = HashSet::new();
    let mut found = BTreeSet::new();
    while let Some(file) = waiting.pop() {
        let is_new = file.is_file() && file.canonicalize().is_ok_and(|real| read.insert(real));
        let Some(Ok(text)) = is_new.then(|| fs::read(&file)) else {
            continue;
        };
        for name in String::from_utf8_lossy(&text).lines().filter_map(included) {
            let folders = searched.iter().map(PathBuf::as_path).chain(file.parent());
            for header in folders.map(|folder| tidy(&folder.join(name))) {
                if wanted(&header) && found.insert(header.clone()) {
                    waiting.push(header);
                }
            }
        }
    }
    found
}

/// The name in an `#include` line.
fn included(line: &str) -> Option<&str> {
    let directive = line
        .trim_start_matches('\u{feff}')
        .trim_start()
        .strip_prefix('#')?
        .trim_start();
    let mut parts = directive.strip_prefix("include")?.split(['"', '<', '>']);
    parts.nth(1)
}
