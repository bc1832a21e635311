//! What a process and its helper say to each other. Both are the same build, so there is no version.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Launch;

/// Memory that a launch needs for itself alone. The helper allocates its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scratch {
    /// The parameter that points to it.
    pub parameter: usize,
    /// Its size in bytes.
    pub length: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Map the memory whose handle is the payload, and answer with its address.
    Attach,
    /// Load the cubin that is the payload, in place of the last.
    Load { name: String, shared: u32 },
    /// Launch the loaded kernel and wait for it.
    Run {
        launch: Box<Launch>,
        scratch: Option<Scratch>,
    },
    /// Give up the memory and the kernel.
    Detach,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Done(u64),
    Failed { reason: String, out_of_memory: bool },
}

/// Why a kernel did not run to its end in the helper.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SandboxError {
    /// The kernel made an illegal access, tripped an assert or was refused at launch.
    #[error("{0}")]
    Fault(String),
    /// The kernel was still running at its deadline.
    #[error("it was still running after {0:.1?}")]
    Timeout(Duration),
    /// The caller asked to stop waiting.
    #[error("interrupted")]
    Stopped,
    /// There is no helper, through no fault of the kernel's.
    #[error("{0}")]
    Unavailable(String),
}
