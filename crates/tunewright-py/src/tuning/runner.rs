//! Launching one candidate on the workspace: in the sandbox where that can serve, else here.

use std::sync::OnceLock;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tunewright::engine::{Context, Fault};
use tunewright::outputs::Span;
use tunewright::store::{Failure, FailureKind};
use tunewright_cuda::sandbox::{Image, Sandbox, SandboxError};
use tunewright_cuda::{CudaError, CudaStream, Launch, Replay};

use super::built::Footprint;
use super::host::Host;
use crate::dispatch::Prepared;

/// A candidate counts as hung after this long, plus [`HANG_FACTOR`] times the baseline's run.
const HANG_ALLOWANCE: Duration = Duration::from_secs(1);
const HANG_FACTOR: u32 = 20;

/// A `tunewright._triton.session.Runnable`.
#[derive(FromPyObject)]
pub struct Runnable {
    before: Option<Py<PyAny>>,
    through_triton: Py<PyAny>,
    after: Option<Py<PyAny>>,
    prepared: Option<Py<Prepared>>,
    cubin: Py<PyBytes>,
    name: String,
}

pub struct Runner {
    /// Made when it is first timed in a graph.
    replay: OnceLock<Option<Replay>>,
    pub runnable: Runnable,
    pub footprint: Footprint,
}

impl Runner {
    pub fn new(runnable: Runnable, footprint: Footprint) -> Self {
        Self {
            replay: OnceLock::new(),
            runnable,
            footprint,
        }
    }

    fn launch(&self) -> Option<&Launch> {
        Some(&self.runnable.prepared.as_ref()?.get().launch)
    }

    pub fn has_hook_before(&self) -> bool {
        self.runnable.before.is_some()
    }

    /// A graph of `copies` launches, if there can be one.
    pub fn replay(&self, copies: u32, stream: &CudaStream) -> Result<Option<&Replay>, CudaError> {
        if let Some(made) = self.replay.get() {
            return Ok(made.as_ref());
        }
        let made = match self.launch().filter(|_| !self.has_hook_before()) {
            // SAFETY: as in `queue`, and the graph is dropped before the launch is.
            Some(launch) => unsafe { Replay::of(launch, copies, stream) }?,
            None => None,
        };
        // A graph's first run also uploads it, which is no part of a sample.
        made.as_ref().map_or(Ok(()), Replay::queue)?;
        Ok(self.replay.get_or_init(|| made).as_ref())
    }

    fn call(host: &Host, function: Option<&Py<PyAny>>) -> Result<(), Fault> {
        let call = |function: &Py<PyAny>| {
            host.on_behalf(FailureKind::Crash, |session| {
                function.call0(session.py()).map(drop)
            })
        };
        function.map_or(Ok(()), call)
    }

    /// Runs the hooks that come before a launch.
    pub fn before(&self, host: &Host) -> Result<(), Fault> {
        Self::call(host, self.runnable.before.as_ref())
    }

    pub fn after(&self, host: &Host) -> Result<(), Fault> {
        Self::call(host, self.runnable.after.as_ref())
    }

    /// Queues the kernel in this process.
    pub fn queue(&self, host: &Host, stream: Option<&CudaStream>) -> Result<(), Fault> {
        let Some((launch, stream)) = self.launch().zip(stream) else {
            return Self::call(host, Some(&self.runnable.through_triton));
        };
        // SAFETY: the launch was prepared in this context for arguments that the session keeps
        // alive, and it holds its kernel.
        unsafe { launch.on(stream) }.map_err(|error| match error.is_out_of_memory() {
            true => host.out_of_memory(),
            false => Failure::new(FailureKind::Crash, error.to_string()).into(),
        })
    }
}

/// The helper process, and how far it has served.
pub struct Protection {
    /// The helper, or why there is none.
    sandbox: Result<Sandbox, String>,
    baseline_time: Option<Duration>,
    served: bool,
    /// Why some candidate first ran in this process.
    gap: Option<String>,
}

impl Protection {
    pub fn new(sandbox: Result<Sandbox, String>) -> Self {
        Self {
            sandbox,
            baseline_time: None,
            served: false,
            gap: None,
        }
    }

    pub fn has_helper(&self) -> bool {
        self.sandbox.is_ok()
    }

    /// Gives the helper up, for `reason`.
    pub fn withdraw(&mut self, reason: &str) {
        if self.has_helper() {
            self.sandbox = Err(reason.to_owned());
        }
    }

    /// Waits for the helper to start and to map `arena`.
    pub fn attach(&mut self, arena: Span, stream: &CudaStream) {
        if let Ok(Err(error)) = self
            .sandbox
            .as_mut()
            .map(|sandbox| sandbox.attach(arena, stream))
        {
            self.withdraw(&format!("the helper could not start: {error}"));
        }
    }

    /// Runs the kernel to its end in the helper, and says whether it could. If not, the risk of
    /// running it in this process has been noted.
    pub fn run(
        &mut self,
        host: &Host,
        runner: &Runner,
        shared: Option<(Span, &CudaStream)>,
        context: &Context,
    ) -> Result<bool, Fault> {
        let prepared = runner.runnable.prepared.as_ref().map(Py::get);
        let gap = match (&mut self.sandbox, prepared.zip(shared)) {
            (Err(reason), _) => reason.clone(),
            (Ok(_), None) => "only Triton's launcher can start the kernel".to_owned(),
            (Ok(sandbox), Some((prepared, shared))) => {
                let cubin = Python::attach(|py| runner.runnable.cubin.as_bytes(py));
                let image = Image {
                    cubin,
                    name: &runner.runnable.name,
                    pointers: &prepared.pointers,
                    scratch: prepared.scratch.as_ref().map(|(scratch, _)| *scratch),
                };
                let kernel = (image, &prepared.launch);
                let limit = self
                    .baseline_time
                    .map(|time| HANG_ALLOWANCE + time * HANG_FACTOR);
                match sandbox.run(kernel, shared, limit, &mut || host.should_stop()) {
                    Ok(time) => {
                        self.baseline_time.get_or_insert(time);
                        self.served = true;
                        return Ok(true);
                    }
                    Err(SandboxError::Fault(reason)) => {
                        return Err(Failure::new(FailureKind::Crash, reason).into());
                    }
                    Err(hang @ SandboxError::Timeout(_)) => {
                        return Err(Failure::new(FailureKind::Timeout, hang.to_string()).into());
                    }
                    Err(SandboxError::Stopped) => return Err(Fault::Stopped),
                    Err(SandboxError::Unavailable(reason)) => {
                        let reason = format!("the helper was lost: {reason}");
                        self.withdraw(&reason);
                        reason
                    }
                }
            }
        };
        self.gap = Some(gap);
        context.note_risk();
        Ok(false)
    }

    /// Which protection applied, for the record.
    pub fn describe(&self) -> Option<String> {
        let who = if self.served {
            "some candidates"
        } else {
            "candidates"
        };
        match &self.gap {
            Some(gap) => Some(format!(
                "protection: {who} first ran in the calling process, each noted in the store beforehand, because {gap}"
            )),
            None => self.served.then(|| {
                "protection: every candidate first ran in a helper process, on copies".to_owned()
            }),
        }
    }
}
