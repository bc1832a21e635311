//! Makes system calls fail for one thread. A seccomp filter needs no privilege, binds root too,
//! and catches the calls that bypass the C library.

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    ReadOnly,
    Full,
    FileSyncFails,
    FolderSyncFails,
    LinkFails,
    RenameFails,
    NoUnnamedFiles,
    LocksFail,
    LocksDoNothing,
}

type Calls = Vec<(i64, Vec<SeccompRule>)>;

fn always(calls: &[i64]) -> Calls {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn when(call: i64, argument: u8, test: SeccompCmpOp, value: i32) -> (i64, Vec<SeccompRule>) {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64);
    (
        call,
        vec![SeccompRule::new(vec![condition.unwrap()]).unwrap()],
    )
}

fn opening_with(flags: i32) -> Calls {
    let are_set = || SeccompCmpOp::MaskedEq(flags as u64);
    vec![
        when(libc::SYS_openat, 2, are_set(), flags),
        #[cfg(target_arch = "x86_64")]
        when(libc::SYS_open, 1, are_set(), flags),
    ]
}

impl Trouble {
    /// The calls that it affects, and the error number that they give.
    fn effects(self) -> Vec<(Calls, i32)> {
        let renames = [
            libc::SYS_renameat2,
            libc::SYS_renameat,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename,
        ];
        let mkdirs = [
            libc::SYS_mkdirat,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mkdir,
        ];
        let past_stderr = when(libc::SYS_write, 0, SeccompCmpOp::Gt, libc::STDERR_FILENO);
        match self {
            Self::ReadOnly => vec![
                (always(&mkdirs), libc::EROFS),
                (opening_with(libc::O_WRONLY), libc::EROFS),
                (opening_with(libc::O_RDWR), libc::EROFS),
            ],
            Self::Full => vec![(vec![past_stderr], libc::ENOSPC)],
            Self::FileSyncFails => vec![(always(&[libc::SYS_fdatasync]), libc::EIO)],
            Self::FolderSyncFails => vec![(always(&[libc::SYS_fsync]), libc::EIO)],
            Self::LinkFails => vec![(always(&[libc::SYS_linkat]), libc::EIO)],
            Self::RenameFails => vec![(always(&renames), libc::EIO)],
            Self::NoUnnamedFiles => vec![(opening_with(libc::O_TMPFILE), libc::EOPNOTSUPP)],
            Self::LocksFail => vec![(always(&[libc::SYS_flock]), libc::ENOLCK)],
            Self::LocksDoNothing => vec![(always(&[libc::SYS_flock]), 0)],
        }
    }

    /// Lasts as long as the calling thread, and passes to the threads and processes it starts.
    pub fn begin(self) {
        for (calls, errno) in self.effects() {
            let filter = SeccompFilter::new(
                calls.into_iter().collect(),
                SeccompAction::Allow,
                SeccompAction::Errno(errno as u32),
                std::env::consts::ARCH.try_into().unwrap(),
            );
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        }
    }
}

pub fn with<T: Send>(troubles: &[Trouble], work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            troubles.iter().for_each(|trouble| trouble.begin());
            work()
        });
        thread.join().unwrap()
    })
}
