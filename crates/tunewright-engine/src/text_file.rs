//! Reads text as editors and shells save it: with or without a byte order mark, UTF-8 or UTF-16.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Far above any tune file or metric file, and still quick to refuse.
const MAX_MIB: usize = 16;

/// The text of a file of moderate size.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_MIB)
}

/// The text of a file of at most `largest_mib`.
pub fn read_up_to(path: &Path, largest_mib: usize) -> io::Result<String> {
    let largest = largest_mib << 20;
    let mut bytes = Vec::new();
    File::open(path)?
        .take(largest as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > largest {
        return Err(io::Error::other(format!(
            "it is larger than {largest_mib} MiB"
        )));
    }
    decode(&bytes).map_err(io::Error::other)
}

/// The text in `bytes`, with LF for CRLF, so that not even a string of several lines differs.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, ..] => {
            return Err("it is UTF-32, or no text; save the file as UTF-8".to_owned());
        }
        // With no mark, the zero beside an ASCII character shows the order.
        [0xFF, 0xFE, ..] | [1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => utf8(bytes)?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn utf8(bytes: &[u8]) -> Result<String, String> {
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let before = &bytes[..error.valid_up_to()];
        let line = before.split(|byte| *byte == b'\n').count();
        format!("line {line} is not UTF-8; save the file as UTF-8")
    });
    text.map(str::to_owned)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    let text = String::from_utf16(&units).ok().filter(|_| rest.is_empty());
    text.ok_or_else(|| "it is damaged UTF-16; save the file as UTF-8".to_owned())
}
