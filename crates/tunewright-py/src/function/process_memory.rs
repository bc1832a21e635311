//! This process's memory, behind methods that can write only what they allocated.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, Weak};

use pyo3::prelude::*;
use tunewright_engine::Fault;
use tunewright_engine::mutex::lock;
use tunewright_kernel::{HostMemory, Span};

/// An allocation.
pub struct Block(Span);

impl Block {
    /// Zeros, and where they lie.
    pub fn new(length: u64) -> Result<(Arc<Self>, Span), Fault> {
        // SAFETY: it takes no pointer.
        let address = unsafe { libc::calloc(length.max(1) as usize, 1) } as u64;
        let span = Span { address, length };
        match address {
            0 => Err(Fault::OutOfMemory),
            _ => Ok((Arc::new(Self(span)), span)),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it came from `calloc`, and every view of it holds it.
        unsafe { libc::free(self.0.address as *mut libc::c_void) };
    }
}

/// Keeps a block for as long as an array views it, which a function may hold on to.
#[pyclass(frozen, module = "tunewright._native")]
pub struct BlockOwner {
    pub _block: Arc<Block>,
}

/// The blocks of one tuning.
#[derive(Clone, Default)]
pub struct Blocks(Arc<Mutex<Vec<Weak<Block>>>>);

impl Blocks {
    pub fn holding(&self, span: Span) -> Option<Arc<Block>> {
        let blocks = lock(&self.0);
        let mut alive = blocks.iter().filter_map(Weak::upgrade);
        alive.find(|block| block.0.holds(span))
    }
}

pub struct ProcessMemory {
    own: Vec<Arc<Block>>,
    all: Blocks,
    lent: Vec<Span>,
}

impl ProcessMemory {
    /// # Safety
    ///
    /// `lent` must be memory that can be read for as long as the result lives.
    pub unsafe fn new(all: Blocks, lent: Vec<Span>) -> Self {
        let own = Vec::new();
        Self { own, all, lent }
    }

    /// # Safety
    ///
    /// So many bytes must be readable at `from`.
    unsafe fn write(&mut self, address: u64, from: *const u8, bytes: usize) -> Result<(), Fault> {
        let length = bytes as u64;
        if !self.owns(Span { address, length }) {
            return Err(foreign(Span { address, length }));
        }
        // SAFETY: it is ours, and `&mut self` shows that no slice of it is out.
        unsafe { std::ptr::copy(from, address as *mut u8, bytes) };
        Ok(())
    }

    fn owns(&self, span: Span) -> bool {
        self.own.iter().any(|block| block.0.holds(span))
    }
}

fn foreign(span: Span) -> Fault {
    Fault::Broken(format!("{span:x?} is not an array of ours"))
}

/// The first number after `label` in a file.
fn number_in(path: &str, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let (_, rest) = text.split_once(label)?;
    rest.split_whitespace().next()?.parse().ok()
}

/// What a container may still take.
fn below_limit() -> Option<u64> {
    let limit = number_in("/sys/fs/cgroup/memory.max", "")?;
    Some(limit.saturating_sub(number_in("/sys/fs/cgroup/memory.stat", "anon ")?))
}

#[pyfunction]
pub fn free_host_memory() -> u64 {
    let available = number_in("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10);
    let known = available.into_iter().chain(below_limit());
    known.min().unwrap_or(u64::MAX)
}

impl HostMemory for ProcessMemory {
    fn free(&self) -> u64 {
        free_host_memory()
    }

    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        let (block, span) = Block::new(length)?;
        lock(&self.all.0).push(Arc::downgrade(&block));
        self.own.push(block);
        Ok(span)
    }

    fn get(&self, span: Span) -> Result<Cow<'_, [u8]>, Fault> {
        if !(self.owns(span) || self.lent.iter().any(|lent| lent.holds(span))) {
            return Err(foreign(span));
        }
        let (start, length) = (span.address as *const u8, span.length as usize);
        // SAFETY: it is ours or was lent, and no candidate runs while the bench looks at it.
        Ok(unsafe { std::slice::from_raw_parts(start, length) }.into())
    }

    fn set(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        // SAFETY: it is a slice.
        unsafe { self.write(address, bytes.as_ptr(), bytes.len()) }
    }

    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        let length = self.get(from)?.len();
        // SAFETY: `get` has checked it.
        unsafe { self.write(to, from.address as *const u8, length) }
    }
}
