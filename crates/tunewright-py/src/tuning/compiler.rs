//! Has Triton compile a config: in a search on the other cores, and otherwise right here.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};
use std::thread::ThreadId;
use std::time::Duration;

use pyo3::prelude::*;
use tunewright_core::Path;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Candidate, Context, Facts, Fault};

use super::footprint::Footprint;
use super::host::Host;
use super::spec::duration;
use crate::compile;
use crate::compile::{CompileHandle, CompileJob, CompileResult, build_failure};

/// How often a wait looks at its deadline and at Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

/// Unless the user says otherwise, a compile may take this long, or [`DEADLINE_FACTOR`] times as
/// long as the baseline's.
pub const MIN_DEADLINE: Duration = Duration::from_secs(60);
const DEADLINE_FACTOR: u32 = 20;

/// Behind a program a compile has the lowest priority, and may get no core for long.
pub const MIN_BACKGROUND_DEADLINE: Duration = Duration::from_secs(1200);

/// How often a wait for any of several compiles looks at them.
const QUICK_POLL: Duration = Duration::from_millis(5);

const NO_BINARY: &str = "it does not compile";

pub struct TritonCompiler<'a> {
    host: &'a Host,
    /// The thread that measures. Loading a kernel on another would disturb that.
    main_thread: ThreadId,
    is_searching: AtomicBool,
    /// Compiles that began before the search came to them. `None` where there is nothing to do.
    ahead: Mutex<HashMap<Path, Option<CompileHandle>>>,
    given_deadline: Option<Duration>,
    /// What a worker could not compile is then not tried here, since nobody asked for it.
    pub is_exploring: bool,
    /// Set once the baseline is built. It has no deadline, since it runs without tuning too.
    deadline: OnceLock<Duration>,
}

impl<'a> TritonCompiler<'a> {
    pub fn new(host: &'a Host, deadline: Option<Duration>, is_exploring: bool) -> Self {
        Self {
            host,
            main_thread: std::thread::current().id(),
            // Even a check must not compile within a slice.
            is_searching: AtomicBool::new(host.gate.is_some()),
            ahead: Mutex::default(),
            given_deadline: deadline,
            is_exploring,
            deadline: OnceLock::new(),
        }
    }

    /// A search begins, and is sure to try `certain`.
    pub fn begin(&self, certain: &[Path]) {
        self.is_searching.store(true, Relaxed);
        for path in certain {
            // What goes wrong here does so again when the design has its turn.
            match self.start(path, &mut Facts::default()) {
                Ok(handle) => drop(lock(&self.ahead).insert(path.clone(), handle)),
                Err(Fault::Failed(_)) => {}
                Err(_) => break,
            }
        }
    }

    /// The first whose compile has ended, or is past its deadline.
    pub fn first_ready(&self, untried: &[Candidate], context: &Context) -> usize {
        loop {
            let ahead = lock(&self.ahead);
            let is_ready = |candidate: &Candidate| {
                let handle = ahead.get(&candidate.path).and_then(Option::as_ref);
                handle.is_none_or(|it| it.has_ended() || self.passed_deadline(it).is_some())
            };
            let ready = untried.iter().position(is_ready);
            drop(ahead);
            if ready.is_some() || self.host.should_stop() || context.should_stop() {
                return ready.unwrap_or(0);
            }
            std::thread::sleep(QUICK_POLL);
        }
    }

    fn passed_deadline(&self, handle: &CompileHandle) -> Option<&Duration> {
        self.deadline.get().filter(|limit| handle.age() > **limit)
    }

    /// Behind a program, has a worker compile a voter while the program goes on.
    pub fn compile_variant(&self, compiled: &Py<PyAny>, number: usize) -> Result<(), Fault> {
        let Some(gate) = &self.host.gate else {
            return Ok(());
        };
        let job: Option<CompileJob> = self.host.on_behalf(FailureKind::BuildError, |session| {
            (session.call_method1("job_for_variant", (compiled, number))?).extract()
        })?;
        let Some(handle) = job.map(|job| compile::submit(job, self.host.priority())) else {
            return Ok(());
        };
        gate.outside(|| {
            while !self.host.should_stop() {
                match handle.wait(POLL) {
                    Some(CompileResult::Compiled(_) | CompileResult::NotCompiled) => return Ok(()),
                    None if self.passed_deadline(&handle).is_none() => {}
                    _ => return Err(Failure::new(FailureKind::BuildError, NO_BINARY).into()),
                }
            }
            Err(Fault::Stopped)
        })
    }

    /// Fails if a worker has found that it needs too much shared memory, even in an earlier run.
    fn job(&self, path: &Path, facts: &mut Facts) -> Result<Option<CompileJob>, Fault> {
        self.host.on_behalf(FailureKind::BuildError, |session| {
            let job = session.call_method1("job", (path,)).inspect_err(|error| {
                let bytes = |name| error.value(session.py()).getattr(name).ok()?.extract().ok();
                let both: Option<(f64, f64)> = bytes("required").zip(bytes("limit"));
                facts.demands.shared_memory = both.map(|(required, limit)| required / limit);
            });
            job?.extract()
        })
    }

    fn start(&self, path: &Path, facts: &mut Facts) -> Result<Option<CompileHandle>, Fault> {
        let submit = |job| compile::submit(job, self.host.priority());
        Ok(self.job(path, facts)?.map(submit))
    }

    fn relay(&self, printed: &str) {
        if !(printed.is_empty() || self.is_exploring) {
            (self.host).tell(|session| session.call_method1("relay", (printed,)).map(drop));
        }
    }

    fn compile_elsewhere(
        &self,
        path: &Path,
        context: &Context,
        facts: &mut Facts,
    ) -> Result<(), Fault> {
        let ahead = lock(&self.ahead).remove(path);
        let Some(handle) = ahead.map_or_else(|| self.start(path, facts), Ok)? else {
            return Ok(());
        };
        if self.deadline.get().is_none() && self.host.gate.is_none() {
            (self.host).tell(|session| session.call_method1("build_launcher", (path,)).map(drop));
        }
        loop {
            match handle.wait(POLL) {
                Some(CompileResult::Aborted { how, log }) => {
                    return Err(
                        build_failure(format!("the compiler ended with {how}"), &log).into(),
                    );
                }
                Some(CompileResult::Rejected { reason, log }) => {
                    return Err(build_failure(reason, &log).into());
                }
                Some(CompileResult::Raised(log)) => {
                    self.job(path, facts).inspect_err(|_| self.relay(&log))?;
                    if !self.is_exploring && self.host.gate.is_none() {
                        return Ok(());
                    }
                    let reason = log.trim_end().lines().last().unwrap_or(NO_BINARY);
                    return Err(build_failure(reason.to_owned(), &log).into());
                }
                Some(CompileResult::Compiled(printed)) => {
                    self.relay(&printed);
                    return Ok(());
                }
                Some(CompileResult::NotCompiled) => return Ok(()),
                // Who sets a deadline has said how long a compile is worth waiting for.
                None if self.given_deadline.is_none() && context.is_straggler(handle.age()) => {
                    facts.demands.compile_seconds = Some(handle.age().as_secs_f64());
                    facts.is_abandoned = true;
                    return Err(Fault::Stopped);
                }
                None if self.host.should_stop() || context.should_stop() => {
                    return Err(Fault::Stopped);
                }
                None => {}
            }
            if let Some(limit) = self.passed_deadline(&handle) {
                let reason = format!("it was still compiling after {limit:.1?}");
                return Err(Failure::new(FailureKind::Timeout, reason).into());
            }
        }
    }

    /// Gives a `tunewright._triton.call.CompiledConfig`.
    pub fn build(
        &self,
        candidate: &Candidate,
        context: &Context,
        facts: &mut Facts,
    ) -> Result<Py<PyAny>, Fault> {
        let is_searching = self.is_searching.load(Relaxed);
        if is_searching {
            self.compile_elsewhere(&candidate.path, context, facts)?;
        }
        let built = self.host.on_behalf(FailureKind::BuildError, |session| {
            let built = session.call_method1("build", (&candidate.path,))?;
            if is_searching {
                let footprint: Option<Footprint> =
                    session.call_method1("footprint", (&built,))?.extract()?;
                footprint.inspect(|it| it.enter_in(&mut facts.demands));
            }
            Ok(built.unbind())
        })?;
        if std::thread::current().id() == self.main_thread {
            self.load(&built)?;
        }
        if is_searching {
            let time = duration(facts.demands.compile_seconds).unwrap_or_default();
            let least = (self.host.gate.as_ref()).map_or(MIN_DEADLINE, |_| MIN_BACKGROUND_DEADLINE);
            let usual = least.max(time.saturating_mul(DEADLINE_FACTOR));
            self.deadline
                .get_or_init(|| self.given_deadline.unwrap_or(usual));
        }
        Ok(built)
    }

    /// Puts it on the device, if it is not there. That is when it may prove too large.
    pub fn load(&self, compiled: &Py<PyAny>) -> Result<(), Fault> {
        self.host.on_behalf(FailureKind::BuildError, |session| {
            compiled.call_method0(session.py(), "load").map(drop)
        })
    }
}
