//! The way to one worker, which is started again when it is lost.

use std::io;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tunewright_engine::lock::DeviceLock;
use tunewright_engine::{Context, Fault};

use super::connection::{Connection, LASTING, Returned};
use super::payload::Payload;
use super::protocol::{RemoteCommand, WorkerRole, WorkerSetup};
use super::ray::Bridge;
use super::wire::Wait;
use super::{Machines, WorkerDevice};

/// A shorter wait for another run is not worth a word.
const NOTICEABLE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Endpoint {
    Command(Vec<String>, PathBuf),
    /// With the number of its actor.
    Ray(Arc<Bridge>, usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkState {
    Good,
    /// A new connection led to another device, of which nothing is known yet.
    Moved,
    /// It is used no more, for this reason.
    Retired(String),
}

/// A command that is ready to travel. `G` keeps its files as they are until they have.
pub struct PackedCommand<G> {
    pub order: RemoteCommand,
    pub payload: Payload,
    /// Its candidate, for messages.
    pub subject: String,
    pub guard: G,
}

pub struct Link {
    pub name: String,
    pub state: LinkState,
    /// Known once it has answered.
    pub device: Option<WorkerDevice>,
    pub gpus: usize,
    /// Counts the commands that have ended, and those of them that failed.
    pub runs: usize,
    pub failed_runs: usize,
    pub(super) endpoint: Endpoint,
    pub(super) setup: WorkerSetup,
    settings: Arc<Machines>,
    /// With the worker's folder.
    connection: Option<(Connection, PathBuf)>,
    /// The connections that were made since a command last ended.
    attempts: usize,
    lost_at: Option<Instant>,
    /// What is said only once.
    said: Vec<String>,
}

impl Link {
    pub(super) fn new(
        name: String,
        endpoint: Endpoint,
        setup: WorkerSetup,
        settings: Arc<Machines>,
    ) -> Self {
        Self {
            name,
            state: LinkState::Good,
            device: None,
            gpus: 0,
            runs: 0,
            failed_runs: 0,
            endpoint,
            setup,
            settings,
            connection: None,
            attempts: 0,
            lost_at: None,
            said: Vec::new(),
        }
    }

    pub fn is_retired(&self) -> bool {
        matches!(self.state, LinkState::Retired(_))
    }

    /// Anything but a good state is a fault.
    fn verdict(&self, context: &Context) -> Result<(), Fault> {
        match &self.state {
            _ if context.should_stop() => Err(Fault::Stopped),
            LinkState::Good => Ok(()),
            LinkState::Moved => Err(Fault::Broken("it has another device now".to_owned())),
            LinkState::Retired(why) => Err(Fault::Broken(why.clone())),
        }
    }

    pub fn retire(&mut self, why: String) {
        (self.settings.tell)(&format!("warning: `{}` is retired: {why}", self.name));
        self.state = LinkState::Retired(why);
        self.hang_up();
    }

    pub(super) fn hang_up(&mut self) {
        self.connection = None;
    }

    fn say_once(&mut self, line: String) {
        if !self.said.contains(&line) {
            (self.settings.tell)(&line);
            self.said.push(line);
        }
    }

    /// Makes one attempt, unless there is a connection or can be none.
    pub(super) fn try_to_connect(&mut self, context: &Context) {
        let retry = self.settings.retry;
        if let Some(then) = self.lost_at.filter(|_| self.state == LinkState::Good) {
            context.pause(retry.cooldown.saturating_sub(then.elapsed()));
        }
        if self.connection.is_some() || self.verdict(context).is_err() {
            return;
        }
        self.attempts += 1;
        let started = match &self.endpoint {
            Endpoint::Command(words, folder) => Connection::through(words, folder),
            Endpoint::Ray(bridge, actor) => bridge.dial(*actor).and_then(Connection::over),
        };
        let mut connection = match started {
            Ok(connection) => connection,
            Err(error) => return self.lose(None, &error, "", context),
        };
        let wait = Wait {
            limit: retry.timeout,
            should_stop: &|| context.should_stop(),
        };
        let (opened, banner) = match connection.open(&self.setup, wait) {
            Ok(opened) => opened,
            Err(error) => return self.lose(Some(connection), &error, "", context),
        };
        if !banner.is_empty() {
            self.say_once(format!(
                "warning: `{}` printed `{banner}` before its worker began; that is taken for a \
                 login banner, which its start-up files should print only on a terminal",
                self.name
            ));
        }
        let known = self.device.replace(opened.device);
        if known.is_some() && known != self.device && self.setup.role != WorkerRole::Build {
            self.state = LinkState::Moved;
        }
        (self.gpus, self.lost_at) = (opened.gpus, None);
        self.connection = Some((connection, opened.folder));
    }

    pub(super) fn connect(&mut self, context: &Context) -> Result<(), Fault> {
        loop {
            self.try_to_connect(context);
            self.verdict(context)?;
            if self.connection.is_some() {
                return Ok(());
            }
        }
    }

    /// `subject` is the candidate that it had, if any. One that takes each worker down must be found.
    fn lose(
        &mut self,
        connection: Option<Connection>,
        error: &io::Error,
        subject: &str,
        context: &Context,
    ) {
        if context.should_stop() {
            // It was given up, and has not failed.
            self.attempts = self.attempts.saturating_sub(1);
            return;
        }
        let why = connection.map_or_else(|| error.to_string(), |mut lost| lost.explain(error));
        let (retry, attempts) = (self.settings.retry, self.attempts);
        let during = match subject {
            "" => String::new(),
            _ => format!("during {subject}, "),
        };
        match error.kind() {
            LASTING => self.retire(why),
            ErrorKind::ResourceBusy => self.retire(format!(
                "it stayed busy, and would spoil the measurements: {why}"
            )),
            _ if attempts >= retry.attempts => {
                self.retire(format!(
                    "attempt {attempts} of {attempts} failed: {during}{why}"
                ));
            }
            _ => {
                let pause = humantime::format_duration(retry.cooldown);
                let name = &self.name;
                (self.settings.tell)(&format!(
                    "`{name}` is lost, and is retried in {pause}: {during}{why}"
                ));
                self.lost_at = Some(Instant::now());
            }
        }
    }

    /// Runs what `pack` gives for the worker's folder. Returned files wait in `room`.
    pub fn run<G>(
        &mut self,
        pack: impl Fn(&Path) -> Result<PackedCommand<G>, Fault>,
        room: &Path,
        context: &Context,
    ) -> Result<Returned, Fault> {
        let wait = Wait {
            limit: self.settings.retry.timeout,
            should_stop: &|| context.should_stop(),
        };
        loop {
            self.connect(context)?;
            let _lock = self.lock_device(context)?;
            let Some((_, folder)) = &self.connection else {
                continue;
            };
            let PackedCommand {
                order,
                payload,
                subject,
                guard,
            } = pack(folder)?;
            let Some((mut connection, folder)) = self.connection.take() else {
                continue;
            };
            let sent = connection.send(&order, &payload, wait);
            drop(guard);
            let waiting =
                &mut |why: &str| self.say_once(format!("waiting for `{}`: {why}", self.name));
            match sent.and_then(|()| connection.receive((&order, room), wait, waiting)) {
                Ok(returned) => {
                    (self.connection, self.attempts) = (Some((connection, folder)), 0);
                    self.runs += 1;
                    self.failed_runs += usize::from(!returned.finished.is_success());
                    return Ok(returned);
                }
                Err(error) => self.lose(Some(connection), &error, &subject, context),
            }
        }
    }

    /// The worker takes a lock too. This one holds where workers share no temporary folder.
    fn lock_device(&mut self, context: &Context) -> Result<Option<DeviceLock>, Fault> {
        let Some(device) = self
            .device
            .clone()
            .filter(|_| self.setup.role != WorkerRole::Build)
        else {
            return Ok(None);
        };
        let machine = self.setup.machine.clone();
        let lock = DeviceLock::reserve(&["machine", &machine, device.id()], false, |waited| {
            if waited > NOTICEABLE {
                self.say_once(format!(
                    "waiting for `{}`: another run is using it",
                    self.name
                ));
            }
            !context.should_stop()
        });
        lock.map(Some).ok_or(Fault::Stopped)
    }
}
