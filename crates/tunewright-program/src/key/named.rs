//! The programs and files that a program's commands name.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use tunewright_core::Config;

use crate::program::Program;
use crate::{CommandStep, Substitutions, Template};

/// A word with more spellings than this is a list of settings, not the name of a file.
const MAX_SPELLINGS: usize = 4096;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Named {
    /// A program that is looked up in `PATH`.
    OnPath(String),
    /// A program's path, or an argument that may be a source file or lie in the tune file's folder.
    File(String),
}

impl Named {
    pub(super) fn into_file(self) -> Option<String> {
        match self {
            Self::File(name) => Some(name),
            Self::OnPath(_) => None,
        }
    }
}

pub fn by_any_candidate(file: &Program) -> BTreeSet<Named> {
    named(file, file.commands(), |word| all_spellings(file, word))
}

pub fn by_candidate(file: &Program, config: &Config) -> BTreeSet<Named> {
    named(file, file.commands(), |word| vec![spell(word, config)])
}

/// The files that one of a candidate's commands may mean.
pub fn by_step(file: &Program, step: &CommandStep, config: &Config) -> Vec<String> {
    let named = named(file, [step], |word| vec![spell(word, config)]);
    named.into_iter().filter_map(Named::into_file).collect()
}

/// Those that `step` may look up in `PATH`.
pub fn programs_of(file: &Program, step: &CommandStep) -> Vec<String> {
    let named = named(file, [step], |word| all_spellings(file, word));
    let programs = named.into_iter().filter_map(|named| match named {
        Named::OnPath(name) => Some(name),
        Named::File(_) => None,
    });
    programs.collect()
}

pub(super) fn all_spellings(file: &Program, word: &Template) -> Vec<String> {
    let mut configs = vec![Config::new()];
    for parameter in file.parameters.iter().filter(|p| word.uses(&p.name)) {
        let extended = configs.iter().flat_map(|config| {
            parameter.values.iter().map(|value| {
                let mut config = config.clone();
                config.insert(parameter.name.clone(), value.clone());
                config
            })
        });
        configs = extended.take(MAX_SPELLINGS).collect();
    }
    configs.iter().map(|config| spell(word, config)).collect()
}

pub(super) fn spell(word: &Template, config: &Config) -> String {
    word.expand(Substitutions::shown(config, ""))
        .to_string_lossy()
        .into_owned()
}

fn named<'s>(
    file: &Program,
    steps: impl IntoIterator<Item = &'s CommandStep>,
    spellings: impl Fn(&Template) -> Vec<String>,
) -> BTreeSet<Named> {
    let shared = |word: &Template| {
        if word.uses_dir() || word.uses_prepared() {
            Vec::new()
        } else {
            spellings(word)
        }
    };
    let checked = file.check.iter().flat_map(|check| &check.file);
    let results = file
        .results()
        .chain(file.estimate_files())
        .chain(checked)
        .flat_map(shared);
    let results: BTreeSet<_> = results.map(|result| file.folder.join(result)).collect();
    let home = tidy(&file.folder);
    let may_be_input = |name: &String| {
        let path = file.folder.join(name);
        let is_inside = (path.strip_prefix(&file.folder))
            .or_else(|_| path.strip_prefix(&home))
            .is_ok_and(|inner| inner.components().all(|part| part != Component::ParentDir));
        (is_inside || is_source(&path)) && !results.contains(&path)
    };

    let mut named = BTreeSet::new();
    for step in steps {
        let placed = |name: &str| match &step.folder {
            Some(folder) => tidy(&folder.join(name)).to_string_lossy().into_owned(),
            None => name.to_owned(),
        };
        let mut words = step.templates();
        for name in words.next().into_iter().flat_map(shared) {
            named.insert(if name.contains('/') {
                Named::File(placed(&name))
            } else {
                Named::OnPath(name)
            });
        }
        for argument in words.flat_map(shared) {
            let value = argument.split_once('=').map(|(_, value)| value);
            let names = value.into_iter().chain([&*argument]).map(placed);
            named.extend(names.filter(may_be_input).map(Named::File));
        }
    }
    named
}

/// With each `..` worked out.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}

const SOURCE_EXTENSIONS: [&str; 12] = [
    "c", "cc", "cpp", "cxx", "cu", "cl", "hip", "S", "h", "hh", "hpp", "cuh",
];

pub(super) fn is_source(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    SOURCE_EXTENSIONS.iter().any(|known| extension == *known)
}
