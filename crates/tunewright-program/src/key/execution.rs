//! Takes in what the processes of one command do.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use tunewright_engine::files::entries;
use tunewright_engine::mutex::lock;
use tunewright_engine::secrets::{Secrets, is_env_file};
use tunewright_engine::text_file;

use super::Tracker;
use super::accesses::CommandRun;
use crate::Stage;
use crate::child::{Access, AccessKind, Observer};
use crate::commands::Workspace;

/// These have a server do their work, out of sight.
const CLIENTS: [&str; 11] = [
    "docker", "podman", "bazel", "bazelisk", "buck2", "gradle", "gradlew", "mvnd", "sccache",
    "ssh", "srun",
];

const GPU_DEVICES: [&str; 4] = ["/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg"];

/// One execution of a command.
pub struct Execution<'t> {
    pub tracker: &'t Tracker<'t>,
    pub command: CommandRun,
    /// Holds the candidates' folders.
    pub scratch: &'t Path,
    pub prepared: Option<&'t Path>,
    pub importers: Mutex<Importers>,
}

/// Python's importer lists a folder once in each process, right after it has asked for its time.
#[derive(Default)]
pub struct Importers {
    last_probe: HashMap<u32, PathBuf>,
    listed: HashSet<(u32, PathBuf)>,
}

impl Importers {
    fn is_importing(&mut self, access: &Access) -> bool {
        let (path, kind, pid) = (&access.path, access.kind, access.pid);
        let before = match kind {
            AccessKind::Probe => self.last_probe.insert(pid, path.clone()),
            _ => self.last_probe.remove(&pid),
        };
        let is_python = |exe: PathBuf| exe.to_string_lossy().contains("python");
        let is_module = |it: PathBuf| it.extension().is_some_and(|it| it == "py");
        kind == AccessKind::Read
            && before.as_ref() == Some(path)
            && entries(path).any(is_module)
            && fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(is_python)
            && self.listed.insert((pid, path.clone()))
    }
}

impl Execution<'_> {
    fn is_scratch(&self, path: &Path) -> bool {
        (path.starts_with(self.scratch) && !self.tracker.places().folder.starts_with(self.scratch))
            || self.prepared.is_some_and(|it| path.starts_with(it))
    }

    fn note(&self, access: &Access) {
        let (tracker, places) = (self.tracker, self.tracker.places());
        let mut path = places.normal(&access.path);
        // A link in a candidate's folder may lead to an input.
        if self.is_scratch(&path) && access.kind.reads() {
            path = path.canonicalize().unwrap_or(path);
        }
        if self.is_scratch(&path) || places.is_ignored(&path) {
            return;
        }
        if access.kind == AccessKind::Read && is_env_file(&path) {
            let mut secrets = Secrets::default();
            secrets.add_env_file(&text_file::read(&path).unwrap_or_default());
            secrets.register();
        }
        let accesses = &mut *lock(&tracker.accesses);
        if lock(&self.importers).is_importing(access) && places.in_project(&path, false).is_some() {
            accesses.import_folders.insert(path);
        } else {
            accesses.note(&Access { path, ..*access }, self.command, places);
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
    fn access(&self, access: &Access) {
        let (path, kind) = (&access.path, access.kind);
        let tracker = self.tracker;
        let text = path.to_string_lossy();
        let is_gpu =
            GPU_DEVICES.iter().any(|it| text.starts_with(it)) || text.ends_with("/libcuda.so.1");
        if is_gpu && kind != AccessKind::Probe && path.exists() {
            lock(&tracker.accesses).uses_gpu = true;
        }
        if kind == AccessKind::Execute
            && let Ok(program) = path.metadata()
        {
            let gains_privileges = program.mode() & 0o4000 != 0
                && program.uid() != rustix::process::geteuid().as_raw();
            (tracker.must_not_observe).fetch_or(gains_privileges, Ordering::Relaxed);
            if gains_privileges || CLIENTS.iter().any(|name| path.ends_with(name)) {
                self.blinded();
            }
            // The kernel starts it with no call of its own.
            if let Some(interpreter) = program.is_file().then(|| interpreter_of(path)).flatten() {
                self.note(&Access {
                    path: interpreter,
                    was_relative: false,
                    kind: AccessKind::Read,
                    pid: access.pid,
                });
            }
        }
        self.note(access);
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

impl Tracker<'_> {
    /// Runs a candidate's `command`, which is given an observer if it can have one.
    pub fn around<T>(
        &self,
        stage: Stage,
        workspace: &Workspace,
        command: impl Fn(Option<&dyn Observer>) -> T,
    ) -> T {
        let execution = Execution {
            tracker: self,
            command: CommandRun {
                id: RandomState::new().hash_one(stage),
                is_last_step: self.file.steps().last().is_some_and(|it| it.stage == stage),
            },
            importers: Mutex::default(),
            scratch: workspace.root(),
            prepared: workspace.prepared.as_deref(),
        };
        let may_observe = || !self.must_not_observe.load(Ordering::Relaxed);
        let result = self.outputs.around(stage, &workspace.choice.config, || {
            let observed = may_observe().then(|| command(Some(&execution)));
            observed
                .filter(|_| may_observe())
                .unwrap_or_else(|| command(None))
        });
        let accesses = &mut *lock(&self.accesses);
        if accesses.counts_folder() {
            accesses.survey(self.places());
        }
        if std::mem::take(&mut accesses.has_grown) {
            self.save(accesses);
        }
        result
    }
}
