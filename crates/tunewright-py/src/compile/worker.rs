//! A fork of this process that compiles one kernel after another.

use std::fs::File;
use std::io;
use std::io::{BufReader, Read, Seek};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tunewright_cuda::framing::{is_ready, receive, send};
use tunewright_engine::catch_panic;
use tunewright_engine::mutex::lock;

use super::task::{CompileJob, CompileResult, CompileTask, Priority};
use super::watchdog;

/// How often a wait looks whether the compile is still wanted.
const POLL: Duration = Duration::from_millis(50);

/// The program's own threads, which check and time candidates meanwhile, go first.
const NICENESS: i32 = 5;
const BACKGROUND_NICENESS: i32 = 19;

/// A fork holds the whole program. Behind one, the next waits for this many times as long.
const FORK_SPACING: u32 = 40;

/// The most of a compiler's output that is kept.
const LOG_BYTES: u64 = 1 << 16;

/// What a worker says to each job.
#[derive(Deserialize, Serialize)]
enum Answer {
    Compiled,
    Raised(Option<CompileError>),
    TooOld,
}

impl Answer {
    fn of(result: Bound<PyAny>) -> PyResult<Self> {
        Ok(match result.extract().ok() {
            None if result.is_truthy()? => Self::Compiled,
            error => Self::Raised(error),
        })
    }
}

/// A `tunewright._triton.compiling.CompileError`.
#[derive(Deserialize, FromPyObject, Serialize)]
struct CompileError {
    reason: String,
    is_rejection: bool,
}

/// Dropping it kills the process, and any assembler that it has started.
pub struct Worker {
    /// `None` once it has been reaped.
    id: Option<libc::pid_t>,
    socket: BufReader<UnixStream>,
    output: File,
    /// An assembler that is killed leaves megabytes of temporary files.
    _folder: TempDir,
    environment: String,
    /// It cannot be lowered again.
    niceness: i32,
}

fn niceness(task: &CompileTask) -> i32 {
    match task.priority {
        Priority::Foreground => NICENESS,
        Priority::Background | Priority::Ahead => BACKGROUND_NICENESS,
    }
}

impl Worker {
    /// Has `worker` compile the task, or a fresh one where that cannot.
    pub fn compile(worker: &mut Option<Self>, task: &CompileTask) -> CompileResult {
        let job = &task.job;
        let mut current = worker
            .take()
            .filter(|old| old.niceness == niceness(task))
            .and_then(|mut old| old.send(job).map(|()| old));
        // A compile that stalls twice is taken to wait for something real, such as a remote cache.
        let mut may_wait = false;
        loop {
            task.set_running(false);
            let is_fresh = current.is_none();
            let fresh = || Self::fork_in_turn(task, may_wait).ok();
            let Some(mut asked) = current.take().or_else(fresh) else {
                return CompileResult::NotCompiled;
            };
            task.set_running(true);
            let verdict = match asked.answer(task) {
                _ if task.is_withdrawn() => return CompileResult::NotCompiled,
                Some(Answer::Compiled) => CompileResult::Compiled(asked.take_output()),
                Some(Answer::Raised(None)) => CompileResult::Raised(asked.take_output()),
                Some(Answer::Raised(Some(error))) => match (error.reason, asked.take_output()) {
                    (reason, log) if error.is_rejection => CompileResult::Rejected { reason, log },
                    (reason, log) => CompileResult::Raised(format!("{log}\n{reason}")),
                },
                _ => {
                    let status = asked.end();
                    let has_stalled = !may_wait && status.code() == Some(watchdog::STALLED);
                    may_wait |= has_stalled;
                    // What ended an old worker may have been there before this job.
                    if has_stalled || !is_fresh {
                        continue;
                    }
                    let (how, log) = (status.to_string(), asked.take_output());
                    return CompileResult::Aborted { how, log };
                }
            };
            *worker = Some(asked);
            return verdict;
        }
    }

    fn fork_in_turn(task: &CompileTask, may_wait: bool) -> io::Result<Self> {
        static NEXT: Mutex<Option<Instant>> = Mutex::new(None);
        if task.priority == Priority::Foreground {
            return Self::fork(&task.job, niceness(task), may_wait);
        }
        // Until this fork's own time is known, it is taken to be long.
        let claim = |next: &mut Option<Instant>| {
            let is_due = next.is_none_or(|next| next <= Instant::now());
            is_due.then(|| next.replace(Instant::now() + POLL * FORK_SPACING))
        };
        while claim(&mut lock(&NEXT)).is_none() {
            if task.is_withdrawn() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            std::thread::sleep(POLL);
        }
        let began = Instant::now();
        let worker = Self::fork(&task.job, niceness(task), may_wait);
        *lock(&NEXT) = Some(began + began.elapsed() * FORK_SPACING);
        worker
    }

    fn fork(job: &CompileJob, niceness: i32, may_wait: bool) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(POLL))?;
        let (output, parent) = (tempfile::tempfile()?, std::process::id());
        let folder = TempDir::with_prefix("tunewright-compile-")?;
        let forked = Python::try_attach(|py| {
            // SAFETY: this is what `os.fork` does, with the GIL held. The child stays in `serve`,
            // touches no device, and leaves without running any of the program's clean-up.
            unsafe {
                ffi::PyOS_BeforeFork();
                let id = libc::fork();
                if id == 0 {
                    libc::nice(niceness);
                    ffi::PyOS_AfterFork_Child();
                    let files = (&theirs, &output, folder.path());
                    let _ = catch_panic(|| serve(py, job, files, parent, may_wait));
                    // Whatever ended that was not the compiler.
                    let _ = send(&mut &theirs, &Answer::Raised(None), &[]);
                    let _ = std::fs::remove_dir_all(&folder);
                    libc::_exit(0);
                }
                ffi::PyOS_AfterFork_Parent();
                id
            }
        });
        let id = forked.filter(|id| *id > 0).ok_or(io::ErrorKind::Other)?;
        Ok(Self {
            id: Some(id),
            socket: BufReader::new(socket),
            output,
            _folder: folder,
            environment: job.environment.clone(),
            niceness,
        })
    }

    fn send(&mut self, job: &CompileJob) -> Option<()> {
        (!job.message.is_empty() && job.environment == self.environment).then_some(())?;
        send(self.socket.get_mut(), &(), &job.message).ok()
    }

    /// `None` if the worker has ended, or the task was withdrawn.
    fn answer(&mut self, task: &CompileTask) -> Option<Answer> {
        while !is_ready(&mut self.socket) {
            // Another fork may hold its end of the socket, which then outlives it.
            (self.is_alive() && !task.is_withdrawn()).then_some(())?;
        }
        Some(receive(&mut self.socket).ok()?.0)
    }

    fn is_alive(&self) -> bool {
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: zeros are a valid `siginfo_t`, and the pointer is to it. Nothing is reaped.
        self.id.is_some_and(|id| unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, id.unsigned_abs(), &mut info, flags) == 0
                && info.si_pid() == 0
        })
    }

    fn take_output(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = self.output.rewind();
        let _ = (&self.output).take(LOG_BYTES).read_to_end(&mut bytes);
        let _ = self.output.set_len(0).and_then(|()| self.output.rewind());
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Kills and reaps it, and says how it ended.
    fn end(&mut self) -> ExitStatus {
        let mut status = 0;
        if let Some(id) = self.id.take() {
            // SAFETY: the id is that of a child of ours that has not been reaped, and of its group
            // once it has made one. The pointer is to a local.
            unsafe {
                libc::kill(id, libc::SIGKILL);
                libc::kill(-id, libc::SIGKILL);
                while libc::waitpid(id, &mut status, 0) < 0
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
            }
        }
        ExitStatus::from_raw(status)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

/// The child's whole life. A stall ends it, unless that is in the `first` job and this `may_wait`.
fn serve(
    py: Python,
    first: &CompileJob,
    (mut socket, output, folder): (&UnixStream, &File, &Path),
    parent: u32,
    may_wait: bool,
) -> PyResult<()> {
    let_go(socket.as_raw_fd(), output.as_raw_fd())?;
    // It may now end its process group, which is its own.
    let must_progress = watchdog::start(parent, folder.to_owned())?;
    must_progress.store(!may_wait, Relaxed);
    (py.import("tempfile")?).setattr("tempdir", folder.as_os_str())?;
    first.settle.call0(py)?;
    let mut run = first.run.clone_ref(py);
    loop {
        let answer = match run.is_none(py) {
            true => Answer::TooOld,
            false => Answer::of(run.bind(py).call0()?)?,
        };
        must_progress.store(false, Relaxed);
        send(&mut socket, &answer, &[])?;
        let ((), message) = receive(&mut socket)?;
        must_progress.store(true, Relaxed);
        run = first.revive.call1(py, (PyBytes::new(py, &message),))?;
    }
}

/// Leaves the program's process group, signal handlers and open files, which hold its locks, its
/// connections and its GPU.
fn let_go(socket: RawFd, output: RawFd) -> io::Result<()> {
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    let number =
        |entry: io::Result<std::fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    let open: Vec<RawFd> = std::fs::read_dir("/proc/self/fd")?
        .filter_map(number)
        .collect();
    // SAFETY: none of these takes a pointer. Files are replaced and not closed, so that an object
    // that still names one cannot come to name another.
    unsafe {
        if libc::setpgid(0, 0) != 0 {
            return Err(io::Error::last_os_error());
        }
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGCHLD] {
            libc::signal(signal, libc::SIG_DFL);
        }
        for file in open
            .into_iter()
            .filter(|file| ![socket, output].contains(file))
        {
            libc::dup2(nowhere.as_raw_fd(), file);
        }
        libc::dup2(output, libc::STDOUT_FILENO);
        libc::dup2(output, libc::STDERR_FILENO);
    }
    Ok(())
}
