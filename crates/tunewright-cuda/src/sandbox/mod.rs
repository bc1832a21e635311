//! Runs a kernel in a helper process with a CUDA context of its own, on memory that this process
//! shares with it. A fault or a hang then costs the helper, and this process's context lives on.

mod helper;
mod process;
mod protocol;

use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use helper::serve;
use process::Process;
use protocol::Request;
pub use protocol::{SandboxError, Scratch};

use crate::driver::read;
use crate::{CudaStream, Launch, Span, sys};

/// Far more than creating a context takes, even on a busy host.
const START_LIMIT: Duration = Duration::from_secs(30);

/// Helpers between tunings. Each exits by itself when it has been idle for long.
static IDLE: Mutex<Vec<Process>> = Mutex::new(Vec::new());

/// A compiled kernel, as the helper needs it.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    /// The cubin.
    pub cubin: &'a [u8],
    /// The function's name in it.
    pub name: &'a str,
    /// The parameters that may point into the shared memory.
    pub pointers: &'a [usize],
    /// What it needs besides.
    pub scratch: Option<Scratch>,
}

/// One tuning's use of a helper. A helper that is lost is replaced for the next kernel.
#[derive(Debug)]
pub struct Sandbox {
    command: Vec<OsString>,
    uuid: String,
    process: Option<Process>,
    /// Where the helper sees the shared memory.
    mapped_at: Option<u64>,
    loaded: Vec<u8>,
}

impl Sandbox {
    /// Takes the idle helper of the GPU called `uuid`, or starts one without waiting for it.
    /// `command` must start a process that calls [`serve`].
    pub fn open(command: Vec<OsString>, uuid: &str) -> Self {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        idle.retain(Process::is_alive_and_ours);
        let found = idle.iter().position(|process| process.uuid == uuid);
        let process = found.map(|place| idle.swap_remove(place));
        Self {
            process: process.or_else(|| Process::spawn(&command, uuid).ok()),
            command,
            uuid: uuid.to_owned(),
            mapped_at: None,
            loaded: Vec::new(),
        }
    }

    /// Whether a helper for the GPU called `uuid` holds its context already.
    pub fn is_warm(uuid: &str) -> bool {
        let idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        idle.iter()
            .any(|process| process.uuid == uuid && process.is_alive_and_ours())
    }

    /// Waits until a helper has its context, which [`Sandbox::attach`] would otherwise do.
    pub fn await_start(&mut self, should_stop: &mut dyn FnMut() -> bool) {
        if self.mapped_at.is_some() {
            return;
        }
        let spawn = || Process::spawn(&self.command, &self.uuid).ok();
        self.process = self.process.take().or_else(spawn);
        // With nothing attached it only answers. A failure shows again on attaching.
        let _ = self.ask(&Request::Detach, &[], Some(START_LIMIT), should_stop);
    }

    /// Has the helper map `shared`, which must be a whole [`Buffer`](crate::Buffer), the same one
    /// each time, that outlives this sandbox. Gives the address at which the helper sees it.
    pub fn attach(&mut self, shared: Span, stream: &CudaStream) -> Result<u64, SandboxError> {
        if let Some(address) = self.mapped_at {
            return Ok(address);
        }
        let unavailable = |error: &dyn ToString| SandboxError::Unavailable(error.to_string());
        // SAFETY: the pointer is to a local, and the driver checks the address.
        let export = |out| unsafe { sys::cuIpcGetMemHandle(out, shared.address) };
        let handle = stream.within(|| read(sys::CUipcMemHandle { reserved: [0; 64] }, export));
        let handle = handle.map_err(|error| unavailable(&error))?.reserved;
        let handle = handle.map(|byte| byte.to_ne_bytes()[0]);
        let attach = |process: &mut Process| {
            let deadline = Instant::now() + START_LIMIT;
            process.ask(&Request::Attach, &handle, Some(deadline), &mut || false)
        };
        // An idle helper may have been on its way out, so a fresh one gets a turn.
        let kept = self.process.take();
        let (address, process) = match kept.and_then(|mut p| Some((attach(&mut p).ok()?, p))) {
            Some(attached) => attached,
            None => {
                let spawned = Process::spawn(&self.command, &self.uuid);
                let mut process = spawned.map_err(|error| unavailable(&error))?;
                (
                    attach(&mut process).map_err(|error| unavailable(&error))?,
                    process,
                )
            }
        };
        (self.process, self.mapped_at) = (Some(process), Some(address));
        Ok(address)
    }

    /// Runs `launch` to its end in the helper, after all work queued on `stream`. While it waits
    /// it polls `should_stop`.
    pub fn run(
        &mut self,
        (image, launch): (Image, &Launch),
        (shared, stream): (Span, &CudaStream),
        limit: Option<Duration>,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<Duration, SandboxError> {
        let mapped_at = self.attach(shared, stream)?;
        let mut launch = Box::new(launch.clone());
        let parameters = &mut launch.parameters;
        for &place in image.pointers {
            if (shared.address..shared.end()).contains(&parameters[place]) {
                parameters[place] = parameters[place] - shared.address + mapped_at;
            }
        }
        let synchronized = stream.synchronize();
        synchronized.map_err(|error| SandboxError::Unavailable(error.to_string()))?;
        if self.loaded != image.cubin {
            let load = Request::Load {
                name: image.name.to_owned(),
                shared: launch.geometry.shared,
            };
            let loaded = self.ask(&load, image.cubin, Some(START_LIMIT), should_stop);
            loaded.map_err(|error| match error {
                SandboxError::Stopped => error,
                _ => SandboxError::Unavailable(error.to_string()),
            })?;
            self.loaded = image.cubin.to_vec();
        }
        let run = Request::Run {
            launch,
            scratch: image.scratch,
        };
        let began = Instant::now();
        self.ask(&run, &[], limit, should_stop)?;
        Ok(began.elapsed())
    }

    /// Any failure ends the helper, since a context does not recover from a fault.
    fn ask(
        &mut self,
        request: &Request,
        payload: &[u8],
        limit: Option<Duration>,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<u64, SandboxError> {
        let gone = || SandboxError::Unavailable("the helper is gone".to_owned());
        let process = self.process.as_mut().ok_or_else(gone)?;
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        let answer = process.ask(request, payload, deadline, should_stop);
        if answer.is_err() {
            (self.process, self.mapped_at, self.loaded) = (None, None, Vec::new());
        }
        answer
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.mapped_at.is_some() {
            let _ = self.ask(&Request::Detach, &[], Some(START_LIMIT), &mut || false);
        }
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        idle.extend(self.process.take());
    }
}
