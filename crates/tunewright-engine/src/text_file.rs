//! Reads text as editors and shells save it: UTF-8, or what a byte order mark says.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

/// Far above any tune file or metric file, and still quick to refuse.
const MAX_MIB: usize = 16;

/// The text of a file of moderate size.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_MIB)
}

/// The text of a file of at most `max_mib`. One that is not text is refused, with the line.
pub fn read_up_to(path: &Path, max_mib: usize) -> io::Result<String> {
    let (limit, mut bytes) = (max_mib << 20, Vec::new());
    if File::open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?
        > limit
    {
        return Err(io::Error::other(format!("it is larger than {max_mib} MiB")));
    }
    let (text, is_damaged) = decode(&bytes);
    match text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text),
        Some(at) => Err(io::Error::other(format!(
            "line {} is not UTF-8 text; save the file as UTF-8",
            text[..at].matches('\n').count() + 1
        ))),
    }
}

/// The text in `bytes`, and whether some had to be replaced. It has LF for CRLF, so that not even
/// a string of several lines differs.
pub fn decode(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (text.replace("\r\n", "\n"), is_damaged)
}
