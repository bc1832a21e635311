//! Removes, replaces and forces the flags of a compiler's command, so that none is passed twice.

use std::ffi::OsString;

use super::{Substitutions, Template};
use crate::template::expand_all;

/// Flags of GCC, Clang and their kin whose value may be the next argument.
const VALUED: [&str; 26] = [
    "-o",
    "-x",
    "-D",
    "-U",
    "-I",
    "-L",
    "-l",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "--sysroot",
    "-target",
    "-arch",
    "--param",
    "-mllvm",
    "-Xclang",
    "-Xlinker",
    "-Xassembler",
    "-Xpreprocessor",
];

/// These pass a setting on, and it is that setting which must not come twice.
const CARRIERS: [&str; 3] = ["--param", "-mllvm", "-Xclang"];

/// These add to a list, so only the very same flag is a repeat.
const CUMULATIVE: [&str; 18] = [
    "-I",
    "-L",
    "-l",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-Wl,",
    "-Wa,",
    "-Wp,",
    "-Xlinker",
    "-Xassembler",
    "-Xpreprocessor",
    "-Werror=",
    "-Wno-error=",
    "-fsanitize=",
    "-fno-sanitize=",
];

/// Changes to a command's arguments, made in this order.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// Patterns, in which `*` is any text.
    pub remove: Vec<String>,
    pub replace: Vec<(String, Vec<Template>)>,
    pub force: Vec<Template>,
}

/// An argument, with its value if that is the next one.
struct Flag {
    words: Vec<OsString>,
    /// The words, joined by a space.
    text: String,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.remove.is_empty() && self.replace.is_empty() && self.force.is_empty()
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let replacements = self.replace.iter().flat_map(|(_, words)| words);
        replacements.chain(&self.force)
    }

    /// Whether `pattern` matches an argument of `command`.
    pub fn finds(&self, pattern: &str, command: &[Template], substitutions: Substitutions) -> bool {
        let arguments = expand_all(command, substitutions).into_iter().skip(1);
        let flags = split(arguments, &self.valued(substitutions));
        flags.iter().any(|flag| flag.matches(pattern))
    }

    pub(super) fn apply(
        &self,
        mut words: Vec<OsString>,
        substitutions: Substitutions,
    ) -> Vec<OsString> {
        if self.is_empty() || words.is_empty() {
            return words;
        }
        let valued = self.valued(substitutions);
        let new = |templates| split(expand_all(templates, substitutions), &valued);
        let mut flags = split(words.split_off(1), &valued);
        flags.retain(|flag| !self.remove.iter().any(|pattern| flag.matches(pattern)));
        // Each with whether an edit put it there.
        let mut added: Vec<(Flag, bool)> = Vec::new();
        for flag in flags {
            match self
                .replace
                .iter()
                .find(|(pattern, _)| flag.matches(pattern))
            {
                Some((_, words)) => new(words)
                    .into_iter()
                    .for_each(|new| insist(&mut added, new)),
                None if added
                    .iter()
                    .any(|(other, is_new)| *is_new && other.sets() == flag.sets()) => {}
                None => added.push((flag, false)),
            }
        }
        new(&self.force)
            .into_iter()
            .for_each(|new| insist(&mut added, new));
        words.extend(added.into_iter().flat_map(|(flag, _)| flag.words));
        words
    }

    /// The flags that the edits themselves show to have a value: `--level 3`, or `-j *`.
    fn valued(&self, substitutions: Substitutions) -> Vec<String> {
        let patterns = self
            .remove
            .iter()
            .chain(self.replace.iter().map(|(pattern, _)| pattern));
        let spaced = patterns.filter_map(|pattern| Some(pattern.split_once(' ')?.0.to_owned()));
        let lists = self
            .replace
            .iter()
            .map(|(_, words)| words)
            .chain([&self.force]);
        let long = lists.flat_map(|words| words.windows(2)).filter_map(|pair| {
            let flag = pair[0].expand(substitutions).into_string().ok()?;
            let has_value = flag.starts_with("--") && !flag.contains('=');
            let value = pair[1].expand(substitutions);
            (has_value && *value.as_encoded_bytes().first()? != b'-').then_some(flag)
        });
        spaced.chain(long).collect()
    }
}

/// Puts `new` in the place of the first flag that sets the same thing, and drops the others.
fn insist(flags: &mut Vec<(Flag, bool)>, new: Flag) {
    let sets = new.sets();
    let is_candidate = |(flag, _): &(Flag, bool)| flag.sets() == sets;
    let place = flags
        .iter()
        .position(|entry| is_candidate(entry) || entry.0.text == "--");
    flags.retain(|entry| !is_candidate(entry));
    flags.insert(place.unwrap_or(flags.len()), (new, true));
}

fn split(words: impl IntoIterator<Item = OsString>, valued: &[String]) -> Vec<Flag> {
    let (mut words, mut flags) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let mut text = word.to_string_lossy().into_owned();
        let has_value = VALUED.contains(&&*text) || valued.contains(&text);
        let value = has_value.then(|| words.next()).flatten();
        text.extend(value.iter().map(|value| format!(" {}", value.display())));
        let words = [word].into_iter().chain(value).collect();
        flags.push(Flag { words, text });
    }
    flags
}

impl Flag {
    /// A name that it shares with every flag that it would repeat or contradict.
    fn sets(&self) -> String {
        let text = &*self.text;
        let name = |text: &str| {
            text.split(['=', ' ', '('])
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let after = |start: &str| {
            text.strip_prefix(start)
                .map(|rest| rest.trim_start_matches([' ', '=']))
        };
        if !text.starts_with('-') {
            return text.to_owned();
        }
        if let Some(carried) = CARRIERS
            .iter()
            .find_map(|carrier| Some((carrier, after(carrier)?)))
        {
            return format!("{} {}", carried.0, name(carried.1));
        }
        if CUMULATIVE.iter().any(|start| text.starts_with(start)) {
            return self.joined();
        }
        if let Some(definition) = after("-D").or(after("-U")) {
            return format!("-D{}", name(definition));
        }
        let is_level = matches!(text, "-g" | "-g0" | "-g1" | "-g2" | "-g3");
        // Some compilers have long flags with one dash, such as `-opt-level=3`.
        let is_output = text.starts_with("-o ") || text.starts_with("-o") && !text.contains('=');
        if is_level || text.starts_with("-O") || is_output {
            return text[..2].to_owned();
        }
        match text.split_at_checked(2) {
            Some((start, rest)) => format!("{start}{}", name(rest.trim_start_matches("no-"))),
            None => text.to_owned(),
        }
    }

    /// `-I dir` as `-Idir`.
    fn joined(&self) -> String {
        self.words
            .iter()
            .map(|word| word.to_string_lossy())
            .collect()
    }

    /// A pattern with no value matches a flag with any.
    fn matches(&self, pattern: &str) -> bool {
        let with_value = self.text.replacen(' ', "=", self.words.len() - 1);
        [&self.text, &self.joined(), &with_value]
            .into_iter()
            .any(|text| {
                let value = text.strip_prefix(pattern);
                value.is_some_and(|value| value.starts_with('=')) || is_like(text, pattern)
            })
    }
}

/// In `pattern`, `*` is any text.
pub(crate) fn is_like(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return text == pattern;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(start)
        .and_then(|text| text.strip_suffix(end));
    let find = |text, part| Some(str::split_once(text, part)?.1);
    between.is_some_and(|between| middle.split('*').try_fold(between, find).is_some())
}

#[cfg(test)]
mod tests {
    use tunewright_core::Config;

    use super::*;

    fn edited(command: &str, remove: &[&str], replace: &[(&str, &str)], force: &str) -> String {
        let words = |text: &str| text.split_whitespace().map(Template::literal).collect();
        let edits = Edits {
            remove: remove.iter().map(ToString::to_string).collect(),
            replace: replace
                .iter()
                .map(|(old, new)| (old.to_string(), words(new)))
                .collect(),
            force: words(force),
        };
        let command = command.split(' ').map(OsString::from).collect();
        let edited = edits.apply(command, Substitutions::shown(&Config::new(), ""));
        edited.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_forced_flag_takes_the_place_of_all_that_set_the_same_thing() {
        for (command, force, expected) in [
            ("cc -O2 a.c -Os", "-O3", "cc -O3 a.c"),
            ("cc -D N=1 -DNN=2 -UN a.c", "-DN=4", "cc -DN=4 -DNN=2 a.c"),
            ("cc -o x=1.o -c a.c", "-o b.o -c", "cc -o b.o -c a.c"),
            (
                "cc -oa.o -march=core2",
                "-march=native -o b",
                "cc -o b -march=native",
            ),
            (
                "cc -fno-inline -g3 -gdwarf-4",
                "-finline -g0",
                "cc -finline -g0 -gdwarf-4",
            ),
            ("cc -I a -Ib", "-Ia -Ic", "cc -Ia -Ib -Ic"),
            (
                "cc -mllvm -a=1 -mllvm -b=1",
                "-mllvm -b=2",
                "cc -mllvm -a=1 -mllvm -b=2",
            ),
            (
                "ncc --level 1 --fast in --level=2",
                "--level 3 --fast",
                "ncc --level 3 --fast in",
            ),
            ("cc -c -- a.c", "-O1 -O2", "cc -c -O2 -- a.c"),
            ("cc -lm a.o -lm", "-g", "cc -lm a.o -lm -g"),
        ] {
            assert_eq!(edited(command, &[], &[], force), expected);
        }
    }

    #[test]
    fn a_removed_flag_takes_its_value_along() {
        let command = "cc -MD -MF a.d -Wall -march=x -D A=1 -DAB -j 4 -O2 a.c";
        let remove = ["-M*", "-W*l", "-march", "-DA", "-j *", "-O3"];
        assert_eq!(edited(command, &remove, &[], ""), "cc -DAB -O2 a.c");
    }

    #[test]
    fn a_replacement_stands_once_and_is_not_replaced_again() {
        let replace = [("-O2", "-O3 -g"), ("-g", "-pg")];
        assert_eq!(
            edited("cc -O2 a.c -O2 -O1", &[], &replace, ""),
            "cc -O3 -g a.c"
        );
    }
}
