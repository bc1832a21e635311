//! How one output file differs from another, by the kind of data in them.

mod array;
pub(super) mod bytes;
mod npy;
mod tally;
mod text;
mod tokens;

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

use array::ArrayFile;
pub use tally::{Allowance, OutputDifference};
use tunewright_core::numerics::Element;

/// What a checked file holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Nothing is known of it, so it must be equal.
    Bytes,
    /// Little-endian numbers, one after another.
    Binary(Element),
    Npy,
    /// Words and numbers. The type is that of the decimals, before they were printed.
    Text(Element),
}

/// Why a format and a type do not go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("bytes have no type")]
    TypedBytes,
    #[error("a .npy file says its own type")]
    TypedNpy,
    #[error("in text, `dtype` is the type of the decimals")]
    IntegerText,
    #[error("binary numbers need a type")]
    UntypedBinary,
}

fn is_binary(path: &Path) -> io::Result<bool> {
    const LOOKED_AT: u64 = 64 << 10;
    let mut start = Vec::new();
    File::open(path)?.take(LOOKED_AT).read_to_end(&mut start)?;
    Ok(start.contains(&0))
}

impl Format {
    pub const NAMES: [&str; 4] = ["bytes", "binary", "npy", "text"];

    /// The name of the format that a file called `file` has by default.
    pub fn implied_by(file: &str, dtype: Option<Element>) -> &'static str {
        let extension = Path::new(file).extension().unwrap_or_default();
        match &*extension.to_string_lossy().to_lowercase() {
            "npy" => "npy",
            "txt" | "csv" | "tsv" | "json" => "text",
            _ if dtype.is_some() => "binary",
            _ => "bytes",
        }
    }

    /// The format with one of [`Format::NAMES`].
    pub fn new(name: &str, dtype: Option<Element>) -> Result<Self, FormatError> {
        match (name, dtype) {
            ("bytes", None) => Ok(Self::Bytes),
            ("bytes", _) => Err(FormatError::TypedBytes),
            ("npy", None) => Ok(Self::Npy),
            ("npy", _) => Err(FormatError::TypedNpy),
            // Text seldom shows more digits than float32 has.
            ("text", _) => (dtype.or(Element::named("float32")))
                .filter(|element| element.float.is_some())
                .map(Self::Text)
                .ok_or(FormatError::IntegerText),
            _ => dtype.map(Self::Binary).ok_or(FormatError::UntypedBinary),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Binary(_) => "binary",
            Self::Npy => "npy",
            Self::Text(_) => "text",
        }
    }

    /// What keeps the file from having this format, in words that follow its name.
    pub fn flaw(self, path: &Path) -> io::Result<Option<String>> {
        Ok(self.array(path)?.and_then(Result::err))
    }

    /// `None` unless this is a format of arrays.
    fn array(self, path: &Path) -> io::Result<Option<Result<ArrayFile<'_>, String>>> {
        match self {
            Self::Binary(element) => ArrayFile::whole(path, element).map(Some),
            Self::Npy => npy::open(path).map(Some),
            Self::Bytes | Self::Text(_) => Ok(None),
        }
    }

    /// `None` if the files hold the same bits.
    pub fn difference(
        self,
        actual: &Path,
        expected: &Path,
        allowance: Allowance,
    ) -> io::Result<Option<OutputDifference>> {
        let Some(in_bytes) = bytes::difference(actual, expected)? else {
            return Ok(None);
        };
        // Among binary data a space is as much a value as any other byte.
        if let Self::Text(element) = self
            && !is_binary(expected)?
        {
            return text::difference(actual, expected, &element, allowance).map(Some);
        }
        let how = match (self.array(actual)?, self.array(expected)?) {
            (Some(Ok(ours)), Some(Ok(theirs))) => return ours.difference(&theirs, allowance),
            (Some(Err(flaw)), _) => format!("in that it {flaw}"),
            _ => in_bytes,
        };
        Ok(Some(OutputDifference::of_kind(how)))
    }
}
