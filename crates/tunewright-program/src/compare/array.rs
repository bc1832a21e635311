//! Compares typed arrays in files, without holding them in memory.

use std::fs::File;
use std::io;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use tunewright_core::check::Number;
use tunewright_core::numerics::{Comparison, Element};

use super::tally::{Allowance, OutputDifference, Tally};

/// Numbers of one type that fill a file from `offset` on.
pub struct ArrayFile<'a> {
    pub path: &'a Path,
    pub offset: u64,
    pub count: u64,
    pub element: Element,
    pub is_big_endian: bool,
    /// What must be the same in arrays that are compared, as names and values.
    pub layout: Vec<(&'static str, String)>,
}

impl<'a> ArrayFile<'a> {
    /// A file with no header. The error follows its name.
    pub fn whole(path: &'a Path, element: Element) -> io::Result<Result<Self, String>> {
        let (length, size) = (path.metadata()?.len(), element.bytes as u64);
        if !length.is_multiple_of(size) {
            let name = element.name;
            return Ok(Err(format!(
                "has {length} bytes, which is no whole number of {name} values"
            )));
        }
        Ok(Ok(Self {
            path,
            offset: 0,
            count: length / size,
            element,
            is_big_endian: false,
            layout: Vec::new(),
        }))
    }

    pub fn difference(
        &self,
        expected: &Self,
        allowance: Allowance,
    ) -> io::Result<Option<OutputDifference>> {
        let mut facts = self.facts().zip(expected.facts());
        if let Some(((name, ours), (_, theirs))) = facts.find(|(ours, theirs)| ours != theirs) {
            let how = format!("in {name}: {ours}, not {theirs}");
            return Ok(Some(OutputDifference::of_kind(how)));
        }
        let found = self.compare(expected, allowance)?;
        let is_allowed = found.beyond == 0;
        Ok((found.differing > 0).then(|| OutputDifference {
            how: found.describe(self.count, is_allowed),
            size: found.largest,
            is_allowed,
        }))
    }

    fn facts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let length = ("length", format!("{} elements", self.count));
        self.layout.iter().cloned().chain([length])
    }

    fn compare(&self, expected: &Self, allowance: Allowance) -> io::Result<Comparison> {
        let (mut ours, mut theirs) = (self.reader()?, expected.reader()?);
        let mut tally = Tally::new(self.element, allowance)?;
        let is_integer = self.element.float.is_none();
        for index in 0..self.count {
            let (given, wanted) = (ours()?, theirs()?);
            let number = Number {
                actual: self.element.value(given),
                expected: self.element.value(wanted),
                is_integer,
                is_other_integer: is_integer && given != wanted,
                ..Number::default()
            };
            tally.add(index, number, given != wanted)?;
        }
        Ok(tally.finish()?.found)
    }

    /// Gives the bits of one element after another.
    fn reader(&self) -> io::Result<impl FnMut() -> io::Result<u64>> {
        let mut file = BufReader::new(File::open(self.path)?);
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(move || {
            let mut word = [0; size_of::<u64>()];
            let bytes = &mut word[..self.element.bytes];
            file.read_exact(bytes)?;
            if self.is_big_endian {
                bytes.reverse();
            }
            Ok(u64::from_le_bytes(word))
        })
    }
}
