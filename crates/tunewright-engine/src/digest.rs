//! Short digests of texts and files.

use std::io;
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

/// 128 bits of SHA-256 over `parts`, in hexadecimal. Where one part ends is part of the digest.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    shorten(hasher)
}

/// 128 bits of the SHA-256 of a file's contents, in hexadecimal.
pub fn digest_file(path: &Path) -> io::Result<String> {
    let mut file = std::fs::File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer) {
            Ok(0) => return Ok(shorten(hasher)),
            Ok(count) => hasher.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// What [`digest_file`] gives for a file with these contents.
pub fn digest_contents(bytes: &[u8]) -> String {
    shorten(Sha256::new_with_prefix(bytes))
}

fn shorten(hasher: Sha256) -> String {
    hex::encode(&hasher.finalize()[..16])
}
