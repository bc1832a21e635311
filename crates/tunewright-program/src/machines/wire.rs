//! Lines and files over a pair of pipes, with no wait that cannot be ended.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tunewright_engine::store::digest_file;

use super::payload::Contents;

/// How often a wait looks for a reason to end.
const PATROL: Duration = Duration::from_millis(25);

/// Room for the names of some hundred thousand files.
const MAX_LINE: usize = 64 << 20;

const CHUNK_BYTES: usize = 64 << 10;
const QUOTED_CHARS: usize = 200;

/// A wait that is told to stop fails with [`ErrorKind::Interrupted`].
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    /// For the next byte.
    pub limit: Duration,
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Wait<'_> {
    pub fn timed_out(self) -> io::Error {
        let limit = humantime::format_duration(self.limit);
        let silence = format!("there was no answer for {limit}");
        io::Error::new(ErrorKind::TimedOut, silence)
    }

    fn until_ready(self, pipe: &File, readiness: PollFlags) -> io::Result<()> {
        // Patrols are counted, so that time spent suspended by Ctrl-Z is not.
        let mut waited = Duration::ZERO;
        while !(self.should_stop)() {
            if is_ready(pipe, readiness, PATROL)? {
                return Ok(());
            }
            waited += PATROL;
            if waited >= self.limit {
                return Err(self.timed_out());
            }
        }
        Err(ErrorKind::Interrupted.into())
    }
}

fn is_ready(pipe: &File, readiness: PollFlags, within: Duration) -> io::Result<bool> {
    let within = Timespec::try_from(within).unwrap_or_default();
    let pipes = &mut [PollFd::new(pipe, readiness)];
    Ok(retry_on_intr(|| poll(pipes, Some(&within)))? > 0)
}

fn may_pass(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Whether the other end has gone.
pub fn is_closed(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
}

/// The start of something that the other side printed, on one line.
pub fn quote(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").chars().take(QUOTED_CHARS).collect()
}

pub struct Reader {
    pipe: BufReader<File>,
    /// What has come of a line. It outlasts a wait that fails.
    pub line: Vec<u8>,
}

impl Reader {
    pub fn new(pipe: File) -> Self {
        Self {
            pipe: BufReader::with_capacity(CHUNK_BYTES, pipe),
            line: Vec::new(),
        }
    }

    /// Whether something has come, or the pipe has closed.
    pub fn has_news(&self) -> bool {
        !self.pipe.buffer().is_empty()
            || is_ready(self.pipe.get_ref(), PollFlags::IN, Duration::ZERO).unwrap_or(true)
    }

    fn fill(&mut self, wait: Wait) -> io::Result<()> {
        while self.pipe.buffer().is_empty() {
            wait.until_ready(self.pipe.get_ref(), PollFlags::IN)?;
            match self.pipe.fill_buf() {
                Ok([]) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(error) if !may_pass(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn next_line(&mut self, wait: Wait) -> io::Result<Vec<u8>> {
        while self.line.last() != Some(&b'\n') {
            if self.line.len() > MAX_LINE {
                return Err(io::Error::other("a line has no end"));
            }
            self.fill(wait)?;
            let count = self.pipe.buffer().read_until(b'\n', &mut self.line)?;
            self.pipe.consume(count);
        }
        Ok(std::mem::take(&mut self.line))
    }

    pub fn message<T: DeserializeOwned>(&mut self, wait: Wait) -> io::Result<T> {
        let stray =
            |text: &[u8]| io::Error::other(format!("`{}` came in place of a message", quote(text)));
        // Chatter, such as a row of dots, may never end its line.
        if self.line.is_empty() {
            self.fill(wait)?;
            if !matches!(self.pipe.buffer(), [b'{' | b'[' | b'"', ..]) {
                let mut lines = self.pipe.buffer().split(|&byte| byte == b'\n');
                return Err(stray(lines.next().unwrap_or_default()));
            }
        }
        let line = self.next_line(wait)?;
        serde_json::from_slice(&line).map_err(|_| stray(&line))
    }

    pub fn file(&mut self, contents: &Contents, path: &Path, wait: Wait) -> io::Result<()> {
        let (mut file, mut left) = (File::create_new(path)?, contents.size);
        while left > 0 {
            self.fill(wait)?;
            let count = io::copy(&mut self.pipe.buffer().take(left), &mut file)?;
            self.pipe.consume(count as usize);
            left -= count;
        }
        if digest_file(path)? != contents.digest {
            return Err(io::Error::other("a file changed on its way"));
        }
        Ok(())
    }
}

pub struct Writer(pub File);

impl Writer {
    pub fn bytes(&mut self, mut bytes: &[u8], wait: Wait) -> io::Result<()> {
        while !bytes.is_empty() {
            wait.until_ready(&self.0, PollFlags::OUT)?;
            match self.0.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if may_pass(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn message(&mut self, message: &impl Serialize, wait: Wait) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.bytes(&line, wait)
    }

    /// Sends exactly as many bytes as were announced. The digest tells if they are the right ones.
    pub fn file(&mut self, contents: &Contents, path: &Path, wait: Wait) -> io::Result<()> {
        let padded = File::open(path)?.chain(io::repeat(0)).take(contents.size);
        let mut file = BufReader::with_capacity(CHUNK_BYTES, padded);
        while let chunk @ [_, ..] = file.fill_buf()? {
            let count = chunk.len();
            self.bytes(chunk, wait)?;
            file.consume(count);
        }
        Ok(())
    }
}
