//! Host memory and the host's clock, as a device.

use std::borrow::Cow;

use tunewright_core::numerics::{Arrays, Comparison, Element, Limits, Moves, Pattern};
use tunewright_engine::Fault;

use crate::{Cache, DeviceArrays, KernelDevice, Span};

/// Memory that is named by address.
pub trait HostMemory {
    /// The bytes that [`HostMemory::allocate`] could give.
    fn free(&self) -> u64;

    /// Memory that lasts as long as this object.
    fn allocate(&mut self, length: u64) -> Result<Span, Fault>;

    /// What `span` holds.
    fn get(&self, span: Span) -> Result<Cow<'_, [u8]>, Fault>;

    /// Puts `bytes` at `address`.
    fn set(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault>;

    /// Copies `from` to the bytes that start at `to`.
    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        let bytes = self.get(from)?.into_owned();
        self.set(to, &bytes)
    }
}

/// Work on it is done by the time that its launch returns.
#[derive(Debug)]
pub struct HostDevice<M> {
    memory: M,
    clock: fn() -> Result<f64, Fault>,
    began: f64,
    ended: f64,
}

impl<M: HostMemory> HostDevice<M> {
    /// The device that has `memory`. Its `clock` gives seconds.
    pub fn new(memory: M, clock: fn() -> Result<f64, Fault>) -> Self {
        Self {
            memory,
            clock,
            began: 0.0,
            ended: 0.0,
        }
    }

    fn get(&self, span: Option<Span>) -> Result<Option<Cow<'_, [u8]>>, Fault> {
        span.map(|span| self.memory.get(span)).transpose()
    }

    fn with_arrays<T>(
        &self,
        at: DeviceArrays,
        element: &Element,
        work: impl FnOnce(Arrays) -> T,
    ) -> Result<T, Fault> {
        Ok(work(Arrays {
            actual: &self.memory.get(at.actual)?,
            expected: &self.memory.get(at.actual.at(at.expected))?,
            start: (self.get(at.start.map(|start| at.actual.at(start)))?).as_deref(),
            moves: self.get(at.moves_span(element))?.as_deref(),
        }))
    }
}

impl<M: HostMemory> KernelDevice for HostDevice<M> {
    fn free_memory(&mut self) -> Result<u64, Fault> {
        Ok(self.memory.free())
    }

    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        self.memory.allocate(length)
    }

    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        self.memory.copy(to, from)
    }

    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault> {
        (self.memory).set(span.address, &vec![byte; span.length as usize])
    }

    fn read(&mut self, span: Span) -> Result<Vec<u8>, Fault> {
        self.memory.get(span).map(Cow::into_owned)
    }

    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        (pattern, seed): (Pattern, u64),
    ) -> Result<(), Fault> {
        let mut bytes = self.read(span)?;
        pattern.fill(&mut bytes, element, seed);
        self.memory.set(span.address, &bytes)
    }

    fn compare(
        &mut self,
        at: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, Fault> {
        self.with_arrays(at, element, |arrays| arrays.compare(element, limits))
    }

    fn add_moves(
        &mut self,
        (at, moved_start): (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, Fault> {
        let missing = || Fault::Broken("there is no array for the moves".to_owned());
        let span = at.moves_span(element).ok_or_else(missing)?;
        let mut moves = self.read(span)?;
        let start = self.get(moved_start.map(|start| at.actual.at(start)))?;
        let add =
            |arrays: Arrays| Moves::add(&mut moves, (arrays, start.as_deref()), element, scale);
        let summary = self.with_arrays(at, element, add)?;
        self.memory.set(span.address, &moves).map(|()| summary)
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
        self.began = (self.clock)()?;
        Ok(())
    }

    fn stop(&mut self) -> Result<bool, Fault> {
        self.ended = (self.clock)()?;
        Ok(false)
    }

    fn elapsed(&mut self) -> Result<f64, Fault> {
        Ok(1e3 * (self.ended - self.began))
    }
}
