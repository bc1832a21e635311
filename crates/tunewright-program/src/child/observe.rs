//! Runs a command, and reports each file that it or its descendants use.

use std::io::PipeWriter;
use std::sync::mpsc::sync_channel;
use std::{io, thread};

use super::access::Observer;
use super::seccomp::Listener;
use super::{ChildCommand, Children, Finished, spawn};

impl Children {
    /// As [`Children::run`]. The command is slowed by some microseconds for each file.
    pub fn observe(
        &self,
        launch: &ChildCommand,
        should_stop: impl Fn() -> bool,
        observers: &[&dyn Observer],
    ) -> io::Result<Finished> {
        thread::scope(|scope| {
            let (end, _ends_when_dropped) = io::pipe()?;
            let (sender, receiver) = sync_channel::<Listener>(1);
            thread::Builder::new().spawn_scoped(scope, move || {
                if let Ok(listener) = receiver.recv() {
                    listener.serve(&end, observers);
                }
            })?;
            // A filter holds for the thread that installs it and for all that this starts, for
            // good. So it gets a thread of its own, which ends once the child is there.
            let filtered = move |output: [PipeWriter; 2], marks: String| {
                match Listener::install() {
                    Ok(listener) => drop(sender.send(listener)),
                    Err(_) => observers.iter().for_each(|it| it.blinded()),
                }
                spawn(launch, output, &marks)
            };
            self.run_with(launch, &should_stop, |output, marks| {
                let starter =
                    thread::Builder::new().spawn_scoped(scope, move || filtered(output, marks))?;
                let lost = |_| io::Error::other("the thread that starts it failed");
                starter.join().map_err(lost)?
            })
        })
    }
}
