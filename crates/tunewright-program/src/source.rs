//! Where a number comes from: the metric's, an estimate's or a limit's.

use regex_lite::{Regex, RegexBuilder};
use tunewright_core::Config;
use tunewright_engine::store::{Scale, Unit};

use crate::template::{Template, WORKLOAD};

#[derive(Debug)]
pub struct MetricSource {
    /// The first of these that is written counts. None if the system measures it.
    pub files: Vec<Template>,
    pub reading: Reading,
    pub exact: bool,
    pub maximize: bool,
}

#[derive(Debug)]
pub enum Reading {
    /// The file holds nothing but the number.
    Whole,
    /// A path into JSON. It may name a workload's values, and so may a pattern.
    Key(String),
    /// The first group of its last match.
    Pattern(String),
    /// The bytes of a file or a folder.
    Size(Template),
    Usage(Resource),
}

/// What the system measures of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    WallTime,
    CpuTime,
    PeakMemory,
}

impl Resource {
    pub const ALL: [(Self, &str); 3] = [
        (Self::WallTime, "wall_time"),
        (Self::CpuTime, "cpu_time"),
        (Self::PeakMemory, "peak_memory"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// A regular expression in which `^` and `$` match at the ends of lines.
pub fn line_pattern(text: &str) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(text).multi_line(true).crlf(true).build()
}

/// `text` with the values of the workload in `config`, each as `spell` gives it.
fn on_workload(text: &str, config: &Config, spell: fn(&str) -> String) -> String {
    let values = config.iter().filter(|(name, _)| name.starts_with(WORKLOAD));
    values.fold(text.to_owned(), |text, (name, value)| {
        text.replace(&format!("{{{name}}}"), &spell(&value.to_string()))
    })
}

pub fn key_on_workload(key: &str, config: &Config) -> String {
    on_workload(key, config, str::to_owned)
}

pub fn pattern_on_workload(pattern: &str, config: &Config) -> Result<Regex, regex_lite::Error> {
    line_pattern(&on_workload(pattern, config, regex_lite::escape))
}

impl MetricSource {
    /// A noisy number that is better low.
    pub fn new(files: Vec<Template>, reading: Reading) -> Self {
        Self {
            files,
            reading,
            exact: false,
            maximize: false,
        }
    }

    /// Turns a user's value into the engine's, where lower is better, or back again.
    pub fn oriented(&self, value: f64) -> f64 {
        // Plain negation would print a zero as -0.
        if self.maximize { 0.0 - value } else { value }
    }

    pub fn resource(&self) -> Option<Resource> {
        match self.reading {
            Reading::Usage(resource) => Some(resource),
            _ => None,
        }
    }

    pub fn sized(&self) -> Option<&Template> {
        match &self.reading {
            Reading::Size(path) => Some(path),
            _ => None,
        }
    }

    /// What the user knows it by. Empty if that is only a file's name.
    pub fn name(&self) -> String {
        match &self.reading {
            Reading::Whole => String::new(),
            Reading::Key(text) | Reading::Pattern(text) => text.clone(),
            Reading::Size(path) => format!("size of {}", path.text()),
            Reading::Usage(resource) => resource.name().replace('_', " "),
        }
    }

    pub fn scale(&self) -> Scale {
        let unit = match self.reading {
            Reading::Size(_) | Reading::Usage(Resource::PeakMemory) => Some(Unit::Bytes),
            Reading::Usage(_) => Some(Unit::Seconds),
            _ => None,
        };
        Scale {
            name: self.name(),
            unit,
            maximize: self.maximize,
        }
    }
}
