//! Host memory that kernels can reach without `unsafe`.

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard};

use tunewright_engine::Fault;
use tunewright_kernel::{HostMemory, Span};

/// An address is a position in it.
#[derive(Default)]
pub struct Memory(Mutex<Vec<u8>>);

impl Memory {
    pub fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap()
    }

    pub fn allocate(&self, length: u64) -> Span {
        let mut bytes = self.bytes();
        let address = (bytes.len() as u64 + 1).next_multiple_of(256);
        bytes.resize((address + length) as usize, 0);
        Span { address, length }
    }
}

impl HostMemory for &Memory {
    fn free(&self) -> u64 {
        1 << 30
    }

    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        Ok(Memory::allocate(self, length))
    }

    fn get(&self, span: Span) -> Result<Cow<'_, [u8]>, Fault> {
        let range = span.address as usize..span.end() as usize;
        Ok(self.bytes()[range].to_vec().into())
    }

    fn set(&mut self, address: u64, contents: &[u8]) -> Result<(), Fault> {
        self.bytes()[address as usize..][..contents.len()].copy_from_slice(contents);
        Ok(())
    }
}
