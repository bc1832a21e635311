//! The text of a tune file, in which each part knows the flag that it was written for.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use crate::exit;
use crate::exit::Error;
use crate::show::printable::{harmless, steers};
use crate::tune_file::mistake::Mistake;

/// Stands where a mistake's file would.
const PLACE: &str = "command line";

/// A part of the command line, to be shown with a mistake in it.
#[derive(Clone)]
pub struct Flag(String);

impl Flag {
    pub fn new(name: &str, value: &str) -> Self {
        Self(format!("{name} {value}"))
    }

    pub fn alone(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn error(&self, problem: impl Into<String>, cure: impl Into<String>) -> Error {
        self.error_of(Mistake::new(0..self.0.len(), problem, cure))
    }

    fn error_of(&self, mistake: Mistake) -> Error {
        Error {
            code: exit::USAGE,
            text: mistake.as_error(&self.0, Path::new(PLACE)),
        }
    }
}

#[derive(Default)]
pub struct Draft {
    text: String,
    /// In the order of the text.
    origins: Vec<(Range<usize>, Flag)>,
}

impl Draft {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn plain(&mut self, text: &str) {
        self.text += text;
    }

    fn write(&mut self, flag: Flag, text: &str) {
        let start = self.text.len();
        self.text += text;
        self.origins.push((start..self.text.len(), flag));
    }

    /// A section with no lines is left out.
    pub fn section(&mut self, name: &str, lines: impl IntoIterator<Item = (Flag, String)>) {
        for (place, (flag, line)) in lines.into_iter().enumerate() {
            if place == 0 {
                self.plain(&format!("\n[{name}]\n"));
            }
            self.write(flag, &format!("{line}\n"));
        }
    }

    /// A key whose list has an item for each flag.
    pub fn items(&mut self, key: &str, items: impl Iterator<Item = (Flag, String)>) {
        self.plain(&format!("{key} = [\n"));
        items.for_each(|(flag, item)| self.write(flag, &format!("    {item},\n")));
        self.plain("]\n");
    }

    pub fn append(&mut self, other: Self) {
        let offset = self.text.len();
        let moved =
            |(span, flag): (Range<usize>, _)| (span.start + offset..span.end + offset, flag);
        self.origins.extend(other.origins.into_iter().map(moved));
        self.text += &other.text;
    }

    pub fn error(&self, mistake: Mistake) -> Error {
        let (flag, mistake) = self.trace(mistake);
        flag.error_of(mistake)
    }

    pub fn warning(&self, doubt: Mistake) -> String {
        let (flag, doubt) = self.trace(doubt);
        doubt.as_warning(&flag.0, Path::new(PLACE))
    }

    /// Moves a mistake to its flag. One in a heading goes to the first flag below that.
    fn trace(&self, mut mistake: Mistake) -> (Flag, Mistake) {
        let mut origins = self.origins.iter();
        let origin = origins.find(|(span, _)| mistake.span.start < span.end);
        let flag = origin.map_or(Flag::alone("tunewright tune"), |(_, flag)| flag.clone());
        let marked = self.text.get(mistake.span.clone()).unwrap_or_default();
        let marked = marked.trim_matches(['"', '\'']);
        mistake.span = match flag.0.match_indices(marked).exactly_one() {
            Ok((start, _)) => start..start + marked.len(),
            Err(_) => 0..flag.0.len(),
        };
        (flag, mistake)
    }
}

/// `text` in TOML, with no escapes where it can do without.
pub fn string(text: &str) -> String {
    let fits_single_quotes = !text.contains(|c| c == '\'' || steers(c));
    if text.contains(['\\', '"']) && fits_single_quotes {
        return format!("'{text}'");
    }
    harmless(&serde_json::json!(text).to_string())
}

pub fn list(words: &[String]) -> String {
    format!("[{}]", words.iter().map(|word| string(word)).join(", "))
}
