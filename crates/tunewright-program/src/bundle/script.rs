//! A bundle's `replay.sh`.

use std::path::Path;

use tunewright_core::Config;
use tunewright_engine::secrets::Secrets;

use super::copies::Copies;
use crate::key::tidy;
use crate::program::Program;
use crate::step::quoted;
use crate::{CommandStep, Substitutions, protocol};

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
        let folder = in_bundle(copies, program.folder_of(step));
        lines.extend([String::new(), format!("cd {}", for_shell(&folder))]);
        let mut line = command(program, step, config, copies, &mut hide);
        if number == 0 && program.space.grows() {
            lines.push(r#": > "$here/trace.jsonl""#.to_owned());
            line =
                format!("{design}=\"$here/{DESIGN}\" {TRACE}=\"$here/trace.jsonl\" \\\n    {line}");
        }
        lines.push(line);
    }
    let demand = |(name, _): &(&str, &str)| format!(": \"${{{name}:?set it to the secret}}\"\n");
    let demands: String = needed.iter().map(demand).collect();
    (format!("{START}{demands}{}\n", lines.join("\n")), needed)
}

fn command(
    program: &Program,
    step: &CommandStep,
    config: &Config,
    copies: &Copies,
    hide: &mut dyn FnMut(String) -> String,
) -> String {
    let (dir, prepared) = (
        format!("{MARK}dir{MARK}"),
        format!("{MARK}here{MARK}/{PREPARED}"),
    );
    let substitutions = Substitutions {
        prepared: Path::new(&prepared),
        ..Substitutions::shown(config, &dir)
    };
    let mut words = step.words(substitutions);
    // A program that was not copied is found where it is.
    if let Some(first) = words
        .first_mut()
        .filter(|first| first.as_encoded_bytes().starts_with(b"../"))
    {
        *first = tidy(&program.folder_of(step).join(&*first)).into();
    }
    let words = words
        .iter()
        .map(|word| for_shell(&hide(relocated(&word.to_string_lossy(), copies))));
    words.collect::<Vec<_>>().join(" ")
}

fn in_bundle(copies: &Copies, path: &Path) -> String {
    format!("{MARK}here{MARK}/{}", copies.place_of(path).display())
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
