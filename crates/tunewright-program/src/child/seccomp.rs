//! Hears of each system call that names a file, through seccomp's user notifications.
//!
//! Unlike `ptrace`, this leaves debuggers and sanitizers working. Unlike `LD_PRELOAD`, it sees
//! static programs. Every call goes on unchanged.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io;
use std::io::PipeReader;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use libc::{c_long, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::{Access, AccessKind, Observer};

/// `AUDIT_ARCH_X86_64` or `AUDIT_ARCH_AARCH64`. Other instruction sets number their calls otherwise.
const ARCH: u32 = if cfg!(target_arch = "x86_64") {
    0xc000_003e
} else {
    0xc000_00b7
};

/// Before this Linux, a call that was heard of could not be let through.
const MIN_KERNEL: [u32; 2] = [5, 5];

// The requests `SECCOMP_IOCTL_NOTIF_*`.
const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const SET_FLAGS: u32 = 0x4008_2104;

/// Hands the CPU straight from the caller to the listener and back.
const SYNC_WAKE_UP: usize = 1;

/// Divides the size of a page, so that a read stays clear of the next one, which may be unmapped.
const CHUNK_BYTES: u64 = 256;

#[derive(Clone, Copy)]
enum Effect {
    Is(AccessKind),
    /// By the flags in the argument after the path.
    Open,
    /// By the flags that the argument after the path points to.
    OpenHow,
}

const PROBE: Effect = Effect::Is(AccessKind::Probe);
const READ: Effect = Effect::Is(AccessKind::Read);
const WRITE: Effect = Effect::Is(AccessKind::Write);
const EXECUTE: Effect = Effect::Is(AccessKind::Execute);

/// A call, whether a folder's descriptor comes before each path, and the places of its paths.
const CALLS: &[(c_long, bool, &[usize], Effect)] = &[
    (libc::SYS_openat, true, &[1], Effect::Open),
    (libc::SYS_openat2, true, &[1], Effect::OpenHow),
    (libc::SYS_execve, false, &[0], EXECUTE),
    (libc::SYS_execveat, true, &[1], EXECUTE),
    (libc::SYS_newfstatat, true, &[1], PROBE),
    (libc::SYS_statx, true, &[1], PROBE),
    (libc::SYS_faccessat, true, &[1], PROBE),
    (libc::SYS_faccessat2, true, &[1], PROBE),
    (libc::SYS_renameat2, true, &[1, 3], WRITE),
    (libc::SYS_unlinkat, true, &[1], WRITE),
    (libc::SYS_mkdirat, true, &[1], WRITE),
    (libc::SYS_linkat, true, &[1], READ),
    (libc::SYS_linkat, true, &[3], WRITE),
    (libc::SYS_symlinkat, true, &[2], WRITE),
    (libc::SYS_truncate, false, &[0], WRITE),
    (SYS_RENAMEAT, true, &[1, 3], WRITE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, false, &[0], Effect::Open),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, false, &[0], WRITE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, false, &[0], PROBE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, false, &[0], PROBE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, false, &[0], PROBE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, false, &[0, 1], WRITE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, false, &[0], WRITE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, false, &[0], WRITE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, false, &[0], READ),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, false, &[1], WRITE),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, false, &[1], WRITE),
];

/// `libc` does not name it on every target.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

pub struct Listener(OwnedFd);

impl Listener {
    /// From now on, the calls of this thread and of all that it starts wait for [`Listener::serve`].
    pub fn install() -> io::Result<Self> {
        let system = rustix::system::uname();
        let release = system.release().to_string_lossy();
        let version = release
            .split(['.', '-'])
            .map_while(|n| n.parse::<u32>().ok());
        if version.lt(MIN_KERNEL) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut filter = filter();
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        rustix::thread::set_no_new_privs(true)?;
        let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // Since Linux 5.19, a signal need not interrupt a call that is being looked at.
        for flags in [
            listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
            listen,
        ] {
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            // SAFETY: `program` points to `len` instructions, and the kernel copies them.
            let fd = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
            if fd >= 0 {
                // SAFETY: the descriptor is new, and has no other owner.
                return Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }));
            }
        }
        Err(io::Error::last_os_error())
    }

    /// Reports calls and lets them through, until `end` closes or no process is left.
    pub fn serve(self, end: &PipeReader, observers: &[&dyn Observer]) {
        let fd = self.0.as_raw_fd();
        // SAFETY: the argument is a plain number. An older kernel refuses it, and is only slower.
        unsafe { libc::ioctl(fd, SET_FLAGS as _, SYNC_WAKE_UP) };
        loop {
            let mut ready = [
                PollFd::new(&self.0, PollFlags::IN),
                PollFd::new(end, PollFlags::IN),
            ];
            let polled = retry_on_intr(|| poll(&mut ready, None));
            let [calls, end] = ready.map(|fd| fd.revents());
            if polled.is_err() || !end.is_empty() || calls.contains(PollFlags::HUP) {
                return;
            }
            // SAFETY: it holds only integers, and the kernel wants it zeroed.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request writes one `seccomp_notif`.
            let mut receive = || unsafe { libc::ioctl(fd, RECEIVE as _, &raw mut call) };
            if !calls.contains(PollFlags::IN) || receive() != 0 {
                continue;
            }
            if report(&call, observers).is_err_and(|e| e.kind() == io::ErrorKind::PermissionDenied)
            {
                observers.iter().for_each(|it| it.blinded());
            }
            let mut reply = seccomp_notif_resp {
                id: call.id,
                val: 0,
                error: 0,
                flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            };
            // SAFETY: the request reads one `seccomp_notif_resp`. It fails if the caller has died.
            while unsafe { libc::ioctl(fd, SEND as _, &raw mut reply) } != 0
                && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
        }
    }
}

/// A BPF program that notifies of [`CALLS`], and allows all else.
fn filter() -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32, jt: usize, jf: usize| sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: jf as u8,
        k,
    };
    let load = |at: usize| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, at as u32, 0, 0);
    let skip = |k, equal, unequal| instruction(libc::BPF_JMP | libc::BPF_JEQ, k, equal, unequal);
    let give = |verdict| instruction(libc::BPF_RET, verdict, 0, 0);
    let flags = std::mem::offset_of!(libc::seccomp_data, args) + 3 * size_of::<u64>();
    let is_fstat = libc::AT_EMPTY_PATH as u32;
    let mut filter = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        skip(ARCH, 0, CALLS.len() + 4),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        // The C library's `fstat` is this call with no path, and follows most opens.
        skip(libc::SYS_newfstatat as u32, 0, 2),
        load(flags),
        skip(is_fstat, CALLS.len(), CALLS.len() + 1),
    ];
    let calls = CALLS.iter().enumerate();
    filter.extend(calls.map(|(place, call)| skip(call.0 as u32, CALLS.len() - place, 0)));
    filter.extend([libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF].map(give));
    filter
}

fn report(call: &seccomp_notif, observers: &[&dyn Observer]) -> io::Result<()> {
    let (pid, arguments) = (call.pid, call.data.args);
    let known = CALLS.iter().filter(|it| it.0 == c_long::from(call.data.nr));
    for (place, &(_, has_folder, _, effect)) in
        known.flat_map(|it| it.2.iter().map(move |&place| (place, it)))
    {
        let mut path = read_path(pid, arguments[place])?;
        // That is a call on a descriptor, whose opening has been seen.
        if path.as_os_str().is_empty() {
            continue;
        }
        let kind = match effect {
            Effect::Is(kind) => kind,
            Effect::Open => use_of(arguments[place + 1] as i32),
            Effect::OpenHow => {
                let mut flags = [0; 8];
                read_memory(pid, arguments[place + 1], &mut flags)?;
                use_of(u64::from_ne_bytes(flags) as i32)
            }
        };
        let was_relative = path.is_relative();
        if was_relative {
            let link = match has_folder.then(|| arguments[place - 1] as i32) {
                None | Some(libc::AT_FDCWD) => format!("/proc/{pid}/cwd"),
                Some(folder) => format!("/proc/{pid}/fd/{folder}"),
            };
            path = std::fs::read_link(link)?.join(path);
        }
        let access = Access {
            path,
            was_relative,
            kind,
            pid,
        };
        observers.iter().for_each(|it| it.access(&access));
    }
    Ok(())
}

fn use_of(flags: i32) -> AccessKind {
    match flags & libc::O_ACCMODE {
        _ if flags & libc::O_PATH != 0 || flags & libc::O_TMPFILE == libc::O_TMPFILE => {
            AccessKind::Probe
        }
        libc::O_RDONLY => AccessKind::Read,
        _ if flags & (libc::O_TRUNC | libc::O_EXCL) != 0 => AccessKind::Write,
        libc::O_RDWR => AccessKind::Update,
        _ => AccessKind::Append,
    }
}

fn read_path(pid: u32, mut address: u64) -> io::Result<PathBuf> {
    let mut path = Vec::new();
    while path.len() < libc::PATH_MAX as usize {
        let mut chunk = [0; CHUNK_BYTES as usize];
        let chunk = &mut chunk[(address % CHUNK_BYTES) as usize..];
        read_memory(pid, address, chunk)?;
        let end = chunk.iter().position(|byte| *byte == 0);
        path.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
        if end.is_some() {
            break;
        }
        address = address.wrapping_add(chunk.len() as u64);
    }
    Ok(OsString::from_vec(path).into())
}

fn read_memory(pid: u32, address: u64, into: &mut [u8]) -> io::Result<()> {
    let [local, remote] = [into.as_mut_ptr().cast(), address as *mut _].map(|base| libc::iovec {
        iov_base: base,
        iov_len: into.len(),
    });
    // SAFETY: only `into` is written, up to its length. The kernel checks the other address.
    match unsafe { libc::process_vm_readv(pid as i32, &local, 1, &remote, 1, 0) } {
        0.. => Ok(()),
        _ => match io::Error::last_os_error() {
            error if error.raw_os_error() == Some(libc::ENOSYS) => {
                Err(io::ErrorKind::PermissionDenied.into())
            }
            error => Err(error),
        },
    }
}
