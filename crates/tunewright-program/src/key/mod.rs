//! What a program's winner depends on. Comments and `[search]` do not count.
//!
//! As in ccache's direct mode, what the commands name finds the records that may apply, and each
//! of those lists what its commands were seen to use.

mod accesses;
mod current;
mod execution;
pub(super) mod headers;
mod listings;
mod named;
mod outputs;
mod places;
mod tracker;
mod variables;

use std::path::Path;
use std::{fs, io};

pub use named::{Named, tidy};
pub use places::Places;
use serde_json::{Value, json};
pub use tracker::Tracker;
use tunewright_core::numerics::Numerics;
use tunewright_engine::host::cpu_identity;
use tunewright_engine::store::{Fields, Key, digest, digest_file};

use crate::compare::Format;
use crate::program::{Check, Program, ProgramError};
use crate::source::{MetricSource, Reading};
use crate::{CommandStep, Template};

/// The part of the key that needs no file to be read.
pub fn settings(file: &Program) -> Key {
    // What a program does not use adds nothing, so that its stored winners stay valid.
    let mut extras = Fields::new();
    let mut add = |name: &str, value: Value| extras.insert(name.to_owned(), value.to_string());
    if let Some(prepare) = file.prepare_step() {
        add("prepare", step(prepare));
    }
    if let Some(estimate) = &file.estimate {
        add("estimate", metric(&estimate.source));
    }
    if !file.product.is_empty() {
        add("product", texts(&file.product));
    }
    let placeholders = file.placeholders.iter().map(|it| {
        json!([
            it.name,
            it.form,
            it.when.as_ref().map(|when| when.constraint.text())
        ])
    });
    let limits = file.limits.iter();
    let limits = limits.map(|it| json!([metric(&it.source), it.at_least, it.at_most]));
    let ignored = file.check.iter().flat_map(|check| &check.ignore_lines);
    for (name, list) in [
        ("placeholders", Value::from_iter(placeholders)),
        ("limits", limits.collect()),
        ("workloads", json!(file.workloads)),
        ("ignore_lines", ignored.map(|it| it.as_str()).collect()),
    ] {
        if list != json!([]) {
            add(name, list);
        }
    }
    let settings = json!([
        file.build.as_ref().map(step),
        file.run.as_ref().map(step),
        file.metric.as_ref().map(metric),
        file.check.as_ref().map(|check| json!([
            check.file.as_ref().map(Template::text),
            check.command.as_ref().map(step)
        ])),
    ]);
    Key {
        name: file.name.clone(),
        source: digest(
            [&settings.to_string()]
                .into_iter()
                .chain(extras.iter().flat_map(<[_; 2]>::from)),
        ),
        numerics: file
            .active_check()
            .map_or(Numerics::Unchecked.to_string(), numerics),
        ..Key::default()
    }
}

fn texts(templates: &[Template]) -> Value {
    templates.iter().map(Template::text).collect()
}

fn step(step: &CommandStep) -> Value {
    let all = |commands: &[Vec<Template>]| Value::from_iter(commands.iter().map(|it| texts(it)));
    let (sequence, edits) = (&step.sequence, &step.edits);
    let words = match &sequence.timed[..] {
        [only] => texts(only),
        several => all(several),
    };
    let mut parts = vec![words, step.timeout.as_secs_f64().into()];
    if !edits.is_empty() || step.folder.is_some() {
        let replace = edits.replace.iter();
        let replace = Value::from_iter(replace.map(|(old, new)| json!([old, texts(new)])));
        let folder = step.folder.as_ref().map(|folder| folder.to_string_lossy());
        parts.extend([
            json!(folder),
            json!(edits.remove),
            replace,
            texts(&edits.force),
        ]);
    }
    let env = step.env.iter().map(|(name, it)| json!([name, it.text()]));
    let settings = [
        ("env", Value::from_iter(env)),
        ("cwd", texts(step.cwd.as_slice())),
        ("stdin", texts(step.stdin.as_slice())),
        ("before", all(&sequence.before)),
        ("after", all(&sequence.after)),
    ];
    let given = settings.into_iter().filter(|(_, it)| *it != json!([]));
    parts.extend(given.map(|setting| json!(setting)));
    parts.into()
}

fn metric(metric: &MetricSource) -> Value {
    let files = match &metric.files[..] {
        [only] => only.text().into(),
        files => texts(files),
    };
    let reading = match &metric.reading {
        Reading::Whole => Value::Null,
        Reading::Key(key) => json!(key),
        Reading::Pattern(pattern) => json!({"pattern": pattern}),
        Reading::Size(path) => json!({"size_of": path.text()}),
        Reading::Usage(resource) => json!({"measure": resource.name()}),
    };
    json!([files, reading, metric.exact, metric.maximize])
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

/// The whole key, but for the candidate set and the dependencies. `outputs` are those that earlier searches have found.
pub fn complete(file: &Program, outputs: &Fields) -> Result<Key, ProgramError> {
    let mut key = Key {
        device: cpu_identity(),
        project: file.project(),
        ..settings(file)
    };
    let Named {
        programs,
        mut files,
    } = Named::by_any(file, file.commands());
    for name in programs {
        let contents = current::on_path(&file.folder, &name).and_then(|it| digest_file(&it).ok());
        key.versions.insert(name, contents.unwrap_or_default());
    }
    files.extend(headers::of_any_candidate(file, outputs));
    for name in files {
        let read = || current::digest_plain_file(&file.folder.join(&name)).unwrap_or_default();
        let contents = outputs.get(&name).cloned().unwrap_or_else(read);
        if !contents.is_empty() {
            key.input.insert(name, contents);
        }
    }
    for input in &file.inputs {
        let contents = digest_tree(&file.folder.join(input)).map_err(|error| {
            ProgramError::Input(format!("cannot read the input `{input}`: {error}"))
        })?;
        key.input.insert(input.clone(), contents);
    }
    Ok(key)
}

/// The first file that the two keys disagree on.
pub fn changed_file<'k>(before: &'k Key, after: &'k Key) -> Option<&'k String> {
    let mut names = before.input.keys().chain(after.input.keys());
    names.find(|name| before.input.get(*name) != after.input.get(*name))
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

impl Program {
    /// Whether `key` is that of a search of this program, as it is now or as it once was.
    pub fn owner_of(&self) -> impl Fn(&Key) -> bool + use<> {
        let (project, own) = (self.project(), settings(self));
        move |key| {
            // An import does not say which project it is from, but its commands give a hint.
            let is_alike = key.project.is_empty() && key.source == own.source;
            key.name == own.name && (key.project == project || is_alike)
        }
    }
}
