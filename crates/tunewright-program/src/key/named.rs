//! The programs and files that a program's commands name.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use tunewright_core::Config;

use crate::program::Program;
use crate::{CommandStep, Substitutions, Template};

/// A word with more spellings than this is a list of settings, not the name of a file.
const MAX_SPELLINGS: usize = 4096;

#[derive(Default)]
pub struct Named {
    /// Those that are looked up in `PATH`.
    pub programs: BTreeSet<String>,
    /// The paths of programs, and arguments that may be source files or lie in the tune file's folder.
    pub files: BTreeSet<String>,
}

impl Named {
    /// What `steps` name for any candidate.
    pub fn by_any<'s>(file: &Program, steps: impl IntoIterator<Item = &'s CommandStep>) -> Self {
        named(file, steps, |word| all_spellings(file, word))
    }

    /// What `steps` name for the candidate with `config`.
    pub fn by_candidate<'s>(
        file: &Program,
        steps: impl IntoIterator<Item = &'s CommandStep>,
        config: &Config,
    ) -> Self {
        named(file, steps, |word| vec![spell(word, config)])
    }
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
) -> Named {
    let shared = |word: &Template| {
        if word.uses_dir() || word.uses_prepared() {
            Vec::new()
        } else {
            spellings(word)
        }
    };
    let checked = file.check.iter().flat_map(|check| &check.file);
    let results = file.written_files().chain(checked).flat_map(shared);
    let results: BTreeSet<_> = results.map(|result| file.folder.join(result)).collect();
    let program_folder = tidy(&file.folder);
    let may_be_input = |name: &String| {
        let path = file.folder.join(name);
        let is_inside = (path.strip_prefix(&file.folder))
            .or_else(|_| path.strip_prefix(&program_folder))
            .is_ok_and(|inner| inner.components().all(|part| part != Component::ParentDir));
        (is_inside || is_source(&path)) && !results.contains(&path)
    };

    let mut named = Named::default();
    for step in steps {
        let placed = |name: &str| match &step.folder {
            Some(folder) => tidy(&folder.join(name)).to_string_lossy().into_owned(),
            None => name.to_owned(),
        };
        let mut words = step.templates();
        for name in words.next().into_iter().flat_map(shared) {
            if name.contains('/') {
                named.files.insert(placed(&name));
            } else {
                named.programs.insert(name);
            }
        }
        for argument in words.flat_map(shared) {
            let value = argument.split_once('=').map(|(_, value)| value);
            let names = value.into_iter().chain([&*argument]).map(placed);
            named.files.extend(names.filter(may_be_input));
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

impl Program {
    /// The nearest folder that holds the program's own, and all of `paths`.
    pub(crate) fn folder_with(&self, paths: impl IntoIterator<Item = PathBuf>) -> PathBuf {
        let mut top = tidy(&self.folder);
        for path in paths {
            while !tidy(&path).starts_with(&top) && top.pop() {}
        }
        top
    }
}

const SOURCE_EXTENSIONS: [&str; 12] = [
    "c", "cc", "cpp", "cxx", "cu", "cl", "hip", "S", "h", "hh", "hpp", "cuh",
];

pub(super) fn is_source(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    SOURCE_EXTENSIONS.iter().any(|known| extension == *known)
}
