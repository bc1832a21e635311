//! Compares two files byte for byte.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// Large enough that system calls do not dominate a comparison.
const CHUNK_BYTES: usize = 64 << 10;

/// How the files differ, if they do.
pub fn difference(output: &Path, reference: &Path) -> io::Result<Option<String>> {
    let (output, reference) = (File::open(output)?, File::open(reference)?);
    let (length, expected) = (output.metadata()?.len(), reference.metadata()?.len());
    if length != expected {
        return Ok(Some(format!("in length: {length} bytes, not {expected}")));
    }
    let [mut output, mut reference] =
        [output, reference].map(|file| BufReader::with_capacity(CHUNK_BYTES, file));
    let mut offset = 0;
    loop {
        let (ours, theirs) = (output.fill_buf()?, reference.fill_buf()?);
        let count = ours.len().min(theirs.len());
        if count == 0 {
            return Ok(None);
        }
        if ours[..count] != theirs[..count] {
            let same = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
            return Ok(Some(format!("at byte {}", offset + same)));
        }
        output.consume(count);
        reference.consume(count);
        offset += count;
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_first_differing_byte_is_found_in_any_chunk() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, theirs] = ["ours", "theirs"].map(|name| folder.path().join(name));
        let mut bytes = vec![7; 3 * CHUNK_BYTES];
        fs::write(&ours, &bytes).unwrap();
        fs::write(&theirs, &bytes).unwrap();
        assert_eq!(difference(&ours, &theirs).unwrap(), None);

        bytes[150_000] = 8;
        fs::write(&ours, &bytes).unwrap();
        assert_eq!(
            difference(&ours, &theirs).unwrap().unwrap(),
            "at byte 150000"
        );

        fs::write(&ours, [7]).unwrap();
        assert!(
            difference(&ours, &theirs)
                .unwrap()
                .unwrap()
                .contains("1 bytes")
        );
    }
}
