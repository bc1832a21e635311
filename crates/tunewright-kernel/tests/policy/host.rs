//! Host memory, as a device.

use std::sync::{Mutex, MutexGuard};

use tunewright_core::numerics::{Arrays, Comparison, Element, Limits, Moves, Pattern};
use tunewright_engine::Fault;
use tunewright_kernel::{Cache, DeviceArrays, KernelDevice, Span};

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

    fn get(&self, span: Span) -> Vec<u8> {
        self.bytes()[span.address as usize..span.end() as usize].to_vec()
    }

    fn set(&self, address: u64, contents: &[u8]) {
        self.bytes()[address as usize..][..contents.len()].copy_from_slice(contents);
    }

    fn with_arrays<T>(
        &self,
        at: DeviceArrays,
        element: &Element,
        work: impl FnOnce(Arrays) -> T,
    ) -> T {
        work(Arrays {
            actual: &self.get(at.actual),
            expected: &self.get(at.actual.at(at.expected)),
            start: at
                .start
                .map(|start| self.get(at.actual.at(start)))
                .as_deref(),
            moves: at.moves_span(element).map(|span| self.get(span)).as_deref(),
        })
    }
}

pub struct Host<'a>(pub &'a Memory);

impl KernelDevice for Host<'_> {
    fn free_memory(&mut self) -> Result<u64, Fault> {
        Ok(1 << 30)
    }

    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        Ok(self.0.allocate(length))
    }

    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        self.0.set(to, &self.0.get(from));
        Ok(())
    }

    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault> {
        self.0.set(span.address, &vec![byte; span.length as usize]);
        Ok(())
    }

    fn read(&mut self, span: Span) -> Result<Vec<u8>, Fault> {
        Ok(self.0.get(span))
    }

    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        how: (Pattern, u64),
    ) -> Result<(), Fault> {
        let mut bytes = self.0.get(span);
        how.0.fill(&mut bytes, element, how.1);
        self.0.set(span.address, &bytes);
        Ok(())
    }

    fn compare(
        &mut self,
        at: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, Fault> {
        Ok(self
            .0
            .with_arrays(at, element, |arrays| arrays.compare(element, limits)))
    }

    fn add_moves(
        &mut self,
        (at, moved_start): (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, Fault> {
        let span = at.moves_span(element).unwrap();
        let mut moves = self.0.get(span);
        let start = moved_start.map(|start| self.0.get(at.actual.at(start)));
        let add =
            |arrays: Arrays| Moves::add(&mut moves, (arrays, start.as_deref()), element, scale);
        let summary = self.0.with_arrays(at, element, add);
        self.0.set(span.address, &moves);
        Ok(summary)
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn synchronize_all(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn cache_bytes(&mut self) -> Result<u64, Fault> {
        Ok(0)
    }

    fn start(&mut self, _: Cache) -> Result<(), Fault> {
        unreachable!("the back end times its kernels")
    }

    fn stop(&mut self) -> Result<bool, Fault> {
        unreachable!("the back end times its kernels")
    }

    fn elapsed(&mut self) -> Result<f64, Fault> {
        unreachable!("the back end times its kernels")
    }
}
