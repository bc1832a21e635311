//! Checks the numbers of an output as they stream by, each with the noise that the baseline has there.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use tunewright_core::check::{NEIGHBOURS, Number, NumberRule};
use tunewright_core::numerics::{Comparison, Element, Tolerances};

pub struct Tally<'a> {
    rule: NumberRule,
    /// The numbers that wait for their neighbours, and the line or index of each.
    numbers: Vec<Number>,
    places: Vec<u64>,
    noise: NoiseReader,
    /// The next version of the noise file, and where it goes.
    learned: Option<(BufWriter<NamedTempFile>, &'a Path)>,
    totals: ErrorTotals,
}

pub struct ErrorTotals {
    pub count: u64,
    pub found: Comparison,
    /// With its line or index.
    pub first_rejected: Option<(u64, Number)>,
}

impl<'a> Tally<'a> {
    pub fn new(element: Element, allowance: Allowance<'a>) -> io::Result<Self> {
        let draft = |path: &'a Path| {
            let file = NamedTempFile::new_in(path.parent().unwrap_or(path));
            file.map(|file| (BufWriter::new(file), path))
        };
        let learned = allowance.noise_file.filter(|_| allowance.is_baseline);
        Ok(Self {
            rule: NumberRule {
                element,
                tolerances: allowance.tolerances,
            },
            numbers: Vec::new(),
            places: Vec::new(),
            noise: NoiseReader::open(allowance.noise_file)?,
            learned: learned.map(draft).transpose()?,
            totals: ErrorTotals {
                count: 0,
                found: Comparison::EMPTY,
                first_rejected: None,
            },
        })
    }

    /// Takes the next number, which `differs` if it has other bits than the baseline's.
    pub fn add(&mut self, place: u64, mut number: Number, differs: bool) -> io::Result<()> {
        let ErrorTotals { count, found, .. } = &mut self.totals;
        number.noise = self.noise.at(*count)?;
        let error = if differs { number.error() } else { 0.0 };
        if differs {
            found.differing += 1;
            found.first = found.first.min(place);
            found.largest = found.largest.max(error);
        }
        if let Some((file, _)) = &mut self.learned
            && error.max(number.noise) > 0.0
        {
            file.write_all(&count.to_le_bytes())?;
            file.write_all(&error.max(number.noise).to_le_bytes())?;
        }
        *count += 1;
        self.numbers.push(number);
        self.places.push(place);
        // Half stay, so that the last numbers have neighbours too.
        if self.numbers.len() == 2 * NEIGHBOURS {
            self.settle(NEIGHBOURS);
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<ErrorTotals> {
        self.settle(self.numbers.len());
        if let Some((file, path)) = self.learned {
            file.into_inner()?.persist(path)?;
        }
        Ok(self.totals)
    }

    fn settle(&mut self, count: usize) {
        for index in self.rule.rejected(&self.numbers[..count]) {
            self.totals.found.beyond += 1;
            let rejected = (self.places[index], self.numbers[index]);
            self.totals.first_rejected.get_or_insert(rejected);
        }
        self.numbers.drain(..count);
        self.places.drain(..count);
    }
}

/// The noise file has an index and a size for each number that has changed, in their order.
struct NoiseReader {
    file: Option<BufReader<File>>,
    next: Option<(u64, f64)>,
}

impl NoiseReader {
    fn open(path: Option<&Path>) -> io::Result<Self> {
        let file = path.filter(|path| path.exists()).map(File::open);
        let mut file = file.transpose()?.map(BufReader::new);
        let next = Self::read(&mut file)?;
        Ok(Self { file, next })
    }

    fn at(&mut self, index: u64) -> io::Result<f64> {
        match self.next {
            Some((next, noise)) if next == index => {
                self.next = Self::read(&mut self.file)?;
                Ok(noise)
            }
            _ => Ok(0.0),
        }
    }

    fn read(file: &mut Option<BufReader<File>>) -> io::Result<Option<(u64, f64)>> {
        let Some(file) = file else { return Ok(None) };
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (mut index, mut size) = ([0; 8], [0; 8]);
        file.read_exact(&mut index)?;
        file.read_exact(&mut size)?;
        Ok(Some((u64::from_le_bytes(index), f64::from_le_bytes(size))))
    }
}

/// What numbers may be off by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance<'a> {
    pub tolerances: Tolerances,
    /// Keeps how far each number of the baseline has changed between runs. It need not exist.
    pub noise_file: Option<&'a Path>,
    /// The output is the baseline's too, so its differences go into `noise_file`.
    pub is_baseline: bool,
}

#[derive(Debug, PartialEq)]
pub struct OutputDifference {
    /// Follows "differs from the baseline's".
    pub how: String,
    /// The largest error. Infinite if no tolerance could cover the difference.
    pub size: f64,
    pub is_allowed: bool,
}

impl OutputDifference {
    pub fn of_kind(how: impl Into<String>) -> Self {
        Self {
            how: how.into(),
            size: f64::INFINITY,
            is_allowed: false,
        }
    }
}
