//! The programs and files that a tune file's commands name.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use tunewright_core::Config;

use crate::tune_file::{Template, TuneFile};

/// A word with more spellings than this is a list of settings, not the name of a file.
const MOST_SPELLINGS: usize = 4096;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Named {
    /// A program that is looked up in `PATH`.
    OnPath(String),
    /// A program's path, or an argument that may be a file in the tune file's folder.
    File(String),
}

pub fn by_any_candidate(file: &TuneFile) -> BTreeSet<Named> {
    named(file, |word| {
        let mut configs = vec![Config::new()];
        for parameter in file.parameters.iter().filter(|p| word.uses(&p.name)) {
            let extended = configs.iter().flat_map(|config| {
                parameter.values.iter().map(|value| {
                    let mut config = config.clone();
                    config.insert(parameter.name.clone(), value.clone());
                    config
                })
            });
            configs = extended.take(MOST_SPELLINGS).collect();
        }
        configs.iter().map(|config| spell(word, config)).collect()
    })
}

pub fn by_candidate(file: &TuneFile, config: &Config) -> BTreeSet<Named> {
    named(file, |word| vec![spell(word, config)])
}

fn spell(word: &Template, config: &Config) -> String {
    word.expand(config, Path::new(""))
        .to_string_lossy()
        .into_owned()
}

fn named(file: &TuneFile, spellings: impl Fn(&Template) -> Vec<String>) -> BTreeSet<Named> {
    let shared = |word: &Template| {
        if word.uses_dir() {
            Vec::new()
        } else {
            spellings(word)
        }
    };
    let checked = file.check.iter().flat_map(|check| &check.file);
    let results = file.results().chain(checked).flat_map(shared);
    let results: BTreeSet<_> = results.map(|result| file.folder.join(result)).collect();
    let may_be_input = |name: &&str| {
        let path = file.folder.join(name);
        let is_inside = path
            .strip_prefix(&file.folder)
            .is_ok_and(|inner| inner.components().all(|part| part != Component::ParentDir));
        is_inside && !results.contains(&path)
    };

    let mut named = BTreeSet::new();
    for (program, arguments) in file
        .commands()
        .filter_map(|step| step.command.split_first())
    {
        for name in shared(program) {
            named.insert(if name.contains('/') {
                Named::File(name)
            } else {
                Named::OnPath(name)
            });
        }
        for argument in arguments.iter().flat_map(shared) {
            let value = argument.split_once('=').map(|(_, value)| value);
            let names = value.into_iter().chain([&*argument]).filter(may_be_input);
            named.extend(names.map(|name| Named::File(name.to_owned())));
        }
    }
    named
}
