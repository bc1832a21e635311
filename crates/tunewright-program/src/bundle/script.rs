//! A bundle's `replay.sh`.

use std::ffi::OsStr;
use std::path::Path;

use tunewright_core::Config;
use tunewright_engine::secrets::Secrets;

use super::copies::Copies;
use crate::key::tidy;
use crate::placeholder::quoted;
use crate::program::Program;
use crate::template::STDOUT;
use crate::{CommandStep, Stage, Substitutions, Template, protocol};

/// Stands on both sides of the name of a shell variable. No argument can hold it.
const MARK: char = '\0';

const START: &str = r#"#!/bin/sh
# Builds and runs one trial again, in the folder given or else in `replay` beside this script.
set -eu
here=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd)
[ $# -gt 0 ] || rm -rf "$here/replay"
mkdir -p -- "${1:-$here/replay}"
dir=$(CDPATH= cd -- "${1:-$here/replay}" && pwd)
"#;

/// Also gives the secrets that the script takes from variables, each with its name.
pub fn render<'s>(
    program: &Program,
    config: &Config,
    copies: &Copies,
    secrets: &'s Secrets,
) -> (String, Vec<(&'s str, &'s str)>) {
    use protocol::{DIR, ENUMERATE, FORK, PREPARE, TRACE};
    let (design, prepared) = (protocol::DESIGN, protocol::PREPARED);
    let mut lines = vec![
        format!("unset {design} {TRACE} {ENUMERATE} {FORK} {PREPARE} {prepared}"),
        format!("export {DIR}=\"$dir\""),
    ];
    if program.prepare.is_some() {
        lines.push(format!("export {prepared}=\"$here/{PREPARED}\""));
    }
    let mut needed = Vec::new();
    let mut hide = |mut word: String| {
        for secret @ (name, value) in secrets.all() {
            if word.contains(value) {
                word = word.replace(value, &format!("{MARK}{name}{MARK}"));
                needed.extend((!needed.contains(&secret)).then_some(secret));
            }
        }
        word
    };
    for (number, step) in program.steps().enumerate() {
        let configs = match step.stage {
            Stage::Run => program.on_each_workload(config),
            _ => vec![config.clone()],
        };
        let mut prefix = String::new();
        if number == 0 && program.space.grows() {
            lines.push(r#": > "$here/trace.jsonl""#.to_owned());
            prefix = format!("{design}=\"$here/{DESIGN}\" {TRACE}=\"$here/trace.jsonl\" \\\n    ");
        }
        for config in &configs {
            lines.push(String::new());
            lines.extend(commands(
                (program, step),
                config,
                copies,
                &prefix,
                &mut hide,
            ));
        }
    }
    let demand = |(name, _): &(&str, &str)| format!(": \"${{{name}:?set it to the secret}}\"\n");
    let demands: String = needed.iter().map(demand).collect();
    (format!("{START}{demands}{}\n", lines.join("\n")), needed)
}

fn commands(
    (program, step): (&Program, &CommandStep),
    config: &Config,
    copies: &Copies,
    prefix: &str,
    hide: &mut dyn FnMut(String) -> String,
) -> Vec<String> {
    let (dir, prepared) = (
        format!("{MARK}dir{MARK}"),
        format!("{MARK}here{MARK}/{PREPARED}"),
    );
    let project = in_bundle(copies, &program.folder);
    let substitutions = Substitutions {
        prepared: Path::new(&prepared),
        project: Path::new(&project),
        ..Substitutions::shown(config, &dir)
    };
    let placed = |path: &Path| match path.to_string_lossy() {
        text if text.starts_with(MARK) => for_shell(&text),
        _ => for_shell(&in_bundle(copies, &program.folder.join(path))),
    };
    let folder = placed(&step.cwd(substitutions).unwrap_or_default());
    let mut lines = Vec::from_iter(step.cwd.iter().map(|_| format!("mkdir -p {folder}")));
    lines.push(format!("cd {folder}"));

    let mut text = |word: &OsStr| for_shell(&hide(relocated(&word.to_string_lossy(), copies)));
    let (mut unset, mut set) = (String::new(), String::new());
    for (name, value) in step.variables(substitutions) {
        match value {
            Some(value) => set += &format!("{name}={} ", text(&value)),
            None => unset += &format!("-u {name} "),
        }
    }
    let env = if step.env.is_empty() {
        String::new()
    } else {
        format!("env {unset}{set}")
    };
    let stdin = step
        .stdin
        .iter()
        .map(|it| placed(it.expand(substitutions).as_ref()));
    let mut redirections: String = stdin.map(|path| format!(" < {path}")).collect();
    let words = step.words(substitutions);
    if program.is_last(step) && program.results().any(Template::is_stdout) {
        lines.push(format!(": > \"$dir/{STDOUT}\""));
        redirections += &format!(" >> \"$dir/{STDOUT}\"");
    }
    for (place, command) in words.commands().enumerate() {
        let mut command = command.clone();
        // A program that was not copied is found where it is.
        if let Some(first) = command
            .first_mut()
            .filter(|it| it.as_encoded_bytes().starts_with(b"../"))
        {
            *first = tidy(&program.folder_of(step).join(&*first)).into();
        }
        let line = Vec::from_iter(command.iter().map(|word| text(word))).join(" ");
        let redirections = words.untimed_key(place).map_or(&*redirections, |_| "");
        lines.push(format!("{prefix}{env}{line}{redirections}"));
    }
    lines
}

fn in_bundle(copies: &Copies, path: &Path) -> String {
    match copies.place_of(path) {
        outside if outside.is_absolute() => outside.display().to_string(),
        place => format!("{MARK}here{MARK}/{}", place.display()),
    }
}

/// `word`, leading into the bundle if it ends in the absolute path of something that was copied.
fn relocated(word: &str, copies: &Copies) -> String {
    let (flag, path) = word.split_at(word.find('/').unwrap_or(word.len()));
    let may_precede = flag.is_empty() || flag.starts_with(['-', '@']) || flag.ends_with('=');
    let is_moved = copies
        .moved
        .iter()
        .any(|moved| Path::new(path).starts_with(moved));
    if may_precede && is_moved && !flag.contains(MARK) {
        return format!("{flag}{}", in_bundle(copies, Path::new(path)));
    }
    word.to_owned()
}

fn for_shell(word: &str) -> String {
    let piece = |(place, piece): (usize, &str)| match place % 2 {
        1 => format!("\"${piece}\""),
        _ if piece.is_empty() && !word.is_empty() => String::new(),
        _ => quoted(piece),
    };
    word.split(MARK).enumerate().map(piece).collect()
}

pub(super) const PREPARED: &str = "prepared";

pub(super) const DESIGN: &str = "design.json";
