//! Messages between a process and its own children: the helper, and the workers that compile.

use std::io;
use std::io::{Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A message is two parts, each after its length: JSON, then raw bytes.
pub fn send(to: &mut impl Write, message: &impl Serialize, payload: &[u8]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for part in [&serde_json::to_vec(message)?[..], payload] {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    to.write_all(&bytes)
}

/// Reads what [`send`] wrote.
pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<(T, Vec<u8>)> {
    let mut part = || -> io::Result<Vec<u8>> {
        let mut length = [0; 8];
        from.read_exact(&mut length)?;
        let (length, mut bytes) = (u64::from_le_bytes(length), Vec::new());
        if from.by_ref().take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    };
    Ok((serde_json::from_slice(&part()?)?, part()?))
}

/// Whether `socket` has something to read, or has closed, within its read timeout.
pub fn is_ready(socket: &mut impl io::BufRead) -> bool {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    let waiting = |error: io::Error| matches!(error.kind(), WouldBlock | TimedOut | Interrupted);
    !socket.fill_buf().is_err_and(waiting)
}
