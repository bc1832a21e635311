//! What a process and its helper say to each other. Both are the same build, so there is no version.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Launch;

/// Memory that a launch needs for itself alone. The helper allocates its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scratch {
    /// The parameter that points to it.
    pub parameter: usize,
    /// Its size in bytes.
    pub length: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Map the memory whose handle is the payload, and answer with its address.
    Attach,
    /// Load the cubin that is the payload, in place of the last.
    Load { name: String, shared: u32 },
    /// Launch the loaded kernel and wait for it.
    Run {
        launch: Box<Launch>,
        scratch: Option<Scratch>,
    },
    /// Give up the memory and the kernel.
    Detach,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Done(u64),
    Failed { reason: String, out_of_memory: bool },
}

/// A message is two parts, each after its length: JSON, then raw bytes.
pub(super) fn send(
    to: &mut impl Write,
    message: &impl Serialize,
    payload: &[u8],
) -> io::Result<()> {
    let mut bytes = Vec::new();
    for part in [&serde_json::to_vec(message)?[..], payload] {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    to.write_all(&bytes)
}

pub(super) fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<(T, Vec<u8>)> {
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
pub(super) fn is_ready(socket: &mut impl io::BufRead) -> bool {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    let waiting = |error: io::Error| matches!(error.kind(), WouldBlock | TimedOut | Interrupted);
    !socket.fill_buf().is_err_and(waiting)
}
