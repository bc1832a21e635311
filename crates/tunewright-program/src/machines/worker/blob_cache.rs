//! A worker's folder: each file that it was sent, by digest, and the copies that commands work on.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use tempfile::TempDir;
use tunewright_engine::files::{FileStamp, discard, entries, name_of};
use tunewright_engine::lock::FileLock;
use tunewright_engine::store::digest;

use crate::machines::payload::{
    Digests, EntryKind, Payload, PayloadEntry, SETTLED, is_inside, make_room, would_leave,
};
use crate::machines::protocol::{CANDIDATE, RemoteCommand};

/// Beyond either of these, the files that have been unused for longest are dropped.
const MAX_FILES: usize = 4096;
const MAX_BYTES: u64 = 8 << 30;

const SENT: &str = "sent";
const COPIES: &str = "work";
const LOCK: &str = "lock";

pub struct BlobCache {
    folder: TempDir,
    /// Shows other workers that the folder is in use.
    _lock: Option<FileLock>,
    /// For each digest, the last order that needed it, and its size.
    kept: HashMap<String, (u64, u64)>,
    orders: u64,
    /// The copies, as they were when they were made.
    placed: HashMap<PathBuf, (EntryKind, FileStamp)>,
    candidate: String,
}

impl BlobCache {
    pub fn new() -> io::Result<Self> {
        // Locks may not reach the other hosts that share a folder.
        let host = digest([rustix::system::uname().nodename().to_bytes()]);
        let prefix = format!("tunewright-worker-{}-", &host[..8]);
        sweep(&prefix);
        let folder = tempfile::Builder::new()
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        let _lock = FileLock::on(lock.as_file().try_clone()?, false).ok();
        lock.persist(folder.path().join(LOCK))?;
        fs::create_dir(folder.path().join(SENT))?;
        fs::create_dir(folder.path().join(COPIES))?;
        Ok(Self {
            _lock,
            folder,
            kept: HashMap::new(),
            orders: 0,
            placed: HashMap::new(),
            candidate: String::new(),
        })
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join(COPIES)
    }

    pub fn path_of(&self, digest: &str) -> PathBuf {
        self.folder.path().join(SENT).join(digest)
    }

    /// The digests that have to be sent for `order`. From now on they count as kept.
    pub fn lacks(&mut self, order: &RemoteCommand) -> io::Result<Vec<String>> {
        let written = order
            .wanted
            .iter()
            .chain(&order.wanted_folder)
            .chain(&order.stdout);
        let mut names = written.chain([&order.folder]);
        if let Some(name) = names.find(|name| !is_inside(name)) {
            return Err(would_leave(name));
        }
        self.orders += 1;
        let mut missing = Vec::new();
        for entry in &order.entries {
            let EntryKind::File { contents, .. } = &entry.kind else {
                continue;
            };
            if !contents.digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                return Err(would_leave(contents.digest.as_ref()));
            }
            let last_use = (self.orders, contents.size);
            if self
                .kept
                .insert(contents.digest.clone(), last_use)
                .is_none()
            {
                missing.push(contents.digest.clone());
            }
        }
        if !missing.is_empty() {
            self.thin_out()?;
        }
        Ok(missing)
    }

    fn thin_out(&mut self) -> io::Result<()> {
        let spare = || self.kept.iter().filter(|(_, kept)| kept.0 < self.orders);
        let bytes = spare().fold(0, |sum: u64, (_, kept)| sum.saturating_add(kept.1));
        if spare().count() > MAX_FILES || bytes > MAX_BYTES {
            let mut spare: Vec<_> = spare()
                .map(|(digest, kept)| (kept.0, digest.clone()))
                .collect();
            spare.sort();
            for (_, digest) in &spare[..spare.len().div_ceil(2)] {
                self.kept.remove(digest);
                fs::remove_file(self.path_of(digest))?;
            }
        }
        Ok(())
    }

    /// Gives the files of `order` their names, and removes its old results and all else that an
    /// earlier run left in `{dir}`.
    pub fn lay_out(&mut self, order: &RemoteCommand) -> io::Result<()> {
        let root = self.root();
        if self.candidate != order.candidate {
            self.candidate.clone_from(&order.candidate);
            self.placed.retain(|name, _| !name.starts_with(CANDIDATE));
            let _ = fs::remove_dir_all(root.join(CANDIDATE));
        }
        let sent = order
            .entries
            .iter()
            .flat_map(|entry| entry.name.ancestors());
        keep_only(&root, CANDIDATE.as_ref(), &sent.collect());
        make_room(&root, &order.folder, &EntryKind::Folder)?;
        for name in &order.wanted {
            let _ = fs::remove_file(root.join(name));
        }
        for PayloadEntry { name, kind } in &order.entries {
            let found = root.join(name).symlink_metadata();
            if found.is_ok_and(|found| self.placed_as(name, &found) == Some(kind)) {
                continue;
            }
            let path = make_room(&root, name, kind)?;
            if let EntryKind::File {
                contents,
                executable,
            } = kind
            {
                let mut copy = File::create_new(&path)?;
                io::copy(&mut File::open(self.path_of(&contents.digest))?, &mut copy)?;
                let mode = if *executable { 0o755 } else { 0o644 };
                copy.set_permissions(Permissions::from_mode(mode))?;
                // So that even a write in the same tick of the clock shows.
                copy.set_modified(SystemTime::now() - SETTLED)?;
                let stamp = FileStamp::of(&copy.metadata()?);
                self.placed.insert(name.clone(), (kind.clone(), stamp));
            }
        }
        Ok(())
    }

    /// What a copy was made as, if it has not changed since.
    fn placed_as(&self, name: &Path, found: &Metadata) -> Option<&EntryKind> {
        let (kind, then) = self.placed.get(name)?;
        (*then == FileStamp::of(found)).then_some(kind)
    }

    /// What the command has written of the files that `order` wants.
    pub fn gather(&self, order: &RemoteCommand) -> io::Result<Payload> {
        let (root, mut payload) = (self.root(), Payload::default());
        let is_new = |name: &Path, found: &Metadata| self.placed_as(name, found).is_none();
        let folder = order.wanted_folder.as_ref();
        let files = order.wanted.iter().filter(|name| {
            root.join(name).is_file() && folder.is_none_or(|folder| !name.starts_with(folder))
        });
        for name in folder.into_iter().chain(files) {
            payload.add((name, &root.join(name)), &Digests::default(), &is_new)?;
        }
        Ok(payload)
    }
}

/// Removes all that `folder` holds but for `names`. Both start at `root`.
fn keep_only(root: &Path, folder: &Path, names: &HashSet<&Path>) {
    for path in entries(&root.join(folder)) {
        let name = folder.join(path.file_name().unwrap_or_default());
        if !names.contains(&*name) {
            discard(&path);
        } else if !path.is_symlink() {
            keep_only(root, &name, names);
        }
    }
}

/// Removes the folders of workers that were killed.
fn sweep(prefix: &str) {
    for folder in entries(&std::env::temp_dir()) {
        let lock = folder.join(LOCK);
        if name_of(&folder).starts_with(prefix)
            && lock.is_file()
            && File::open(lock).is_ok_and(|lock| FileLock::on(lock, false).is_ok())
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
