//! A back end, as the engine's builder.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use tunewright_core::Config;
use tunewright_engine::{Builder, Candidate, Context, Facts, Fault};

use crate::protection::Protection;
use crate::{Description, KernelBackend};

/// A candidate that has been compiled.
pub struct Kernel<B: KernelBackend> {
    pub(crate) compiled: B::Compiled,
    pub(crate) config: Config,
    /// There once it has been made ready for a stage. It serves no other.
    ready: OnceLock<Ready<B>>,
}

pub(crate) struct Ready<B: KernelBackend> {
    pub bound: B::Bound,
    /// The number of the stage to whose memory it is bound.
    pub stage: u64,
    /// With a usage for each of the stage's arguments.
    pub description: Description,
    pub config: Config,
    /// It has given right answers so far, at addresses that no data can change. So its next run
    /// is as safe as a timed one, and is spared the helper's context switches.
    pub is_trusted: AtomicBool,
}

impl<B: KernelBackend> Kernel<B> {
    pub(crate) fn new(compiled: B::Compiled, config: &Config) -> Arc<Self> {
        Arc::new(Self {
            compiled,
            config: config.clone(),
            ready: OnceLock::new(),
        })
    }

    pub(crate) fn ready(&self) -> Result<&Ready<B>, Fault> {
        let unchecked = || Fault::Broken("a candidate was to run before it was checked".to_owned());
        self.ready.get().ok_or_else(unchecked)
    }

    pub(crate) fn set_ready(&self, ready: Ready<B>) -> &Ready<B> {
        self.ready.get_or_init(|| ready)
    }
}

/// Compiles candidates through a back end.
pub struct KernelBuilder<'a, B> {
    pub(crate) backend: &'a B,
    /// How a candidate that ran in this process broke its context. Nothing works after that.
    pub(crate) fatal_crash: OnceLock<String>,
    pub(crate) stages: AtomicU64,
}

impl<'a, B> KernelBuilder<'a, B> {
    /// For one call.
    pub fn new(backend: &'a B) -> Self {
        Self {
            backend,
            fatal_crash: OnceLock::new(),
            stages: AtomicU64::new(0),
        }
    }

    /// Has the helper process start while the baseline compiles, if `free_memory` allows one.
    pub fn start_helper(&self, free_memory: u64)
    where
        B: KernelBackend,
    {
        // It is left idle, for the stage to take.
        drop(Protection::new(self.backend.helper(), free_memory));
    }

    /// Fails once the context is broken, so that no other candidate is blamed for that.
    pub(crate) fn is_alive(&self) -> Result<(), Fault> {
        self.fatal_crash.get().map_or(Ok(()), |reason| {
            Err(Fault::Broken(format!(
                "a config broke the device's context ({reason}), and a restart will leave it out"
            )))
        })
    }
}

impl<B: KernelBackend> Builder for KernelBuilder<'_, B> {
    type Built = Arc<Kernel<B>>;

    fn build(&self, candidate: &Candidate, context: &Context) -> Result<Self::Built, Fault> {
        self.attempt(candidate, context).0
    }

    fn attempt(
        &self,
        candidate: &Candidate,
        context: &Context,
    ) -> (Result<Self::Built, Fault>, Facts) {
        if let Err(fault) = self.is_alive() {
            return (Err(fault), Facts::default());
        }
        let (compiled, facts) = self.backend.compile(candidate, context);
        let built = compiled.map(|it| Kernel::new(it, &candidate.choice.config));
        (built, facts)
    }

    fn first_ready(&self, untried: &[Candidate], context: &Context) -> usize {
        self.backend.first_ready(untried, context)
    }

    fn is_usable(&self, winner: &Candidate, context: &Context) -> bool {
        // A tree's winner has no path, and is compiled by whoever applies it.
        winner.path.is_empty() || !matches!(self.build(winner, context), Err(Fault::Failed(_)))
    }
}
