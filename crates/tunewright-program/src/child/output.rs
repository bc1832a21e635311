//! What a child prints: always drained, so that it never blocks, and kept only up to a cap.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::io::{PipeReader, Read, Write};

/// Kept from each end: compilers give the cause first, and programs give it last.
const KEPT_BYTES: usize = 32 << 10;

/// What a pipe holds by default.
const CHUNK_BYTES: usize = 64 << 10;

/// Empties the largest pipe, and still ends if a daemon that left the group writes on and on.
const LAST_CHUNKS: usize = 16;

pub struct CapturedOutput {
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl CapturedOutput {
    pub fn new(pipe: PipeReader) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok(Self {
            pipe: Some(pipe),
            head: Vec::new(),
            tail: VecDeque::new(),
            dropped: 0,
        })
    }

    pub fn open_pipe(&self) -> Option<&PipeReader> {
        self.pipe.as_ref()
    }

    /// Reads a chunk without waiting, and says whether there was one.
    pub fn read_some(&mut self) -> bool {
        let mut chunk = [0; CHUNK_BYTES];
        let count = read_chunk(&mut self.pipe, &mut chunk);
        self.keep(&chunk[..count]);
        count > 0
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn finish(mut self) -> String {
        for _ in 0..LAST_CHUNKS {
            if !self.read_some() {
                break;
            }
        }
        if self.dropped > 0 {
            self.head
                .extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

/// Standard output on its way into a file. Given the file itself, a program that opens
/// `/dev/stdout` would empty it.
pub struct Spool {
    pipe: Option<PipeReader>,
    file: File,
}

impl Spool {
    pub fn new(pipe: PipeReader, file: File) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let pipe = Some(pipe);
        Ok(Self { pipe, file })
    }

    pub fn open_pipe(&self) -> Option<&PipeReader> {
        self.pipe.as_ref()
    }

    /// Copies what is there, without waiting for more.
    pub fn drain(&mut self) -> io::Result<()> {
        let mut chunk = [0; CHUNK_BYTES];
        for _ in 0..LAST_CHUNKS {
            match read_chunk(&mut self.pipe, &mut chunk) {
                0 => break,
                count => self.file.write_all(&chunk[..count])?,
            }
        }
        Ok(())
    }
}

/// Gives 0 if nothing is there just now, and forgets a pipe that every writer has closed.
fn read_chunk(pipe: &mut Option<PipeReader>, chunk: &mut [u8]) -> usize {
    match pipe.as_mut().map(|pipe| pipe.read(chunk)) {
        Some(Ok(count @ 1..)) => return count,
        Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
        _ => *pipe = None,
    }
    0
}
