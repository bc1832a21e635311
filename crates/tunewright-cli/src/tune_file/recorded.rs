//! Commands that a build system has recorded, in `compile_commands.json` or in its log.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex_lite::Regex;
use serde::Deserialize;
use tunewright_engine::text_file;

use super::mistake::Mistake;
use super::node::TomlNode;

/// Those of the largest projects come to some hundreds.
const MAX_MIB: usize = 1024;

/// Only a shell would know what to do with these.
const OPERATORS: [&str; 6] = ["&&", "||", "|", "|&", ";", "&"];

#[derive(PartialEq)]
pub struct Recorded {
    pub words: Vec<String>,
    /// Where it ran.
    pub folder: PathBuf,
    /// The file that it compiles, if that is known and there.
    pub source: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
    output: Option<PathBuf>,
}

/// The text of the file that `node` names.
fn read(node: &TomlNode, path: &Path) -> Result<String, Mistake> {
    text_file::read_up_to(path, MAX_MIB).map_err(|error| {
        let cure = "a relative path starts at the tune file's folder";
        node.mistake(format!("cannot read {}: {error}", path.display()), cure)
    })
}

/// The command for `source`, which may also be the end of a path, or name the entry's output.
pub fn in_database(
    database: &TomlNode,
    source: &TomlNode,
    folder: &Path,
) -> Result<Recorded, Mistake> {
    let mut path = folder.join(database.text()?);
    if path.is_dir() {
        path.push("compile_commands.json");
    }
    let text = read(database, &path)?;
    let entries: Vec<Entry> = serde_json::from_str(&text).map_err(|error| {
        let cure =
            "it must be a list of objects with `directory`, `file`, and `arguments` or `command`";
        database.mistake(format!("this is no compilation database: {error}"), cure)
    })?;
    let name = Path::new(source.text()?);
    let wanted = folder.join(name).canonicalize().ok();
    let is_it = |path: PathBuf| match &wanted {
        Some(wanted) => {
            path.file_name() == name.file_name()
                && path.canonicalize().is_ok_and(|path| path == *wanted)
        }
        None => path.ends_with(name),
    };
    let (base, mut found) = (path.parent().unwrap_or(&path), Vec::new());
    for entry in entries {
        let ran_in = base.join(&entry.directory);
        let file = ran_in.join(&entry.file);
        if !is_it(file.clone())
            && !entry
                .output
                .is_some_and(|output| is_it(ran_in.join(output)))
        {
            continue;
        }
        let words = entry.arguments.or_else(|| shlex::split(&entry.command?));
        let recorded = recorded(words, ran_in)
            .map_err(|flaw| source.mistake(format!("its command {flaw}"), "write `command` out"))?;
        let source = file.is_file().then(|| file.to_string_lossy().into_owned());
        found.push(Recorded { source, ..recorded });
    }
    only(
        found,
        source,
        "name a `file` or an `output` of just one entry",
    )
}

/// The command on the line that `pattern` matches. Its first group, if it has one, is the command.
pub fn in_log(log: &TomlNode, pattern: &TomlNode, folder: &Path) -> Result<Recorded, Mistake> {
    let regex = Regex::new(pattern.text()?).map_err(|error| {
        pattern.mistake(
            format!("this is no regular expression: {error}"),
            "put \\ before a character that stands for itself",
        )
    })?;
    let text = read(log, &folder.join(log.text()?))?;
    let text = text.replace("\r\n", "\n").replace("\\\n", "");
    let (mut entered, mut found) = (Vec::new(), Vec::new());
    for line in text.lines() {
        if let Some((_, quoted)) = line.split_once(": Entering directory ") {
            entered.push(folder.join(quoted.trim_matches(['\'', '`', '‘', '’', '"'])));
        } else if line.contains(": Leaving directory ") {
            entered.pop();
        } else if let Some(captures) = regex.captures(line) {
            let command = captures
                .get(1)
                .map_or(without_counter(line), |group| group.as_str());
            let ran_in = entered.last().map_or(folder, PathBuf::as_path).to_owned();
            found.push(recorded(shlex::split(command), ran_in).map_err(|flaw| {
                let cure = "put the part of the line that is the command in (parentheses)";
                pattern.mistake(format!("the command `{command}` {flaw}"), cure)
            })?);
        }
    }
    only(
        found,
        pattern,
        "the pattern must match one command of a verbose log, such as that of `make V=1`",
    )
}

/// Ninja puts `[3/20] ` before each command.
fn without_counter(line: &str) -> &str {
    let counted = line
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] "));
    counted.map_or(line, |(_, command)| command)
}

/// The error follows the words "the command".
fn recorded(words: Option<Vec<String>>, mut folder: PathBuf) -> Result<Recorded, String> {
    let mut words = words.ok_or("is missing, or has an open quote")?;
    while let [cd, place, and, ..] = &words[..]
        && cd == "cd"
        && and == "&&"
    {
        folder.push(place);
        words.drain(..3);
    }
    if words.is_empty() || words.iter().any(|word| word.contains('\0')) {
        return Err("is empty, or holds a NUL character".to_owned());
    }
    if let Some(operator) = words.iter().find(|word| needs_shell(word)) {
        return Err(format!("needs a shell for its `{operator}`"));
    }
    if !folder.is_dir() {
        return Err(format!("ran in {}, which is not there", folder.display()));
    }
    if is_assignment(&words[0]) {
        words.insert(0, "env".to_owned());
    }
    Ok(Recorded {
        words,
        folder,
        source: None,
    })
}

/// An operator, or a redirection such as `2>log`.
fn needs_shell(word: &str) -> bool {
    let bare = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
    OPERATORS.contains(&word) || bare.starts_with(['<', '>'])
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

fn only(found: Vec<Recorded>, node: &TomlNode, cure: &str) -> Result<Recorded, Mistake> {
    found.into_iter().all_equal_value().map_err(|differing| {
        let Some((first, second)) = differing else {
            return node.mistake("no command matches this", cure);
        };
        let [first, second] = [first, second].map(|command| command.words.join(" "));
        let problem = format!("several commands match this: `{first}` and `{second}`");
        node.mistake(problem, cure)
    })
}
