//! Building several candidates at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

use super::{Builder, Candidate, Context, Facts, Fault};

/// Runs `work`, and turns a panic into its message.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned());
        format!("panicked: {}", message.unwrap_or_default())
    })
}

pub(super) struct Build<Built> {
    /// How many builds started before this one.
    pub order: usize,
    pub candidate: Candidate,
    pub result: Result<Built, Fault>,
    pub facts: Facts,
    pub time: Duration,
}

impl<Built> Build<Built> {
    pub fn of<B: Builder<Built = Built>>(
        builder: &B,
        candidate: Candidate,
        context: &Context,
    ) -> Self {
        let began = Instant::now();
        let (result, facts) = builder.attempt(&candidate, context);
        Self {
            order: 0,
            candidate,
            result,
            facts,
            time: began.elapsed(),
        }
    }
}

pub(super) struct Builds<'scope, 'env, B: Builder> {
    builder: &'env B,
    context: Context<'env>,
    /// `None` builds on the calling thread.
    threads: Option<&'scope Scope<'scope, 'env>>,
    sender: Sender<Build<B::Built>>,
    receiver: Receiver<Build<B::Built>>,
    started: usize,
    running: usize,
}

impl<'scope, 'env, B: Builder> Builds<'scope, 'env, B> {
    pub fn new(
        builder: &'env B,
        context: Context<'env>,
        threads: Option<&'scope Scope<'scope, 'env>>,
    ) -> Self {
        let (sender, receiver) = channel();
        Self {
            builder,
            context,
            threads,
            sender,
            receiver,
            started: 0,
            running: 0,
        }
    }

    /// Builds that have started and not been collected.
    pub fn running(&self) -> usize {
        self.running
    }

    pub fn start(&mut self, candidate: Candidate) -> std::io::Result<()> {
        let (builder, context, order) = (self.builder, self.context, self.started);
        let sender = self.sender.clone();
        let work = move || {
            let build = catch_panic(|| Build::of(builder, candidate.clone(), &context));
            let build = build.unwrap_or_else(|message| Build {
                order,
                candidate,
                result: Err(Fault::Broken(format!("a build {message}"))),
                facts: Facts::default(),
                time: Duration::ZERO,
            });
            // Nobody listens once the search has ended.
            let _ = sender.send(Build { order, ..build });
        };
        match self.threads {
            Some(scope) => drop(std::thread::Builder::new().spawn_scoped(scope, work)?),
            None => work(),
        }
        self.started += 1;
        self.running += 1;
        Ok(())
    }

    /// The next build to end, or `None` if none is running.
    pub fn wait(&mut self) -> Option<Build<B::Built>> {
        self.running = self.running.checked_sub(1)?;
        self.receiver.recv().ok()
    }
}
