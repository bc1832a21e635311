//! Names files after the process that made them, so that others can tell when it has ended
//! without relying on locks.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;

use super::digest;
use crate::files::{entries, modified, name_of};

/// A file of a process that cannot be seen from here is left alone until it is this old. No trial
/// takes so long, and no clock is so far off.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

const DIGEST_CHARS: usize = 8;

/// The field of `/proc/PID/stat` that holds the start time, counted from the one after the state.
const START_TIME_FIELD: usize = 18;

/// One process, among all that ever share a store.
#[derive(Debug)]
pub(super) struct Process {
    host: String,
    boot: String,
    pid_space: String,
    pid: String,
    /// Empty where the system does not say.
    start: String,
}

impl Process {
    pub fn current() -> Self {
        let short = |bytes: &[u8]| digest([bytes])[..DIGEST_CHARS].to_owned();
        let host = short(rustix::system::uname().nodename().to_bytes());
        let boot = fs::read("/proc/sys/kernel/random/boot_id");
        let pid_space = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let pid = std::process::id().to_string();
        // A `/proc` from outside this container numbers processes otherwise.
        let is_visible = fs::read_link("/proc/self").is_ok_and(|own| own == Path::new(&pid));
        Self {
            boot: boot.map_or_else(|_| host.clone(), |id| short(&id)),
            host,
            pid_space: short(pid_space.as_os_str().as_encoded_bytes()),
            start: start_time(&pid)
                .ok()
                .flatten()
                .filter(|_| is_visible)
                .unwrap_or_default(),
            pid,
        }
    }

    /// How the names of its files of this `kind` begin. A kind has no `-` in it.
    pub fn prefix(&self, kind: &str) -> String {
        let Self {
            host,
            boot,
            pid_space,
            pid,
            start,
        } = self;
        format!("{kind}-{host}-{boot}-{pid_space}-{pid}-{start}-")
    }

    pub fn maker_of(file: &Path) -> Option<Self> {
        let mut parts = file.file_name()?.to_str()?.split('-').skip(1);
        let mut next = || parts.next().map(str::to_owned);
        Some(Self {
            host: next()?,
            boot: next()?,
            pid_space: next()?,
            pid: next()?,
            start: next()?,
        })
    }

    /// Whether the process that made `file` has ended. In doubt, it has not. With `holds_lock`,
    /// this process has a working lock that the other would have if it were running.
    pub fn outlived_maker_of(&self, file: &Path, holds_lock: bool) -> bool {
        match Self::maker_of(file) {
            Some(maker) if self.can_see(&maker) => {
                start_time(&maker.pid).is_ok_and(|start| start != Some(maker.start))
            }
            // Some cluster file systems lock only within each machine.
            Some(maker) if holds_lock && self.shares_machine_with(&maker) => true,
            _ => age(file).is_some_and(|age| age > ABANDONED_AFTER),
        }
    }

    fn can_see(&self, other: &Self) -> bool {
        (&other.boot, &other.pid_space) == (&self.boot, &self.pid_space)
            && !other.start.is_empty()
            && !self.start.is_empty()
    }

    /// Also in another container, or before a reboot.
    fn shares_machine_with(&self, other: &Self) -> bool {
        other.boot == self.boot || other.host == self.host
    }
}

/// The files of `kind` in `folder`, whoever made them.
pub(super) fn files_of_kind(folder: &Path, kind: &str) -> Vec<PathBuf> {
    let prefix = format!("{kind}-");
    let is_of_kind = |file: &PathBuf| name_of(file).starts_with(&prefix);
    entries(folder).filter(is_of_kind).collect()
}

pub(super) fn age(file: &Path) -> Option<Duration> {
    modified(file)?.elapsed().ok()
}

/// Tells a running process from an earlier one with its number. `None` if it has ended.
fn start_time(pid: &str) -> io::Result<Option<String>> {
    let stat = match fs::read(format!("/proc/{pid}/stat")) {
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::SRCH)
            ) =>
        {
            return Ok(None);
        }
        stat => stat?,
    };
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    let is_running = fields
        .next()
        .is_some_and(|state| !matches!(state, "Z" | "X"));
    let start = fields.nth(START_TIME_FIELD).filter(|_| is_running);
    Ok(start.map(str::to_owned))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_process_counts_as_ended_only_when_that_is_certain_or_its_file_is_old() {
        let (folder, own) = (tempfile::tempdir().unwrap(), Process::current());
        let ended = |maker: Process, age: Duration| {
            let path = folder.path().join(maker.prefix("kind"));
            let file = fs::File::create(&path).unwrap();
            file.set_modified(SystemTime::now() - age).unwrap();
            [false, true].map(|holds_lock| own.outlived_maker_of(&path, holds_lock))
        };
        let with_the_same_number = Process {
            start: "0".into(),
            ..Process::current()
        };
        let in_another_container = Process {
            host: "other".into(),
            pid_space: "other".into(),
            ..Process::current()
        };
        let elsewhere = || Process {
            host: "other".into(),
            boot: "other".into(),
            ..Process::current()
        };
        let (new, old) = (Duration::ZERO, 2 * ABANDONED_AFTER);
        assert_eq!(ended(Process::current(), old), [false, false]);
        assert_eq!(ended(with_the_same_number, new), [true, true]);
        assert_eq!(ended(in_another_container, new), [false, true]);
        assert_eq!(ended(elsewhere(), new), [false, false]);
        assert_eq!(ended(elsewhere(), old), [true, true]);
    }
}
