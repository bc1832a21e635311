//! What a tune file's winner depends on. The file's place, comments and `[search]` do not count.

mod named;
mod outputs;

use std::fs;
use std::io;
use std::path::Path;

use serde_json::json;
use tunewright::host::cpu_identity;
use tunewright::store::{Fields, Key, digest, digest_file};
use tunewright_core::numerics::Numerics;

use crate::check::Format;
use crate::exit::Error;
use crate::tune_file::{Check, Step, Template, TuneFile};
use named::Named;
pub use outputs::OutputWatch;

/// The part of the key that needs no file to be read.
pub fn settings(file: &TuneFile) -> Key {
    let step = |step: &Step| {
        let words: Vec<&str> = step.command.iter().map(Template::text).collect();
        json!([words, step.timeout.as_secs_f64()])
    };
    let metric = file.metric.as_ref();
    let settings = json!([
        file.build.as_ref().map(step),
        file.run.as_ref().map(step),
        metric.map(|metric| json!([
            metric.file.text(),
            metric.key,
            metric.exact,
            metric.maximize
        ])),
        file.check.as_ref().map(|check| json!([
            check.file.as_ref().map(Template::text),
            check.command.as_ref().map(step)
        ])),
    ]);
    Key {
        name: file.name.clone(),
        source: digest([settings.to_string()]),
        numerics: file
            .active_check()
            .map_or(Numerics::Unchecked.to_string(), numerics),
        ..Key::default()
    }
}

/// Readable, since a miss quotes it.
fn numerics(check: &Check) -> String {
    let mut text = check.numerics.to_string();
    match check.format {
        Format::Bytes => {}
        Format::Binary(element) => text += &format!(" {}", element.name),
        Format::Npy => text += " npy",
        Format::Text(element) => text += &format!(" {} text", element.name),
    }
    for (name, value) in [
        ("rtol", check.tolerances.rtol),
        ("atol", check.tolerances.atol),
    ] {
        text.extend(value.map(|value| format!(" {name}={value:e}")));
    }
    text
}

/// The whole key, but for the candidate set. `outputs` are those that [`OutputWatch`] has found.
pub fn complete(file: &TuneFile, outputs: &Fields) -> Result<Key, Error> {
    let mut key = Key {
        device: cpu_identity(),
        ..settings(file)
    };
    for named in named::by_any_candidate(file) {
        match named {
            Named::OnPath(name) => {
                let path = which::which_in(&name, std::env::var_os("PATH"), &file.folder);
                let contents = path.ok().and_then(|path| digest_file(&path).ok());
                key.versions.insert(name, contents.unwrap_or_default());
            }
            Named::File(name) => {
                let read = || digest_plain_file(&file.folder.join(&name)).unwrap_or_default();
                let contents = outputs.get(&name).cloned().unwrap_or_else(read);
                if !contents.is_empty() {
                    key.input.insert(name, contents);
                }
            }
        }
    }
    for input in &file.inputs {
        let contents = digest_tree(&file.folder.join(input))
            .map_err(|error| Error::usage(&format!("cannot read the input `{input}`: {error}")))?;
        key.input.insert(input.clone(), contents);
    }
    Ok(key)
}

/// The first file that the two keys disagree on.
pub fn changed_file<'k>(before: &'k Key, after: &'k Key) -> Option<&'k String> {
    let mut names = before.input.keys().chain(after.input.keys());
    names.find(|name| before.input.get(*name) != after.input.get(*name))
}

fn digest_plain_file(path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    path.is_file().then(|| digest_file(path).ok())?
}

/// A file's contents, or the names and contents of all that a folder holds.
fn digest_tree(path: &Path) -> io::Result<String> {
    if !path.is_dir() {
        return digest_file(path);
    }
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut parts = Vec::new();
    for entry in entries {
        // Links to folders are not followed, since they may lead in a circle.
        if entry.file_type()?.is_dir() || entry.path().is_file() {
            parts.push(entry.file_name().to_string_lossy().into_owned());
            parts.push(digest_tree(&entry.path())?);
        }
    }
    Ok(digest(parts))
}
