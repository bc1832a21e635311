//! Takes in what the processes of one command do.

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use tunewright_engine::mutex::lock;

use super::Tracker;
use crate::child::{Access, Observer, Use};

/// These have a server do their work, out of sight.
const CLIENTS: [&str; 11] = [
    "docker", "podman", "bazel", "bazelisk", "buck2", "gradle", "gradlew", "mvnd", "sccache",
    "ssh", "srun",
];

const GPU_DEVICES: [&str; 4] = ["/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg"];

/// One execution of a command.
pub struct Execution<'t> {
    pub tracker: &'t Tracker<'t>,
    /// Random, so that it differs from those of an interrupted run too.
    pub id: u64,
    /// Holds the candidates' folders.
    pub scratch: &'t Path,
    pub prepared: Option<&'t Path>,
}

impl Execution<'_> {
    fn note(&self, path: &Path, was_relative: bool, kind: Use) {
        let (tracker, places) = (self.tracker, self.tracker.places());
        let path = places.normal(path);
        let is_scratch = (path.starts_with(self.scratch)
            && !places.folder.starts_with(self.scratch))
            || self
                .prepared
                .is_some_and(|prepared| path.starts_with(prepared));
        if !is_scratch && !places.is_ignored(&path) {
            let access = Access {
                path,
                was_relative,
                kind,
            };
            lock(&tracker.accesses).note(&access, self.id, places);
        }
    }
}

/// The absolute path in a script's `#!` line.
fn interpreter_of(program: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let length = fs::File::open(program).ok()?.read(&mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    Some(PathBuf::from(line.split_whitespace().next()?)).filter(|path| path.is_absolute())
}

impl Observer for Execution<'_> {
    fn access(
        &self,
        Access {
            path,
            was_relative,
            kind,
        }: Access,
    ) {
        let tracker = self.tracker;
        let text = path.to_string_lossy();
        let is_gpu =
            GPU_DEVICES.iter().any(|it| text.starts_with(it)) || text.ends_with("/libcuda.so.1");
        if is_gpu && kind != Use::Probe && path.exists() {
            lock(&tracker.accesses).uses_gpu = true;
        }
        if kind == Use::Execute
            && let Ok(program) = path.metadata()
        {
            let gains_privileges = program.mode() & 0o4000 != 0
                && program.uid() != rustix::process::geteuid().as_raw();
            (tracker.must_not_observe).fetch_or(gains_privileges, Ordering::Relaxed);
            if gains_privileges || CLIENTS.iter().any(|name| path.ends_with(name)) {
                self.blinded();
            }
            // The kernel starts it with no call of its own.
            if let Some(interpreter) = program.is_file().then(|| interpreter_of(&path)).flatten() {
                self.note(&interpreter, false, Use::Read);
            }
        }
        self.note(&path, was_relative, kind);
    }

    fn blinded(&self) {
        let accesses = &mut *lock(&self.tracker.accesses);
        if !accesses.counts_folder() {
            accesses.survey(self.tracker.places());
            accesses.uses_gpu |= ["/dev/nvidiactl", "/dev/kfd"]
                .iter()
                .any(|it| Path::new(it).exists());
        }
    }
}
