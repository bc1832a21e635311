//! Running a candidate in a helper process, where a crash or a hang costs nothing else.

use std::time::Duration;

use tunewright_cuda::sandbox::{Image, Sandbox, SandboxError};
use tunewright_cuda::{CudaStream, Launch};
use tunewright_engine::store::{Failure, FailureKind, FirstRuns};
use tunewright_engine::{Context, Fault};

use crate::{HelperCommand, Span};

/// A candidate counts as hung after this long, plus [`HANG_FACTOR`] times the baseline's run.
const HANG_ALLOWANCE: Duration = Duration::from_secs(1);
const HANG_FACTOR: u32 = 20;

/// When a candidate counts as hung, if the baseline takes so long.
pub fn hang_limit(baseline: Duration) -> Duration {
    HANG_ALLOWANCE + baseline * HANG_FACTOR
}

/// Room for a helper's context with its kernels' local memory, and as much again for the program.
pub const HELPER_MEMORY: u64 = 2 << 30;

fn unprotected(reason: &str) -> Fault {
    Fault::Broken(format!(
        "invented configs need the helper process, but {reason}"
    ))
}

/// The helper process, and how far it has served.
pub(crate) struct Protection {
    /// The helper, or why there is none.
    sandbox: Result<Sandbox, String>,
    baseline_time: Option<Duration>,
    served: bool,
    /// Why some candidate first ran in this process.
    gap: Option<String>,
    /// What the helper cannot run is not run at all.
    is_required: bool,
}

impl Protection {
    /// Starts the helper without waiting for it, if there can be one.
    pub fn new(helper: Result<HelperCommand, String>, free_memory: u64) -> Self {
        let open = |HelperCommand { command, uuid }| match Sandbox::is_warm(&uuid) {
            false if free_memory < HELPER_MEMORY => {
                Err("the device has no room for a helper".to_owned())
            }
            _ => Ok(Sandbox::open(command, &uuid)),
        };
        Self {
            sandbox: helper.and_then(open),
            baseline_time: None,
            served: false,
            gap: None,
            is_required: false,
        }
    }

    pub fn has_helper(&self) -> bool {
        self.sandbox.is_ok()
    }

    /// Fails if there is no helper, and from now on wherever that cannot serve.
    pub fn require(&mut self) -> Result<(), Fault> {
        self.is_required = true;
        self.sandbox
            .as_ref()
            .map(drop)
            .map_err(|it| unprotected(it))
    }

    /// Gives the helper up, for `reason`.
    pub fn withdraw(&mut self, reason: &str) {
        if self.has_helper() {
            self.sandbox = Err(reason.to_owned());
        }
    }

    /// Waits for the helper to start, or to be replaced after it was lost.
    pub fn await_start(&mut self, should_stop: &mut dyn FnMut() -> bool) {
        if let Ok(sandbox) = &mut self.sandbox {
            sandbox.await_start(should_stop);
        }
    }

    /// Waits for the helper to start and to map `arena`.
    pub fn attach(&mut self, arena: Span, stream: &CudaStream) {
        let attach = |sandbox: &mut Sandbox| sandbox.attach(arena, stream);
        if let Ok(Err(error)) = self.sandbox.as_mut().map(attach) {
            self.withdraw(&format!("the helper could not start: {error}"));
        }
    }

    /// Runs the kernel to its end in the helper, and says whether it could. If not, the risk of
    /// running it in this process has been noted.
    pub fn run(
        &mut self,
        kernel: Option<(Image, &Launch)>,
        shared: Option<(Span, &CudaStream)>,
        should_stop: &mut dyn FnMut() -> bool,
        context: &Context,
    ) -> Result<bool, Fault> {
        let limit = self.baseline_time.map(hang_limit);
        let gap = match (&mut self.sandbox, kernel.zip(shared)) {
            (Err(reason), _) => reason.clone(),
            (Ok(_), None) => "only Triton's launcher can start the kernel".to_owned(),
            (Ok(sandbox), Some((kernel, shared))) => {
                match sandbox.run(kernel, shared, limit, should_stop) {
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
        if self.is_required {
            return Err(unprotected(&gap));
        }
        self.gap = Some(gap);
        context.note_risk();
        Ok(false)
    }

    pub fn first_runs(&self) -> Option<FirstRuns> {
        let in_helper = self.served.then_some(FirstRuns::InHelper);
        self.gap.clone().map(FirstRuns::InProcess).or(in_helper)
    }

    /// The same in words.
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
