//! A device that is reached through torch: other vendors' GPUs, the interpreter, and Inductor's.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tunewright_core::numerics::{Comparison, Element, Limits, Moves, Pattern};
use tunewright_engine::Fault;
use tunewright_kernel::{Cache, DeviceArrays, KernelDevice, Span};

use super::host::Host;
use crate::plain::Plain;

/// Each method is that of the session's `tunewright._triton.torch_device.TorchDevice`.
pub struct TorchDevice<'a>(pub &'a Host);

type Addresses = (u64, u64, u64, Option<u64>, Option<u64>);

fn addresses(arrays: DeviceArrays) -> Addresses {
    let Span { address, length } = arrays.actual;
    (length, address, arrays.expected, arrays.start, arrays.moves)
}

impl TorchDevice<'_> {
    fn ask<T: for<'py> FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> Result<T, Fault> {
        self.0.own(|session| {
            let answer = session
                .getattr("torch_device")?
                .call_method1(method, arguments)?;
            answer.extract().map_err(Into::into)
        })
    }

    fn tell(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> Result<(), Fault> {
        self.ask::<Py<PyAny>>(method, arguments).map(drop)
    }
}

impl KernelDevice for TorchDevice<'_> {
    fn free_memory(&mut self) -> Result<u64, Fault> {
        self.ask("free_memory", ())
    }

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

    fn read(&mut self, span: Span) -> Result<Vec<u8>, Fault> {
        let bytes: PyBackedBytes = self.ask("read", (span.address, span.length))?;
        Ok(bytes.to_vec())
    }

    fn generate(
        &mut self,
        span: Span,
        element: &Element,
        (pattern, seed): (Pattern, u64),
    ) -> Result<(), Fault> {
        let Some(float) = element.float else {
            return Ok(());
        };
        let pattern = match pattern {
            Pattern::Random => ("random", 0, false, false),
            Pattern::Perturbed => ("perturbed", 0, false, false),
            Pattern::Peaked => ("peaked", 0, false, false),
            Pattern::Nudged(n) => ("nudged", n.units, n.moves_zeros, n.keeps_whole),
        };
        let format = (float.mantissa_bits, float.bias, float.largest);
        let array = (span.address, span.length, element.name);
        self.tell("generate", (array, format, pattern, seed))
    }

    fn compare(
        &mut self,
        arrays: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, Fault> {
        let limits = (
            limits.parameters(element),
            limits.poison.map(u64::cast_signed),
        );
        let Plain(found) = self.ask("compare", (addresses(arrays), element.name, limits))?;
        Ok(found)
    }

    fn add_moves(
        &mut self,
        (arrays, moved_start): (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, Fault> {
        let arguments = (addresses(arrays), moved_start, element.name, scale);
        let (count, total, logarithms, largest, largest_unscaled) =
            self.ask("add_moves", arguments)?;
        Ok(Moves {
            count,
            total,
            logarithms,
            largest,
            largest_unscaled,
        })
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        self.tell("synchronize", ())
    }

    fn synchronize_all(&mut self) -> Result<(), Fault> {
        self.tell("synchronize_all", ())
    }

    fn cache_bytes(&mut self) -> Result<u64, Fault> {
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
