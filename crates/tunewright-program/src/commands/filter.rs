//! Takes out of a checked output what differs between right answers: the numbers that are measured,
//! the candidate's folder, and the lines that the user ignores.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::{fs, io};

use memchr::memmem::Finder;
use regex_lite::Regex;

use super::json_path::Documents;
use super::printed;
use crate::program::{Check, Program};
use crate::source::Reading;

pub struct Filter<'a> {
    check: &'a Check,
    /// Those that take their numbers from the checked output.
    readings: Vec<&'a Reading>,
}

impl<'a> Filter<'a> {
    /// `None` if all of it is compared.
    pub fn of(program: &'a Program) -> Option<Self> {
        let (check, file) = (program.active_check()?, program.checked_file()?);
        let sources = program.sources().filter(|_| file.is_stdout());
        let sources = sources.filter(|it| it.files.iter().any(|file| file.is_stdout()));
        let readings = Vec::from_iter(sources.map(|it| &it.reading));
        (file.is_stdout() || !check.ignore_lines.is_empty()).then_some(Self { check, readings })
    }

    pub fn copy(&self, (from, to): (&Path, &Path), dir: &Path) -> io::Result<()> {
        to.parent().map(fs::create_dir_all).transpose()?;
        let mut source: Box<dyn BufRead> = match self.readings.is_empty() {
            true => Box::new(BufReader::new(File::open(from)?)),
            false => Box::new(io::Cursor::new(self.masked(&fs::read(from)?))),
        };
        let (mut copy, mut line) = (BufWriter::new(File::create(to)?), Vec::new());
        let dir = Finder::new(dir.as_os_str().as_encoded_bytes());
        while source.read_until(b'\n', &mut line)? > 0 {
            let is_ignored = |pattern: &Regex| {
                pattern.is_match(&String::from_utf8_lossy(
                    line.strip_suffix(b"\n").unwrap_or(&line),
                ))
            };
            if !self.check.ignore_lines.iter().any(is_ignored) {
                let mut at = 0;
                for start in dir.find_iter(&line) {
                    copy.write_all(&[&line[at..start], b"{dir}"].concat())?;
                    at = start + dir.needle().len();
                }
                copy.write_all(&line[at..])?;
            }
            line.clear();
        }
        copy.flush()
    }

    fn masked(&self, bytes: &[u8]) -> Vec<u8> {
        let mask = |text: String, reading: &&Reading| match reading {
            Reading::Pattern(pattern) => printed::masked(pattern, &text),
            Reading::Key(key) => without_key(text, key),
            _ => text,
        };
        let pieces = bytes.utf8_chunks().flat_map(|chunk| {
            let text = self.readings.iter().fold(chunk.valid().to_owned(), mask);
            [text.into_bytes(), chunk.invalid().to_vec()]
        });
        pieces.flatten().collect()
    }
}

fn without_key(mut text: String, key: &str) -> String {
    let Ok(mut documents) = Documents::in_text(&text) else {
        return text;
    };
    let found = documents.find(key).unwrap_or_default();
    for pointer in Vec::from_iter(found.into_iter().map(|it| it.pointer)) {
        documents
            .all
            .pointer_mut(&pointer)
            .map(serde_json::Value::take);
    }
    for (place, span) in documents.spans.iter().enumerate().rev() {
        text.replace_range(span.clone(), &format!("{:#}", documents.all[place]));
    }
    text
}
