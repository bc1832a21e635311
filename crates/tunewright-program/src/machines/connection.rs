//! One running worker, seen from the tuning run.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::connector::Connector;
use super::payload::{EntryKind, Payload, PayloadEntry, is_inside, would_leave};
use super::protocol::{
    GREETING, Opened, RemoteCommand, Reply, VERSION, WorkerRequest, WorkerSetup, out_of_turn,
};
use super::wire::{Reader, Wait, Writer, is_closed, quote};
use crate::child::Finished;

/// More than this before the greeting is no banner.
const MAX_BANNER: usize = 1 << 20;

/// A longer gap between two looks at the clock was spent suspended by Ctrl-Z, and does not count.
const MAX_CLOCK_STEP: Duration = Duration::from_secs(1);

/// A worker that takes longer to end a command is not worth keeping.
const CANCEL_LIMIT: Duration = Duration::from_secs(2);

/// An error of this kind will not go away with another attempt.
pub const LASTING: ErrorKind = ErrorKind::Unsupported;

/// How a command ended, and the files that it wrote.
pub struct Returned {
    pub finished: Finished,
    /// Each with the place where its contents wait, if it is a file.
    pub entries: Vec<(PayloadEntry, PathBuf)>,
    _waiting_room: Option<TempDir>,
}

pub struct Connection {
    input: Reader,
    output: Writer,
    /// Comes last, so that its input has closed by the time that it is waited for.
    process: Option<Connector>,
}

impl Connection {
    pub fn through(command: &[String], folder: &Path) -> io::Result<Self> {
        let (process, input, output) = Connector::start(command, folder)?;
        Self::new(input, output, Some(process))
    }

    pub fn over(socket: UnixStream) -> io::Result<Self> {
        let socket = File::from(OwnedFd::from(socket));
        Self::new(socket.try_clone()?, socket, None)
    }

    fn new(input: File, output: File, process: Option<Connector>) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&output, true)?;
        Ok(Self {
            input: Reader::new(input),
            output: Writer(output),
            process,
        })
    }

    /// Also gives what came before the greeting.
    pub fn open(&mut self, setup: &WorkerSetup, wait: Wait) -> io::Result<(Opened, String)> {
        let banner = self.greeting(wait)?;
        let sent = self
            .output
            .message(&WorkerRequest::Open(setup.clone()), wait);
        match sent.and_then(|()| self.reply(wait)) {
            Ok(Reply::Opened(opened)) => Ok((opened, banner)),
            Ok(_) => Err(out_of_turn()),
            Err(error)
                if is_closed(&error) && self.process.as_mut().is_some_and(Connector::succeeds) =>
            {
                Err(io::Error::other(
                    "its worker got no input; `connect` has to pass standard input on, as \
                     `docker exec -i` does and `ssh -n` does not",
                ))
            }
            Err(error) => Err(error),
        }
    }

    fn greeting(&mut self, wait: Wait) -> io::Result<String> {
        // Only a worker's own lines are signs of life, so a banner does not put the limit off.
        let (looked, spent) = (Cell::new(Instant::now()), Cell::new(Duration::ZERO));
        let should_stop = &|| {
            let step = looked.replace(Instant::now()).elapsed();
            spent.set(spent.get() + step.min(MAX_CLOCK_STEP));
            spent.get() >= wait.limit || (wait.should_stop)()
        };
        let mut banner = Vec::new();
        let error = loop {
            let line = match self.input.next_line(Wait {
                should_stop,
                ..wait
            }) {
                Ok(_) if banner.len() > MAX_BANNER => break io::Error::other("it has no end"),
                Ok(line) => String::from_utf8_lossy(&line).into_owned(),
                Err(error) if error.kind() == ErrorKind::Interrupted && !(wait.should_stop)() => {
                    break wait.timed_out();
                }
                Err(error) => break error,
            };
            match line.split_once(GREETING) {
                Some((start, greeting)) => {
                    banner.extend(start.bytes());
                    return check_greeting(greeting).map(|()| quote(&banner));
                }
                None => banner.extend(line.bytes()),
            }
        };
        banner.append(&mut self.input.line);
        Err(match quote(&banner) {
            text if text.is_empty() || error.kind() == ErrorKind::Interrupted => error,
            text => io::Error::other(format!(
                "it printed `{text}` and no worker's greeting ({})",
                self.explain(&error)
            )),
        })
    }

    fn reply(&mut self, wait: Wait) -> io::Result<Reply> {
        loop {
            match self.input.message(wait)? {
                Reply::Alive => {}
                reply => return Ok(reply),
            }
        }
    }

    /// Sends an order, and those of its files that the worker lacks.
    pub fn send(&mut self, order: &RemoteCommand, payload: &Payload, wait: Wait) -> io::Result<()> {
        self.output
            .message(&WorkerRequest::Run(order.clone()), wait)?;
        let Reply::Need(digests) = self.reply(wait)? else {
            return Err(out_of_turn());
        };
        for digest in digests {
            let (contents, path) = payload.sources.get(&digest).ok_or_else(out_of_turn)?;
            self.output
                .message(&WorkerRequest::File(contents.clone()), wait)?;
            self.output.file(contents, path, wait)?;
        }
        Ok(())
    }

    /// Waits for the end of `order`. Its files wait in a new folder in `room`.
    pub fn receive(
        &mut self,
        (order, room): (&RemoteCommand, &Path),
        mut wait: Wait,
        waiting: &mut dyn FnMut(&str),
    ) -> io::Result<Returned> {
        let (finished, entries) = loop {
            match self.reply(wait) {
                Ok(Reply::Ended {
                    end,
                    output,
                    place,
                    entries,
                }) => {
                    let end = end.into();
                    break (Finished { end, output, place }, entries);
                }
                Ok(Reply::Waiting(why)) => waiting(&why),
                Ok(Reply::Busy(why)) => return Err(io::Error::new(ErrorKind::ResourceBusy, why)),
                Ok(_) => return Err(out_of_turn()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    (wait.limit, wait.should_stop) = (CANCEL_LIMIT, &|| false);
                    self.output.message(&WorkerRequest::Cancel, wait)?;
                }
                Err(error) => return Err(error),
            }
        };
        let room = (!entries.is_empty()).then(|| TempDir::with_prefix_in("returned-", room));
        let room = room.transpose()?;
        let mut received = Vec::new();
        for (entry, room) in entries.into_iter().zip(room.iter().cycle()) {
            if !was_asked_for(&entry, order) {
                return Err(would_leave(&entry.name));
            }
            let path = room.path().join(received.len().to_string());
            if let EntryKind::File { contents, .. } = &entry.kind {
                self.input.file(contents, &path, wait)?;
            }
            received.push((entry, path));
        }
        Ok(Returned {
            finished,
            entries: received,
            _waiting_room: room,
        })
    }

    /// `error` in words, with what the command that made the connection had to say.
    pub fn explain(&mut self, error: &io::Error) -> String {
        if !is_closed(error) {
            return error.to_string();
        }
        let last_words = self.process.as_mut().map(Connector::last_words);
        format!("the connection closed{}", last_words.unwrap_or_default())
    }
}

fn was_asked_for(PayloadEntry { name, kind }: &PayloadEntry, order: &RemoteCommand) -> bool {
    let is_in_folder = order.wanted_folder.iter().any(|folder| {
        name.strip_prefix(folder)
            .is_ok_and(|inner| is_inside(inner) || (name == folder && *kind == EntryKind::Folder))
    });
    match kind {
        EntryKind::File { .. } => is_in_folder || order.wanted.contains(name),
        EntryKind::Link(target) => is_in_folder && is_inside(target),
        EntryKind::Folder => is_in_folder,
    }
}

fn check_greeting(greeting: &str) -> io::Result<()> {
    let mut words = greeting.split_whitespace();
    let [version, release] = [words.next(), words.next()].map(|word| word.unwrap_or("?"));
    let problem = if version.parse() != Ok(VERSION) {
        format!(
            "its tunewright {release} speaks protocol version {version}, and this one, {}, speaks \
             version {VERSION}; install the same release on both",
            env!("CARGO_PKG_VERSION")
        )
    } else if greeting.ends_with("\r\n") {
        "the connection goes through a terminal, which garbles files; take -t or --pty out of \
         `connect`"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(io::Error::new(LASTING, problem))
}
