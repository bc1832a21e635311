//! Arguments that only a shell would understand. A program would ignore them, and be timed on no input.

use std::path::Path;

use itertools::Itertools;

use super::mistake::Mistake;
use super::node::TomlNode;

const OPERATORS: [&str; 16] = [
    "<", "<<", "<<<", ">", ">>", "1>", "2>", "2>>", "&>", ">&", ">&2", "2>&1", "|", "|&", "||",
    "&&",
];

/// Those that are often written with no space before the file.
const PREFIXES: [&str; 6] = ["<", ">>", ">", "1>", "2>", "&>"];

pub fn refuse(command: &TomlNode, folder: &Path) -> Result<(), Mistake> {
    let nodes = command.list()?;
    let words: Vec<&str> = nodes.iter().map(TomlNode::text).try_collect()?;
    let Some(place) = words.iter().position(|word| is_syntax(word, folder)) else {
        return Ok(());
    };
    let in_line = |word: &&str| {
        if word.contains(char::is_whitespace) {
            shlex::try_quote(word).map_or_else(|_| word.to_string(), Into::into)
        } else {
            word.to_string()
        }
    };
    let line = words.iter().map(in_line).join(" ");
    Err(nodes[place].mistake(
        format!(
            "no shell is used, so `{}` would be a plain argument",
            words[place]
        ),
        format!(
            r#"write command = ["sh", "-c", {line:?}]; to pass it as it is, quote it in there"#
        ),
    ))
}

pub fn is_syntax(word: &str, folder: &Path) -> bool {
    // `<f4`, `>=1.5` and `<a/>` are values, not redirections.
    let is_file = |name: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || "/._-{}".contains(c);
        let is_path = name.contains(['/', '.']) && name.contains(char::is_alphabetic);
        name.chars().all(is_plain) && (is_path || folder.join(name).is_file())
    };
    let mut files = PREFIXES.iter().filter_map(|start| word.strip_prefix(start));
    OPERATORS.contains(&word) || files.any(is_file)
}
