//! Has `make` rebuild the targets that it keeps outside `{dir}`.
//!
//! It goes by the times of files, so it sees nothing to do when only a parameter has changed. Just
//! before it looks at a target, that is therefore made old, or removed if this search created it.
//! `make -B` would also run rules that are meant to run once, such as one that seeds a config file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, RwLock};
use std::time::{Duration, SystemTime};

use tunewright_engine::files::modified;
use tunewright_engine::mutex::lock;
use tunewright_engine::store::digest_file;

use crate::child::{Access, AccessKind, Observer, ancestors};
use crate::key::Places;

const MAKES: [&str; 3] = ["make", "gmake", "bmake"];

/// These notice other flags, and need help only where the build itself is timed.
const NINJAS: [&str; 2] = ["ninja", "samu"];

/// How compilers' outputs begin: ELF, archives, bitcode, WebAssembly, Java classes and fat binaries.
const MAGIC: [&[u8]; 7] = [
    b"\x7fELF",
    b"!<ar",
    b"!<th",
    b"BC\xc0\xde",
    b"\0asm",
    b"\xca\xfe\xba\xbe",
    b"\x50\xed\x55\xba",
];

/// Older than any source. `make` gives times near zero a meaning of their own.
const LONG_AGO: Duration = Duration::from_secs(24 * 60 * 60);

/// The targets outside `{dir}` that the builds so far have remade.
#[derive(Default)]
pub struct Targets {
    remade: BTreeMap<PathBuf, Target>,
    /// Compiled files that stayed as they were when they were made old.
    prebuilt: HashSet<PathBuf>,
}

#[derive(Default)]
struct Target {
    is_new: bool,
    digest: Option<String>,
    varies: bool,
}

impl Target {
    fn expire(&self, path: &Path) {
        // If this fails, the builds turn out to be all the same, and that is reported.
        if !(self.is_new && fs::remove_file(path).is_ok()) {
            set_time(path, SystemTime::UNIX_EPOCH + LONG_AGO);
        }
    }
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.remade.is_empty()
    }

    /// For a command that cannot be observed, and for the user's own next `make`.
    pub fn expire_all(&self) {
        for (path, target) in &self.remade {
            target.expire(path);
        }
    }

    /// Whether builds have left different contents at `path`.
    pub fn varies(&self, path: &Path) -> bool {
        self.remade.get(path).is_some_and(|target| target.varies)
    }
}

/// Follows one command that may run `make`.
pub struct Build<'a> {
    pub targets: &'a Mutex<Targets>,
    pub places: &'a Places,
    /// Whether a file is neither the candidate's own nor one of the `inputs`.
    pub is_shared: &'a (dyn Fn(&Path) -> bool + Sync),
    pub is_timed: bool,
    /// What is assumed if the command cannot be observed.
    pub may_use_make: bool,
    pub seen: Mutex<Seen>,
}

#[derive(Default)]
pub struct Seen {
    makes: HashSet<u32>,
    /// What `make` has looked at, with its time then if it was there.
    probed: BTreeMap<PathBuf, Option<SystemTime>>,
    makefiles: HashSet<PathBuf>,
    /// Made old in case they are targets.
    aged: Vec<PathBuf>,
    written: BTreeSet<PathBuf>,
    has_worked: bool,
    ends_with_make: bool,
    is_blind: bool,
}

/// What `make` did in a command.
pub struct Made {
    /// It wrote no file, nor did anything that it started.
    pub was_idle: bool,
    /// It started no program, nor did the command after it.
    pub did_nothing_else: bool,
    /// The digests of the targets and compiled files that the command wrote outside `{dir}`.
    pub digests: Vec<String>,
}

impl Build<'_> {
    fn look_at(&self, path: PathBuf, seen: &mut Seen) {
        if seen.probed.contains_key(&path) || seen.makefiles.contains(&path) {
            return;
        }
        let (targets, time) = (lock(self.targets), modified(&path));
        match targets.remade.get(&path) {
            _ if seen.written.contains(&path) => {}
            Some(target) => target.expire(&path),
            None if is_compiled(&path) && !targets.prebuilt.contains(&path) => {
                Target::default().expire(&path);
                seen.aged.push(path.clone());
            }
            None => {}
        }
        seen.probed.insert(path, time);
    }

    /// Learns the targets. `None` if `make` did not run.
    pub fn finish(self, has_succeeded: bool) -> Option<Made> {
        let seen = &mut *lock(&self.seen);
        let targets = &mut *lock(self.targets);
        let long_ago = Some(SystemTime::UNIX_EPOCH + LONG_AGO);
        if seen.is_blind {
            for path in self.places.all_files() {
                let (then, now) = (seen.probed.get(&path).copied(), modified(&path));
                if (self.is_shared)(&path) && then != Some(now) && now != long_ago {
                    // A new file need not be a target, so it is only ever made old.
                    seen.probed.insert(path.clone(), now);
                    seen.has_worked |= seen.written.insert(path);
                }
            }
        }
        for path in &seen.aged {
            if let Some(Some(time)) = seen.probed.get(path).filter(|_| modified(path) == long_ago) {
                set_time(path, *time);
                targets.prebuilt.extend(has_succeeded.then(|| path.clone()));
            }
        }
        if seen.makes.is_empty() && !seen.is_blind {
            return None;
        }
        let mut digests = Vec::new();
        for path in seen.written.iter().filter(|path| path.is_file()) {
            let digest = digest_file(path).unwrap_or_default();
            if let Some(time) = seen.probed.get(path) {
                let target = targets.remade.entry(path.clone()).or_default();
                target.is_new |= time.is_none() && target.digest.is_none();
                target.varies |= target
                    .digest
                    .replace(digest.clone())
                    .is_some_and(|it| it != digest);
            }
            let is_product = seen.probed.contains_key(path) || is_compiled(path);
            digests.extend((is_product && !self.places.is_ignored(path)).then_some(digest));
        }
        Some(Made {
            was_idle: !seen.has_worked,
            did_nothing_else: seen.ends_with_make,
            digests,
        })
    }
}

impl Observer for Build<'_> {
    fn access(&self, access: &Access) {
        let seen = &mut *lock(&self.seen);
        let &Access { kind, pid, .. } = access;
        if kind == AccessKind::Execute {
            let is_one_of = |names: &[&str]| names.iter().any(|name| access.path.ends_with(name));
            seen.ends_with_make = is_one_of(&MAKES) || (self.is_timed && is_one_of(&NINJAS));
            seen.makes.extend(seen.ends_with_make.then_some(pid));
            return;
        }
        let (is_make, writes) = (seen.makes.contains(&pid), kind == AccessKind::Write);
        if !(is_make || writes || kind == AccessKind::Append)
            || access.path.starts_with("/dev/null")
        {
            return;
        }
        if !is_make && !seen.has_worked && !seen.makes.is_empty() {
            seen.has_worked = ancestors(pid).any(|pid| seen.makes.contains(&pid));
        }
        let path = self.places.normal(&access.path);
        match kind {
            _ if !(self.is_shared)(&path) => {}
            AccessKind::Probe => self.look_at(path, seen),
            AccessKind::Read => drop(seen.makefiles.insert(path)),
            // A log is no product, but `touch` opens a target in the same way.
            _ if writes || seen.probed.contains_key(&path) => drop(seen.written.insert(path)),
            _ => {}
        }
    }

    fn blinded(&self) {
        let seen = &mut *lock(&self.seen);
        if self.may_use_make && !std::mem::replace(&mut seen.is_blind, true) {
            let files = self.places.all_files().into_iter();
            for path in files.filter(|path| (self.is_shared)(path)) {
                self.look_at(path, seen);
            }
        }
    }
}

fn is_compiled(path: &Path) -> bool {
    let mut start = [0; 4];
    // Opening a pipe would wait for ever.
    path.is_file()
        && File::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && (MAGIC.contains(&&start[..]) || path.extension().is_some_and(|it| it == "ptx"))
}

fn set_time(path: &Path, time: SystemTime) {
    let _ = File::open(path).and_then(|file| file.set_modified(time));
}

#[derive(Default)]
pub struct Rebuilds {
    pub(super) targets: Mutex<Targets>,
    /// Written by a build that shares targets with the others, and read by any other command.
    pub(super) sharing: RwLock<()>,
    /// The first command that gave each product.
    pub(super) products: Mutex<HashMap<String, String>>,
    /// Another command gave one of them too.
    pub(super) has_repeated: OnceLock<()>,
}
