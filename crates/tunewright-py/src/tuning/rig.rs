//! A device that candidates are checked and timed on, and the one that is reached through torch.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use tunewright::engine::Fault;
use tunewright::outputs::{Device, Span};
use tunewright_core::numerics::{Comparison, Element, Tolerance};

use super::host::Host;

/// How a timed launch finds the device's L2 cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cache {
    Cold,
    /// As the launch before left it.
    Warm,
}

pub trait Rig: Device {
    fn free_memory(&mut self) -> Result<u64, Fault>;

    /// A torch tensor of the bytes in `span`, which this rig allocated.
    fn bytes(&mut self, span: Span) -> Result<Py<PyAny>, Fault>;

    fn synchronize(&mut self) -> Result<(), Fault>;

    /// Zero if it is not known.
    fn cache_bytes(&self) -> Result<u64, Fault>;

    /// Begins a timed sample.
    fn start(&mut self, cache: Cache) -> Result<(), Fault>;

    /// Ends it, and says whether the host took so long that the device may have waited.
    fn stop(&mut self) -> Result<bool, Fault>;

    /// Waits for the sample, and gives its milliseconds.
    fn elapsed(&mut self) -> Result<f64, Fault>;
}

/// For other vendors' GPUs and for the interpreter. Each method is that of the session's
/// `tunewright._triton.torch_device.TorchDevice`.
pub struct TorchRig<'a>(pub &'a Host);

impl TorchRig<'_> {
    fn ask<T: for<'py> FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> Result<T, Fault> {
        self.0.own(|session| {
            session
                .getattr("torch_device")?
                .call_method1(method, arguments)?
                .extract()
                .map_err(Into::into)
        })
    }

    fn tell(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Result<(), Fault> {
        self.ask::<Py<PyAny>>(method, arguments).map(drop)
    }
}

impl Device for TorchRig<'_> {
    fn allocate(&mut self, length: u64) -> Result<Span, Fault> {
        self.ask("allocate", (length,))
            .map(|address| Span { address, length })
    }

    fn copy(&mut self, to: u64, from: Span) -> Result<(), Fault> {
        self.tell("copy", (to, from.address, from.length))
    }

    fn fill(&mut self, span: Span, byte: u8) -> Result<(), Fault> {
        self.tell("fill", (span.address, span.length, byte))
    }

    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        seed: u64,
        keep_size: bool,
    ) -> Result<(), Fault> {
        self.tell(
            "generate",
            (span.address, span.length, element.name, seed, keep_size),
        )
    }

    fn compare(
        &mut self,
        actual: Span,
        expected: u64,
        element: &Element,
        tolerance: Tolerance,
    ) -> Result<Comparison, Fault> {
        let limits = (element.sentinel_size(), tolerance.rtol, tolerance.atol);
        let arguments = (
            actual.address,
            expected,
            actual.length,
            element.name,
            limits,
        );
        let (differing, beyond, first, largest, digest, poisoned, nans, ordinary, squares) =
            self.ask("compare", arguments)?;
        Ok(Comparison {
            differing,
            beyond,
            first,
            largest,
            digest,
            poisoned,
            nans,
            ordinary,
            squares,
        })
    }
}

impl Rig for TorchRig<'_> {
    fn free_memory(&mut self) -> Result<u64, Fault> {
        self.ask("free_memory", ())
    }

    fn bytes(&mut self, span: Span) -> Result<Py<PyAny>, Fault> {
        self.ask("bytes", (span.address, span.length))
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        self.tell("synchronize", ())
    }

    fn cache_bytes(&self) -> Result<u64, Fault> {
        self.ask("cache_bytes", ())
    }

    fn start(&mut self, cache: Cache) -> Result<(), Fault> {
        self.tell("start", (cache == Cache::Cold,))
    }

    fn stop(&mut self) -> Result<bool, Fault> {
        self.ask("stop", ())
    }

    fn elapsed(&mut self) -> Result<f64, Fault> {
        self.ask("elapsed", ())
    }
}
