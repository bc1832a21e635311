//! Building several candidates at once, and evaluating several if there are machines for that.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

use tunewright_core::Path;

use super::evaluator::{Evaluation, Evaluator};
use super::{Builder, Candidate, Context, Facts, Fault, WorkerPool};
use crate::store::Trial;

/// Python sees Ctrl-C only on the thread that waits, so that must not sleep for longer.
const POLL: Duration = Duration::from_millis(50);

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

pub(super) struct BuiltTrial<Built> {
    pub path: Path,
    pub trial: Trial,
    pub built: Built,
}

pub(super) enum Done<Built> {
    Build(Build<Built>),
    Evaluation(Box<BuiltTrial<Built>>, Result<Evaluation, Fault>),
}

pub(super) struct Tasks<'scope, 'env, B: Builder> {
    builder: &'env B,
    context: Context<'env>,
    /// `None` works on the calling thread.
    threads: Option<&'scope Scope<'scope, 'env>>,
    sender: Sender<Done<B::Built>>,
    receiver: Receiver<Done<B::Built>>,
    started: usize,
    /// Those that have started and not been collected.
    pub builds: usize,
    pub evaluations: usize,
}

impl<'scope, 'env, B: Builder> Tasks<'scope, 'env, B> {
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
            builds: 0,
            evaluations: 0,
        }
    }

    fn start(&self, task: impl FnOnce() -> Done<B::Built> + Send + 'scope) -> Result<(), Fault> {
        let sender = self.sender.clone();
        // Nobody listens once the search has ended.
        let work = move || drop(sender.send(task()));
        let Some(scope) = self.threads else {
            work();
            return Ok(());
        };
        let thread = std::thread::Builder::new().spawn_scoped(scope, work);
        thread
            .map(drop)
            .map_err(|error| Fault::Broken(format!("cannot start a thread: {error}")))
    }

    pub fn build(&mut self, candidate: Candidate, may_abandon: bool) -> Result<(), Fault> {
        let (builder, mut context, order) = (self.builder, self.context, self.started);
        context.compile_limit.take_if(|_| !may_abandon);
        self.start(move || {
            let build = catch_panic(|| Build::of(builder, candidate.clone(), &context));
            let build = build.unwrap_or_else(|message| Build {
                order,
                candidate,
                result: Err(Fault::Broken(format!("a build {message}"))),
                facts: Facts::default(),
                time: Duration::ZERO,
            });
            Done::Build(Build { order, ..build })
        })?;
        self.started += 1;
        self.builds += 1;
        Ok(())
    }

    pub fn measure(
        &mut self,
        built_trial: BuiltTrial<B::Built>,
        evaluator: Evaluator,
        pool: &'env dyn WorkerPool<B::Built>,
    ) -> Result<(), Fault> {
        let context = self.context;
        self.start(move || {
            let evaluation =
                catch_panic(|| evaluator.evaluate_in(pool, &built_trial.built, &context));
            let broken = |message| Err(Fault::Broken(format!("a measurement {message}")));
            Done::Evaluation(Box::new(built_trial), evaluation.unwrap_or_else(broken))
        })?;
        self.evaluations += 1;
        Ok(())
    }

    /// The next task to end, or `None` if none is running. It calls `meanwhile` now and then.
    pub fn wait(&mut self, mut meanwhile: impl FnMut()) -> Option<Done<B::Built>> {
        (self.builds + self.evaluations > 0).then_some(())?;
        let done = loop {
            match self.receiver.recv_timeout(POLL) {
                Ok(done) => break done,
                Err(_) => meanwhile(),
            }
        };
        match done {
            Done::Build(_) => self.builds -= 1,
            Done::Evaluation(..) => self.evaluations -= 1,
        }
        Some(done)
    }
}
