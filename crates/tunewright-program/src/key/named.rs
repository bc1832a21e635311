//! The programs and files that a program's commands name.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use tunewright_core::Config;
use tunewright_core::space::Parameter;

use crate::placeholder::Form;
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
        named(file, steps, |word| spell(file, word, config))
    }
}

pub(super) fn all_spellings(file: &Program, word: &Template) -> Vec<String> {
    let is_switch = |name: &str| {
        let mut sets = file
            .placeholders
            .iter()
            .filter(|it| matches!(it.form, Form::Flags(_)));
        sets.any(|it| it.uses(name))
    };
    // An option with a condition may be passed or not.
    let decides = |name: &str| word.conditions().any(|when| when.reads(name));
    let mut configs = vec![Config::new()];
    for Parameter { name, values } in &file.parameters {
        if is_switch(name) && !decides(name) && word.uses(name) {
            // With all on, it names all that it can.
            configs
                .iter_mut()
                .for_each(|it| drop(it.insert(name.clone(), true.into())));
        } else if word.uses(name) || decides(name) {
            let extended = configs.iter().flat_map(|config| {
                values.iter().map(|value| {
                    let mut config = config.clone();
                    config.insert(name.clone(), value.clone());
                    config
                })
            });
            configs = extended.take(MAX_SPELLINGS).collect();
        }
    }
    configs
        .iter()
        .flat_map(|config| spell(file, word, config))
        .collect()
}

/// The arguments that `word` is for one candidate, on any workload.
pub(super) fn spell(file: &Program, word: &Template, config: &Config) -> Vec<String> {
    let configs = file.on_each_workload(config);
    let words = configs
        .iter()
        .flat_map(|config| word.arguments(Substitutions::shown(config, "")));
    words
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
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
        let placed = |word: &Template, name: &str| match (&step.folder, &step.cwd) {
            _ if word.uses_project() => Some(name.to_owned()),
            (Some(folder), _) => Some(tidy(&folder.join(name)).display().to_string()),
            (None, Some(cwd)) if Path::new(name).is_relative() => cwd.is_literal().then(|| {
                let path = tidy(&file.folder_of(step).join(name));
                seen_from(&program_folder, &path).display().to_string()
            }),
            _ => Some(name.to_owned()),
        };
        let commands = || step.sequence.commands().filter_map(|it| it.split_first());
        for (word, _) in commands() {
            for name in shared(word) {
                if name.contains('/') {
                    named.files.extend(placed(word, &name));
                } else {
                    named.programs.insert(name);
                }
            }
        }
        let values = step.env.iter().map(|(_, value)| value);
        let arguments = commands().flat_map(|(_, arguments)| arguments);
        for word in arguments.chain(step.edits.templates()).chain(values) {
            for argument in shared(word) {
                let value = argument.split_once('=').map(|(_, value)| value);
                let names = value.into_iter().chain([&*argument]);
                let names = names.filter_map(|name| placed(word, name));
                named.files.extend(names.filter(may_be_input));
            }
        }
        // We open it, so no observer sees that.
        named.files.extend(step.stdin.iter().flat_map(shared));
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

/// The way from `folder` to `path`, which is the same wherever the project lies.
pub(super) fn seen_from(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.iter().zip(path).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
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
