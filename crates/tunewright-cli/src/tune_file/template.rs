//! Text with placeholders: `{NAME}`, `{dir}`, and in `[check]` those for what it compares.

use std::ffi::OsString;
use std::path::Path;

use tunewright_core::Config;

use super::mistake::{Mistake, nearest};

/// The placeholder for a candidate's own folder.
pub const DIR: &str = "dir";

const LITERAL_BRACES: &str = "for literal braces, write {{ and }}";

/// A path that only the command of `[check]` may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compared {
    CandidateFile,
    BaselineFile,
    BaselineDir,
}

impl Compared {
    pub const ALL: [Self; 3] = [Self::CandidateFile, Self::BaselineFile, Self::BaselineDir];

    /// No parameter's name has a dot.
    pub fn name(self) -> &'static str {
        match self {
            Self::CandidateFile => "candidate.file",
            Self::BaselineFile => "baseline.file",
            Self::BaselineDir => "baseline.dir",
        }
    }
}

/// Says where each of them is.
pub type Locate<'a> = &'a dyn Fn(Compared) -> &'a Path;

#[derive(Debug)]
pub struct Template {
    text: String,
    parts: Vec<Part>,
}

#[derive(Debug, PartialEq, Eq)]
enum Part {
    Literal(String),
    Parameter(String),
    Dir,
    Compared(Compared),
}

impl Template {
    /// `text` may use `{dir}` and the placeholders in `names`. A mistake's span is within `text`.
    pub(super) fn parse(text: &str, names: &[&str]) -> Result<Self, Mistake> {
        let mut parts = Vec::new();
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            let (part, length) = match rest.find(['{', '}']).unwrap_or(rest.len()) {
                0 if rest.starts_with("{{") || rest.starts_with("}}") => {
                    (Part::Literal(rest[..1].to_owned()), 2)
                }
                0 => placeholder(rest, at, names)?,
                length => (Part::Literal(rest[..length].to_owned()), length),
            };
            parts.push(part);
            at += length;
        }
        let text = text.to_owned();
        Ok(Self { text, parts })
    }

    /// As it was written.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn expand(&self, config: &Config, dir: &Path) -> OsString {
        self.expand_with(config, dir, None)
    }

    /// Without `locate`, what is compared keeps its placeholder.
    pub fn expand_with(&self, config: &Config, dir: &Path, locate: Option<Locate>) -> OsString {
        let mut expanded = OsString::new();
        for part in &self.parts {
            match part {
                Part::Literal(text) => expanded.push(text),
                Part::Parameter(name) => {
                    expanded.push(
                        config
                            .get(name)
                            .map(ToString::to_string)
                            .unwrap_or_default(),
                    );
                }
                Part::Dir => expanded.push(dir),
                Part::Compared(compared) => match locate {
                    Some(locate) => expanded.push(locate(*compared)),
                    None => expanded.push(format!("{{{}}}", compared.name())),
                },
            }
        }
        expanded
    }

    pub fn uses(&self, parameter: &str) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Parameter(name) if name == parameter))
    }

    pub fn uses_dir(&self) -> bool {
        self.parts.contains(&Part::Dir)
    }

    pub fn names(&self, compared: Compared) -> bool {
        self.parts.contains(&Part::Compared(compared))
    }

    pub fn is_literal(&self) -> bool {
        self.parts
            .iter()
            .all(|part| matches!(part, Part::Literal(_)))
    }
}

/// The placeholder that `rest` starts with, and its length.
fn placeholder(rest: &str, at: usize, names: &[&str]) -> Result<(Part, usize), Mistake> {
    let Some((name, _)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) else {
        return Err(Mistake::new(
            at..at + 1,
            "this brace has no partner",
            LITERAL_BRACES,
        ));
    };
    let length = name.len() + "{}".len();
    if name == DIR {
        return Ok((Part::Dir, length));
    }
    if names.contains(&name) {
        let compared = Compared::ALL.into_iter().find(|path| path.name() == name);
        let part = compared.map_or_else(|| Part::Parameter(name.to_owned()), Part::Compared);
        return Ok((part, length));
    }
    let known = [names, &[DIR]].concat();
    let cure = match nearest(name, &known) {
        Some(meant) => format!("did you mean `{{{meant}}}`?"),
        None => format!("use one of {{{}}}; {LITERAL_BRACES}", known.join("}, {")),
    };
    Err(Mistake::new(
        at..at + length,
        format!("`{{{name}}}` is not a placeholder"),
        cure,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubled_braces_are_literal_and_values_are_not_expanded_again() {
        let template = Template::parse("{dir}/é{{{A}}}{{A}}", &["A"]).unwrap();
        let config = Config::from_iter([("A".to_owned(), "{dir}".into())]);
        assert_eq!(template.expand(&config, Path::new("/d")), "/d/é{{dir}}{A}");
    }

    #[test]
    fn a_mistake_marks_the_bytes_at_fault() {
        let span = |text| Template::parse(text, &["A"]).unwrap_err().span;
        assert_eq!(span("é{B}"), 2..5);
        assert_eq!(span("{A}}"), 3..4);
        assert_eq!(span("x{A"), 1..2);
    }
}
