//! Finds and kills what a command started outside its process group, as `timeout` and `setsid` do.
//!
//! Such a process still has the command's mark in its environment or among its limits, or its pipe
//! as output.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tunewright_engine::files::{entries, name_of};

/// Lists the marks of a command and of those that it runs within.
pub const VARIABLE: &str = "TUNEWRIGHT_COMMAND";

/// A process may start another just before it is killed, but this must end.
const MAX_ROUNDS: usize = 16;

/// No system hands out all of its process ids in this time.
const SHORT: Duration = Duration::from_millis(500);

const MIN_MARK: u64 = 10_u64.pow(15);

static INHERITED: LazyLock<String> = LazyLock::new(|| std::env::var(VARIABLE).unwrap_or_default());

pub struct Descendants {
    /// Of a fixed length, since the size of the environment can affect timings.
    pub mark: String,
    /// What `/proc` calls the command's output.
    pipe: PathBuf,
}

impl Descendants {
    pub fn new(output: impl AsFd) -> std::io::Result<Self> {
        Ok(Self {
            mark: (MIN_MARK + RandomState::new().hash_one(std::process::id()) % MIN_MARK)
                .to_string(),
            pipe: format!("pipe:[{}]", rustix::fs::fstat(output)?.st_ino).into(),
        })
    }

    /// The command's value of [`VARIABLE`].
    pub fn marks(&self) -> String {
        format!("{}:{}", *INHERITED, self.mark)
    }

    /// Makes the mark the limit on the file locks of `first`. Linux ignores that limit, and it is
    /// inherited also by a process that clears its environment.
    pub fn brand(&self, first: Pid) {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
            let limit = Rlimit {
                current: self.mark.parse().ok(),
                ..getrlimit(Resource::Locks)
            };
            let _ = prlimit(Some(first), Resource::Locks, limit);
        }
    }

    /// Kills those of the command `first`, which was started `age` ago.
    pub fn kill(&self, first: Pid, age: Duration) {
        let mut killed = vec![first];
        for _ in 0..MAX_ROUNDS {
            let count = killed.len();
            for pid in started_since(first, age) {
                if !killed.contains(&pid) && self.includes(pid) {
                    // It may have ended by now.
                    let _ = kill_process(pid, Signal::KILL);
                    killed.push(pid);
                }
            }
            if killed.len() == count {
                return;
            }
        }
    }

    fn includes(&self, pid: Pid) -> bool {
        let process = Path::new("/proc").join(pid.as_raw_nonzero().to_string());
        let writes = |fd| fs::read_link(process.join(fd)).is_ok_and(|to| to == self.pipe);
        let is_marked = |text: Vec<u8>| {
            let mut variables = text.split(|byte| *byte == 0);
            variables.any(|it| {
                it.starts_with(VARIABLE.as_bytes())
                    && String::from_utf8_lossy(it).contains(&self.mark)
            })
        };
        writes("fd/1")
            || writes("fd/2")
            || fs::read(process.join("environ")).is_ok_and(is_marked)
            || fs::read_to_string(process.join("limits")).is_ok_and(|it| it.contains(&self.mark))
    }
}

/// The parent of `pid`, its parent, and so on.
pub fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        line.trim().parse().ok()
    };
    std::iter::successors(parent(&pid), parent)
}

/// The processes that may be younger than `first`. A large machine has too many to examine them
/// all after each short command.
fn started_since(first: Pid, age: Duration) -> Vec<Pid> {
    // Ids from the `/proc` of another namespace would name other processes here.
    let own = fs::read_link("/proc/self").unwrap_or_default();
    if own != Path::new(&std::process::id().to_string()) {
        return Vec::new();
    }
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let latest = load
        .split_whitespace()
        .last()
        .and_then(|it| it.parse::<i32>().ok());
    let first = first.as_raw_nonzero().get();
    let has_not_wrapped = age < SHORT && latest.is_some_and(|latest| latest >= first);
    let ids = entries("/proc".as_ref()).filter_map(|it| name_of(&it).parse::<i32>().ok());
    let ids = ids.filter(|id| !has_not_wrapped || *id > first);
    ids.filter_map(Pid::from_raw).collect()
}
