//! What a command is seen to do with a file.

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// Asks whether it exists, or for its size or time.
    Probe,
    Read,
    Execute,
    /// Opens it for both reading and writing.
    Update,
    /// Opens it for writing, and keeps what it holds.
    Append,
    /// Creates, replaces or removes it.
    Write,
}

impl AccessKind {
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Execute | Self::Update)
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Update | Self::Append | Self::Write)
    }
}

pub struct Access {
    /// Absolute, and otherwise as the process wrote it.
    pub path: PathBuf,
    pub was_relative: bool,
    pub kind: AccessKind,
    /// The thread that does it.
    pub pid: u32,
}

pub trait Observer: Sync {
    /// Called before the access happens, while the process waits.
    fn access(&self, access: &Access);

    /// The system does not show what some process does.
    fn blinded(&self) {}
}
