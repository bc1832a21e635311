//! `tunewright worker`: runs the commands that come on standard input, one at a time.

mod blob_cache;
mod runner;

use std::fs::File;
use std::io;
use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use blob_cache::BlobCache;
use runner::DeviceRunner;
use tunewright_engine::mutex::lock;

use super::payload::EntryKind;
use super::protocol::{
    GREETING, Opened, RemoteCommand, Reply, VERSION, WorkerRequest, WorkerSetup, out_of_turn,
};
use super::wire::{Reader, Wait, Writer, is_closed};

/// Serves until the input closes or `interrupt` is set, and leaves nothing behind.
pub fn serve(interrupt: &AtomicBool) -> io::Result<()> {
    let worker = Worker {
        output: Mutex::new(Writer(io::stdout().as_fd().try_clone_to_owned()?.into())),
        is_working: AtomicBool::new(true),
        should_stop: &|| interrupt.load(Relaxed),
    };
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    match worker.attend(&mut Reader::new(input)) {
        Err(error) if is_closed(&error) || error.kind() == ErrorKind::Interrupted => Ok(()),
        ended => ended,
    }
}

struct Worker<'a> {
    output: Mutex<Writer>,
    /// The other side is waiting, and needs signs of life.
    is_working: AtomicBool,
    should_stop: &'a (dyn Fn() -> bool + Sync),
}

impl Worker<'_> {
    fn wait(&self) -> Wait<'_> {
        Wait {
            limit: Duration::MAX,
            should_stop: self.should_stop,
        }
    }

    fn say(&self, reply: &Reply) -> io::Result<()> {
        lock(&self.output).message(reply, self.wait())
    }

    fn attend(&self, input: &mut Reader) -> io::Result<()> {
        let greeting = format!("{GREETING}{VERSION} {}\n", env!("CARGO_PKG_VERSION"));
        lock(&self.output).bytes(greeting.as_bytes(), self.wait())?;
        let WorkerRequest::Open(setup) = input.message(self.wait())? else {
            return Err(out_of_turn());
        };
        std::thread::scope(|scope| {
            let (_until_the_end, end) = channel::<()>();
            let period = setup.heartbeat;
            std::thread::Builder::new().spawn_scoped(scope, move || {
                while end.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                    if self.is_working.load(Relaxed) {
                        let _ = self.say(&Reply::Alive);
                    }
                }
            })?;
            self.take_orders(input, setup)
        })
    }

    fn take_orders(&self, input: &mut Reader, setup: WorkerSetup) -> io::Result<()> {
        let mut blobs = BlobCache::new()?;
        let remote = DeviceRunner::open(setup)?;
        self.say(&Reply::Opened(Opened {
            folder: blobs.root(),
            device: remote.device.clone(),
            gpus: remote.gpus,
        }))?;
        loop {
            self.is_working.store(false, Relaxed);
            let order = match input.message(self.wait())? {
                WorkerRequest::Run(order) => order,
                WorkerRequest::Cancel => continue,
                _ => return Err(out_of_turn()),
            };
            self.is_working.store(true, Relaxed);
            self.fetch(&order, &mut blobs, input)?;
            self.carry_out(&order, &remote, &mut blobs, input)?;
        }
    }

    fn fetch(
        &self,
        order: &RemoteCommand,
        blobs: &mut BlobCache,
        input: &mut Reader,
    ) -> io::Result<()> {
        let missing = blobs.lacks(order)?;
        self.say(&Reply::Need(missing.clone()))?;
        for digest in missing {
            match input.message(self.wait())? {
                WorkerRequest::File(contents) if contents.digest == digest => {
                    input.file(&contents, &blobs.path_of(&digest), self.wait())?;
                }
                _ => return Err(out_of_turn()),
            }
        }
        Ok(())
    }

    fn carry_out(
        &self,
        order: &RemoteCommand,
        remote: &DeviceRunner,
        blobs: &mut BlobCache,
        input: &Reader,
    ) -> io::Result<()> {
        let is_called_off = || (self.should_stop)() || input.has_news();
        let waiting = |why: String| drop(self.say(&Reply::Waiting(why)));
        let finished = match remote.run(order, blobs, &is_called_off, &waiting)? {
            Ok(finished) => finished,
            Err(why) => return self.say(&Reply::Busy(why)),
        };
        let payload = blobs.gather(order)?;
        let reply = Reply::Ended {
            end: finished.end.into(),
            output: finished.output,
            place: finished.place,
            entries: payload.entries.clone(),
        };
        let mut output = lock(&self.output);
        output.message(&reply, self.wait())?;
        for entry in &payload.entries {
            if let EntryKind::File { contents, .. } = &entry.kind {
                output.file(contents, &payload.sources[&contents.digest].1, self.wait())?;
            }
        }
        Ok(())
    }
}
