//! The project's headers that C, C++ and CUDA sources include. No command names them.
//!
//! Conditions are not evaluated, so more may be found than a compiler would read.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use tunewright_core::Config;

use crate::program::key::tidy;
use crate::program::{Filling, Program};

const SEARCH_FLAGS: [&str; 4] = ["-I", "-iquote", "-isystem", "-idirafter"];

const SOURCE_EXTENSIONS: [&str; 12] = [
    "c", "cc", "cpp", "cxx", "cu", "cl", "hip", "S", "h", "hh", "hpp", "cuh",
];

/// The folders in `project` that the commands give a compiler to search.
pub fn search_path(program: &Program, config: &Config, project: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for step in program.steps() {
        let words = step.words(Filling::shown(config, "{dir}"));
        let mut words = words.iter().filter_map(|word| word.to_str());
        while let Some(word) = words.next() {
            let name = match SEARCH_FLAGS.iter().find_map(|flag| word.strip_prefix(flag)) {
                Some("") => words.next(),
                joined => joined,
            };
            folders.extend(name.map(|name| tidy(&program.folder_of(step).join(name))));
        }
    }
    folders.retain(|folder| folder.starts_with(project) && folder.is_dir());
    folders
}

/// The files in `project` that the sources among `files` include, directly or not.
pub fn included_by(files: &[PathBuf], searched: &[PathBuf], project: &Path) -> Vec<PathBuf> {
    let is_source = |file: &&PathBuf| {
        let extension = file.extension().unwrap_or_default();
        SOURCE_EXTENSIONS.iter().any(|known| extension == *known)
    };
    let mut waiting: Vec<PathBuf> = files.iter().filter(is_source).cloned().collect();
    // Links can give one file endless names.
    let mut read = HashSet::new();
    let mut found = Vec::new();
    while let Some(file) = waiting.pop() {
        let is_new = file.canonicalize().is_ok_and(|real| read.insert(real));
        let Some(Ok(text)) = is_new.then(|| fs::read(&file)) else {
            continue;
        };
        for name in String::from_utf8_lossy(&text).lines().filter_map(included) {
            let folders = searched.iter().map(PathBuf::as_path).chain(file.parent());
            let paths = folders.map(|folder| tidy(&folder.join(name)));
            for header in paths.filter(|path| path.starts_with(project) && path.is_file()) {
                waiting.push(header.clone());
                found.push(header);
            }
        }
    }
    found
}

/// The name in an `#include` line.
fn included(line: &str) -> Option<&str> {
    let directive = line.trim_start().strip_prefix('#')?.trim_start();
    let mut parts = directive.strip_prefix("include")?.split(['"', '<', '>']);
    parts.nth(1)
}
