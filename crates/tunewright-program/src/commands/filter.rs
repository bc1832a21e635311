//! Takes out of a checked output what differs between right answers: the numbers that are measured,
//! and the lines that the user ignores.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::{fs, io};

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
        (!readings.is_empty() || !check.ignore_lines.is_empty()).then_some(Self { check, readings })
    }

    pub fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        to.parent().map(fs::create_dir_all).transpose()?;
        let source: Box<dyn BufRead> = match self.readings.is_empty() {
            true => Box::new(BufReader::new(File::open(from)?)),
            false => Box::new(io::Cursor::new(self.masked(&fs::read(from)?))),
        };
        let mut copy = BufWriter::new(File::create(to)?);
        for line in source.split(b'\n') {
            let line = line?;
            let text = String::from_utf8_lossy(&line);
            if !self.check.ignore_lines.iter().any(|it| it.is_match(&text)) {
                copy.write_all(&line)?;
                copy.write_all(b"\n")?;
            }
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
