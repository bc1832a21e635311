//! A command on the command line, as the words of a tune file.

use std::path::Path;

use super::draft::Flag;
use crate::exit::Error;
use crate::tune_file::shell_syntax::is_syntax;

/// A line with none of these means the same without a shell, whose start would be timed too.
const SHELL_CHARACTERS: &str = "|&;<>()$`*?[~#\n";

/// What follows `--`: a program and its arguments, or one line in quotes, as hyperfine takes it.
pub fn of_command(command: &[String]) -> Result<Option<(Flag, Vec<String>)>, Error> {
    let flag = Flag::new("--", &command.join(" "));
    let words = match command {
        [] => return Ok(None),
        [line] if !Path::new(line).is_file() => of_line(line, &flag)?,
        words => words.to_vec(),
    };
    if let Some(operator) = words.iter().find(|word| is_syntax(word, Path::new("."))) {
        return Err(flag.error(
            format!("no shell is used, so `{operator}` would be a plain argument"),
            "put the whole command in one pair of quotes, and a shell runs it",
        ));
    }
    Ok(Some((flag, words)))
}

pub fn of_line(line: &str, flag: &Flag) -> Result<Vec<String>, Error> {
    let first = line.split_whitespace().next().unwrap_or_default();
    if line.contains(|c| SHELL_CHARACTERS.contains(c)) || first.contains('=') {
        return Ok(["sh", "-c", line].map(str::to_owned).into());
    }
    let unclosed = || flag.error("a quote in this command is never closed", "close it");
    shlex::split(line).ok_or_else(unclosed)
}
