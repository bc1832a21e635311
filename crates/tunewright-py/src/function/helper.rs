//! Tries one launch of a function's in the helper process, on copies of its tensors.
//!
//! A function's kernels also use memory that it allocates as it goes, which the helper cannot map.

use std::time::Duration;

use tunewright_cuda::sandbox::{Image, Sandbox, SandboxError};
use tunewright_cuda::{Buffer, CudaError, CudaStream, Launch};
use tunewright_engine::Fault;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_kernel::{HELPER_MEMORY, Span};

use super::place::ALIGNMENT;
use crate::tuning::Gpu;

/// After each copy. It holds small ordinary floats, so that arithmetic on them shows.
const GUARD_BYTES: u64 = 64 << 10;
const GUARD_PATTERN: u8 = 0x3c;

/// The driver packs smaller allocations together, and sharing one would share its neighbours.
const WHOLE_BLOCK: u64 = 2 << 20;

/// The sandbox comes first, so that it lets go of the buffer before that is freed.
pub struct Helper {
    sandbox: Sandbox,
    buffer: Buffer,
}

/// A launch, and the allocations that its pointers lead into.
pub struct Attempt<'a> {
    pub image: Image<'a>,
    pub launch: &'a Launch,
    pub storages: Vec<Span>,
    pub limit: Option<Duration>,
}

impl Helper {
    fn open(gpu: &Gpu, needed: u64) -> Option<Self> {
        let (uuid, free) = (&gpu.identity.uuid, gpu.stream.free_memory().ok()?);
        let own = u64::from(!Sandbox::is_warm(uuid)) * HELPER_MEMORY;
        // Another config is likely to need a little more.
        let length = (needed + needed / 8).next_multiple_of(WHOLE_BLOCK);
        (!gpu.helper.is_empty() && 2 * length + own <= free).then_some(())?;
        Some(Self {
            buffer: Buffer::new(length, &gpu.stream).ok()?,
            sandbox: Sandbox::open(gpu.helper.clone(), uuid),
        })
    }

    /// Says whether the launch could be tried, and fails if it misbehaved.
    ///
    /// # Safety
    ///
    /// The attempt's storages must be memory that the GPU can read.
    pub unsafe fn run(
        kept: &mut Option<Self>,
        gpu: &Gpu,
        attempt: Attempt,
        should_stop: &mut dyn FnMut() -> bool,
    ) -> Result<bool, Fault> {
        let slot = |storage: &Span| storage.length + GUARD_BYTES + ALIGNMENT;
        let needed = GUARD_BYTES + attempt.storages.iter().map(slot).sum::<u64>();
        kept.take_if(|helper| helper.buffer.span().length < needed);
        *kept = kept.take().or_else(|| Self::open(gpu, needed));
        let (Some(helper), stream) = (kept, &gpu.stream) else {
            return Ok(false);
        };
        // SAFETY: the caller vouches for the storages, and the buffer has room for them.
        let Ok(copies) = (unsafe { helper.copy(&attempt.storages, stream) }) else {
            return Ok(false);
        };
        let mut launch = attempt.launch.clone();
        for &place in attempt.image.pointers {
            let address = &mut launch.parameters[place];
            let mut pairs = attempt.storages.iter().zip(&copies);
            match pairs.find(|(storage, _)| (storage.address..storage.end()).contains(address)) {
                Some((storage, copy)) => *address = *address - storage.address + copy.address,
                None if *address == 0 => {}
                None => return Ok(false),
            }
        }
        let (kernel, shared) = ((attempt.image, &launch), (helper.buffer.span(), stream));
        let (kind, reason) = match (helper.sandbox).run(kernel, shared, attempt.limit, should_stop)
        {
            Ok(_) if copies.iter().all(|copy| is_guarded(*copy, stream)) => return Ok(true),
            Ok(_) => (FailureKind::Crash, "it wrote past a tensor's end".into()),
            Err(SandboxError::Fault(reason)) => (FailureKind::Crash, reason),
            Err(hang @ SandboxError::Timeout(_)) => (FailureKind::Timeout, hang.to_string()),
            Err(SandboxError::Stopped) => return Err(Fault::Stopped),
            Err(SandboxError::Unavailable(_)) => return Ok(false),
        };
        Err(Failure::new(kind, format!("`{}`: {reason}", attempt.image.name)).into())
    }

    /// # Safety
    ///
    /// `storages` must be memory that the GPU can read, and fit in the buffer with their guards.
    unsafe fn copy(&self, storages: &[Span], stream: &CudaStream) -> Result<Vec<Span>, CudaError> {
        let mut next = self.buffer.span().address + GUARD_BYTES;
        let copy = |storage: &Span| {
            let copy = storage.at(next + storage.address.wrapping_sub(next) % ALIGNMENT);
            next = guard_of(copy).end();
            // SAFETY: the caller vouches for the source, and the rest lies in our buffer.
            unsafe {
                copy.copy_from(*storage, stream)?;
                guard_of(copy).fill(GUARD_PATTERN, stream).map(|()| copy)
            }
        };
        storages.iter().map(copy).collect()
    }
}

fn guard_of(copy: Span) -> Span {
    Span {
        address: copy.end(),
        length: GUARD_BYTES,
    }
}

/// Whether the guard after `copy` is whole, as far as that can be seen.
fn is_guarded(copy: Span, stream: &CudaStream) -> bool {
    let (guard, mut bytes) = (guard_of(copy), vec![GUARD_PATTERN; GUARD_BYTES as usize]);
    // SAFETY: the guard is in our buffer, and the vector is as long and outlives the wait.
    let _ = unsafe { guard.at(bytes.as_mut_ptr() as u64).copy_from(guard, stream) };
    let _ = stream.synchronize();
    bytes.iter().all(|&byte| byte == GUARD_PATTERN)
}
